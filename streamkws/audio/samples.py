"""Gathers decoded frames, which are short and may change their format, into long chunks at one rate."""

from collections.abc import Iterator

import av
import numpy as np
import soxr

from streamkws.arrays import Floats
from streamkws.audio.blocks import widened
from streamkws.errors import InputError

CHUNK_SAMPLES = 1 << 17  # over all channels
_MOST_UPSAMPLING = 100


def floats_of(frame: av.AudioFrame) -> Floats:
    """Returns a frame's samples as (frames, channels), at full scale 1."""
    n_channels, form = frame.layout.nb_channels, frame.format
    is_whole = form.name[0] in "su"
    dtype = np.dtype(f"{form.name[0].replace('s', 'i') if is_whole else 'f'}{form.bytes}")
    count = frame.samples * (1 if form.is_planar else n_channels)
    floats = np.empty((len(frame.planes), count), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        for row, plane in zip(floats, frame.planes, strict=True):
            row[:] = np.frombuffer(memoryview(plane), dtype, count)
    if is_whole:
        floats *= 2.0 ** (1 - form.bits)
        if dtype.kind == "u":
            floats -= 1
    return floats.T if form.is_planar else floats.reshape(-1, n_channels)


class Chunker:
    """Joins frames into chunks of floats. A chunk never has fewer channels than an earlier one had."""

    def __init__(self, sample_rate: int, channels: int, *, is_live: bool) -> None:
        self._sample_rate, self._channels = sample_rate, channels
        self._chunk_samples = 0 if is_live else CHUNK_SAMPLES // channels
        self._queue = av.AudioFifo()
        self._resampler: soxr.ResampleStream | None = None
        self._resampled_channels = 0
        self.seconds = 0.0  # so far, with what is still held

    def add(self, frame: av.AudioFrame) -> list[Floats]:
        """Returns the chunks that are ready."""
        frame.pts = None  # the queue would insist on exact ones
        self.seconds += frame.samples / frame.sample_rate
        try:
            self._queue.write(frame)
        except ValueError:  # the format has changed
            ready = self.flush()
            self._queue.write(frame)
            return ready
        ready = []
        while self._queue.samples >= max(self._chunk_samples, 1):
            ready += self._taken(self._chunk_samples)
        return ready

    def silence(self, seconds: float) -> Iterator[Floats]:
        yield from self.flush()
        self.seconds += seconds
        n_frames, step = round(seconds * self._sample_rate), CHUNK_SAMPLES // self._channels
        for at in range(0, n_frames, step):
            yield np.zeros((min(step, n_frames - at), self._channels), np.float32)

    def flush(self) -> list[Floats]:
        ready = self._taken(0)
        if self._resampler is not None:
            nothing = np.empty((0, self._resampled_channels), np.float32)
            ready.append(widened(self._resampler.resample_chunk(nothing, last=True), self._channels))
        self._queue, self._resampler = av.AudioFifo(), None
        return ready

    def _taken(self, n_samples: int) -> list[Floats]:
        """Takes so many samples from the queue, or all of them if the number is 0."""
        if (frame := self._queue.read(n_samples)) is None:
            return []
        floats = floats_of(frame)
        self._channels = max(self._channels, floats.shape[1])
        if frame.sample_rate != self._sample_rate:
            if frame.sample_rate * _MOST_UPSAMPLING < self._sample_rate:
                raise InputError(f"its rate drops to {frame.sample_rate} Hz")
            if self._resampler is None:
                self._resampled_channels = floats.shape[1]
                self._resampler = soxr.ResampleStream(frame.sample_rate, self._sample_rate, floats.shape[1])
            floats = self._resampler.resample_chunk(np.ascontiguousarray(floats))
        return [widened(floats, self._channels)]
