"""Reads the samples of utterances, in memory that does not grow with a file's length.

A file is decoded once and forwards, however many segments it has: some telephone formats cannot seek.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamkws.arrays import Floats
from streamkws.audio.blocks import in_phase_means
from streamkws.audio.file import AudioFile, open_audio
from streamkws.corpora.utterance import Utterance, by_file


class UtteranceAudio(NamedTuple):
    """An utterance with its samples, which are decoded as they are read."""

    utterance: Utterance
    sample_rate: int
    chunks: Iterator[Floats]  # read them before asking for the next sound


def sounds_of(utterances: Iterable[Utterance]) -> Iterator[UtteranceAudio]:
    """Yields what `channels_of` does, with the channels mixed into one."""
    return (sound._replace(chunks=in_phase_means(sound.chunks)) for sound in channels_of(utterances))


def channels_of(utterances: Iterable[Utterance]) -> Iterator[UtteranceAudio]:
    """Yields each utterance's audio as (frames, channels), or its one channel, in the order of `by_file`."""
    for (path, channel), segments in by_file(utterances).items():
        with open_audio(str(path)) as audio:
            tape, rate = _SegmentReader(audio, channel), audio.sample_rate
            starts = [round(segment.start_s * rate) for segment in segments]
            for segment, start, next_start in zip(segments, starts, [*starts[1:], math.inf], strict=True):
                stop = None if segment.end_s is None else round(segment.end_s * rate)
                yield UtteranceAudio(segment, rate, tape.between(start, stop, next_start))


class _SegmentReader:
    """Reads one file's segments in turn, and keeps only the chunks that the next segment needs too."""

    def __init__(self, audio: AudioFile, channel: int | None) -> None:
        self._audio, self._chunks, self._position = audio, audio.frames(), 0
        self._columns = slice(channel - 1, channel) if channel else slice(None)
        self._kept: deque[tuple[int, Floats]] = deque()

    def between(self, start: int, stop: int | None, next_start: float) -> Iterator[Floats]:
        for first, chunk in self._placed(next_start):
            part = chunk[
                max(start - first, 0) : None if stop is None else max(stop - first, 0), self._columns
            ]
            if len(part):
                yield part
            if stop is not None and first + len(chunk) >= stop:
                self._audio.check_between(start / self._audio.sample_rate, stop / self._audio.sample_rate)
                return

    def _placed(self, keep_from: float) -> Iterator[tuple[int, Floats]]:
        earlier = list(self._kept)
        while self._kept and self._kept[0][0] + len(self._kept[0][1]) <= keep_from:
            self._kept.popleft()
        yield from earlier
        for chunk in self._chunks:
            first, self._position = self._position, self._position + len(chunk)
            if self._position > keep_from:
                self._kept.append((first, chunk))
            yield first, chunk
