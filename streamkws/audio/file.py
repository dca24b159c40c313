"""Reads audio files and pipes, in memory that does not grow with their length."""

import contextlib
import itertools
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from streamkws.arrays import Floats
from streamkws.audio.blocks import in_phase_means, reblock
from streamkws.audio.folders import RAW_SUFFIXES, STANDARD_INPUT
from streamkws.audio.parts import InputFile, InputPipe
from streamkws.audio.pcm import PcmFormat
from streamkws.audio.samples import CHUNK_SAMPLES
from streamkws.audio.track import RAW_ADVICE, AudioTrack, Damage
from streamkws.errors import InputError, located_at, os_errors_of

MOST_TRACKS = 64
MOST_BROKEN_S = 1.0  # of NaN and infinity, which pass for silence


class AudioFile:
    """An open file or pipe. `frames` or `chunks` gives its samples, once, at full scale 1.0."""

    _when_empty = "it holds no audio"

    def __init__(self, source: InputFile, sample_rate: int, channels: int, duration_s: float = 0.0) -> None:
        self.name, self.sample_rate, self.channels = source.name, sample_rate, channels
        self.duration_s = duration_s  # by the header, which may be wrong; 0 if it does not say
        self._source = source
        self._damage: list[Damage] = []

    def bytes_read(self) -> int:
        return self._source.position

    def chunks(self) -> Iterator[Floats]:
        """Yields the samples with the channels mixed into one."""
        return in_phase_means(self.frames())

    def frames(self) -> Iterator[Floats]:
        """Yields (frames, channels) at the times that a player shows. A later array may have more channels.

        Silence stands in for damage. Unless the whole input was read, InputError follows the last array.
        """
        n_frames = n_broken = 0
        try:
            for frames in filter(len, self._read()):
                if not np.isfinite([frames.min(), frames.max()]).all():
                    n_broken += int((~np.isfinite(frames)).any(axis=1).sum())
                    frames = np.nan_to_num(frames, posinf=0, neginf=0)
                n_frames += len(frames)
                yield frames
        except OSError as error:
            where = f"after {n_frames / self.sample_rate:.2f} s"
            raise InputError(f"{self.name}: cannot read on {where} ({error.strerror})") from error
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error
        if not n_frames:
            raise InputError(f"{self.name}: {self._when_empty}")
        if n_broken >= min(n_frames, MOST_BROKEN_S * self.sample_rate):
            broken_s = n_broken / self.sample_rate
            raise InputError(f"{self.name}: {broken_s:.2f} s of its samples are NaN or infinite, not sound")
        self.check_between(0, np.inf)

    def check_between(self, start_s: float, end_s: float) -> None:
        """Raises InputError if `frames` has come upon damage there."""
        if found := sorted(at for at in self._damage if start_s <= sum(at) and at.start_s < end_s):
            last_s = found[-1].start_s
            places = f", and last after {last_s:.2f} s" if last_s > sum(found[0]) + 1 else ""
            lost_s = sum(each.seconds for each in found)
            lost = f"; {lost_s:.2f} s of it could not be read" if lost_s else ""
            raise InputError(
                f"{self.name}: damaged or cut short after {found[0].start_s:.2f} s{places}{lost}"
            )

    def _read(self) -> Iterator[Floats]:
        raise NotImplementedError


class _Headerless(AudioFile):
    def __init__(self, source: InputFile, pcm: PcmFormat) -> None:
        super().__init__(source, pcm.sample_rate, pcm.channels)
        self._pcm = pcm

    def _read(self) -> Iterator[Floats]:
        if self._source.has_header_at(0):
            raise InputError("it has a header, which says what it holds; leave out --raw")
        offset, frame_bytes = 0, self._pcm.frame_bytes
        while len(data := self._source.read(offset, frame_bytes, CHUNK_SAMPLES)) >= frame_bytes:
            whole = len(data) - len(data) % frame_bytes
            yield self._pcm.frames(data[:whole])
            offset += whole


class _WithHeader(AudioFile):
    """A file that describes its own format. The channels of all its audio tracks lie side by side."""

    _when_empty = "no audio follows its header"

    def __init__(self, source: InputFile, stack: contextlib.ExitStack) -> None:
        damage: list[Damage] = []
        # MP3 and GSM have no signature, and quiet samples often begin as their frames do.
        suffix = Path(source.name).suffix.lower()
        if suffix in RAW_SUFFIXES and not source.has_header_at(0):
            raise InputError(f"it has no header; {RAW_ADVICE}")
        first = stack.enter_context(contextlib.closing(AudioTrack(source, 0, damage)))
        if first.format == "gsm" and suffix != ".gsm":
            raise InputError(f"it has no header; if it is GSM, end its name in .gsm, or else {RAW_ADVICE}")
        self._tracks = [first]
        for number in range(1, 1 if source.is_pipe else min(first.n_tracks, MOST_TRACKS)):
            with contextlib.suppress(InputError):  # the others are searched, and then it is reported
                track = AudioTrack(source, number, damage, first.sample_rate)
                self._tracks.append(stack.enter_context(contextlib.closing(track)))
        channels = sum(track.channels for track in self._tracks)
        super().__init__(source, first.sample_rate, channels, max(each.duration_s for each in self._tracks))
        self._damage = damage

    def _read(self) -> Iterator[Floats]:
        first, *others = self._tracks
        yield from _side_by_side(self._tracks, CHUNK_SAMPLES // self.channels) if others else first.frames()
        if len(self._tracks) < first.n_tracks:
            advice = " from a pipe; name the file" if self._source.is_pipe else ""
            raise InputError(
                f"only {len(self._tracks)} of its {first.n_tracks} audio tracks can be read{advice}"
            )


def _side_by_side(tracks: Sequence[AudioTrack], block_samples: int) -> Iterator[Floats]:
    """Joins the tracks' channels. A track that has ended is silent."""
    for blocks in itertools.zip_longest(*(reblock(track.frames(), block_samples) for track in tracks)):
        whole = [
            np.empty((0, track.channels), np.float32) if block is None else block
            for track, block in zip(tracks, blocks, strict=True)
        ]
        length = max(map(len, whole))
        yield np.hstack([np.pad(block, ((0, length - len(block)), (0, 0))) for block in whole])


@contextlib.contextmanager
def open_audio(path: str, raw: PcmFormat | None = None) -> Iterator[AudioFile]:
    """Opens a file, a named pipe or `-`. The format comes from `raw` or the header, never from the name."""
    name = "standard input" if path == STANDARD_INPUT else path
    with contextlib.ExitStack() as stack:
        with os_errors_of(name), located_at(name):
            descriptor = 0 if path == STANDARD_INPUT else stack.enter_context(Path(path).open("rb")).fileno()
            source = _input(name, descriptor)
            audio = _Headerless(source, raw) if raw else _WithHeader(source, stack)
        yield audio


def _input(name: str, descriptor: int) -> InputFile:
    if os.isatty(descriptor):
        raise InputError("this is a terminal; pipe audio in, or name a file")
    if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
        return InputPipe(name, descriptor)
    if status.st_size == 0:
        raise InputError("the file is empty")
    return InputFile(name, descriptor)
