"""Turns one stream's samples into acoustic scores, and remembers the last seconds for the scoring stages."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from streamkws.acoustic.features import BANDS, HOP, OVERLAP, RATE, SPECTRA_PER_STEP, log_mel
from streamkws.acoustic.scores import StateScorer
from streamkws.arrays import Floats

STEP = SPECTRA_PER_STEP * HOP
LONGEST_PIECE = 32 * STEP  # samples that one call may bring


class AcousticModel(Protocol):
    """An acoustic model turns spectra into a row of embeddings for each frame, and those into logits."""

    @property
    def frame(self) -> int:
        """The number of samples in a frame."""

    @property
    def width(self) -> int:
        """The length of a row of embeddings."""

    @property
    def n_states(self) -> int:
        """The length of a row of logits."""

    @property
    def is_neural(self) -> bool:
        """Whether its embeddings are learned. Otherwise they are cepstra."""

    @property
    def is_slow_to_score(self) -> bool:
        """Whether streams should keep its logits, and not compute them again for every hypothesis."""

    def memory(self) -> Any:
        """Makes one stream's state. Its `delay_frames` is how far the embeddings lag behind the spectra."""

    def embed(self, memories: Sequence[Any], inputs: Floats, steps: Sequence[int]) -> list[Floats]:
        """Advances each stream by its number of steps, whose spectra lie end to end in `inputs`."""

    def logits(self, embeddings: Floats) -> Floats:
        """Returns an array of (frames, states)."""


def frames_in(seconds: float, acoustics: AcousticModel) -> int:
    return round(seconds * RATE / acoustics.frame)


class FrameHistory:
    """The latest rows of an endless sequence, addressed by their numbers in it."""

    def __init__(self, width: int, piece_rows: int) -> None:
        self._rows, self._piece_rows = np.empty((piece_rows, width), np.float32), piece_rows
        self.first = self.stop = 0

    def extend(self, rows: Floats) -> None:
        """Adds these rows, and keeps as many before them as `keep` asked for."""
        used, kept = self.stop - self.first, len(self._rows) - self._piece_rows
        if used + len(rows) > len(self._rows):
            self._rows[:kept] = self._rows[used - kept : used]
            self.first, used = self.stop - kept, kept
        self._rows[used : used + len(rows)] = rows
        self.stop += len(rows)

    def keep(self, kept: int) -> None:
        """Keeps at least so many rows from now on."""
        if (more := kept + self._piece_rows - len(self._rows)) > 0:
            self._rows = np.pad(self._rows, ((0, more), (0, 0)))

    def between(self, start: int, stop: int) -> Floats:
        assert self.first <= start <= stop <= self.stop
        return self._rows[start - self.first : stop - self.first]


class AcousticStream:
    """One stream's state in the acoustic model, with its recent spectra and embeddings."""

    def __init__(self, acoustics: AcousticModel) -> None:
        self.acoustics, piece_rows = acoustics, LONGEST_PIECE // acoustics.frame
        self.memory: Any = acoustics.memory()
        self._unused: Floats = np.zeros(OVERLAP, np.float32)
        self.delay_frames: int = self.memory.delay_frames  # of embeddings, behind spectra
        self.spectra = FrameHistory(
            acoustics.frame // HOP * BANDS, piece_rows
        )  # a row has all of one frame's
        self.embeddings = FrameHistory(acoustics.width, piece_rows)
        self.scored = FrameHistory(acoustics.n_states, piece_rows) if acoustics.is_slow_to_score else None

    def frames(self, seconds: float) -> int:
        return frames_in(seconds, self.acoustics)

    def keep(self, frames: int) -> None:
        self.spectra.keep(frames + self.delay_frames)
        self.embeddings.keep(frames)
        if self.scored:
            self.scored.keep(frames)

    def logits(self, start: int, stop: int) -> Floats:
        if self.scored:
            return self.scored.between(start, stop).copy()
        return self.acoustics.logits(self.embeddings.between(start, stop))

    def closing_silence(self, more_frames: int = 0) -> Floats:
        """Returns the silence that brings out the frames that are still delayed, and so many more."""
        return np.zeros((self.delay_frames + more_frames) * self.acoustics.frame + STEP, np.float32)

    def whole_steps(self, samples: Floats) -> Floats:
        """Returns the audio of the steps that these samples complete, after their overlap with the last."""
        samples = np.concatenate((self._unused, samples))
        used = (len(samples) - OVERLAP) // STEP * STEP
        self._unused = samples[used:].copy()
        return samples[: used + OVERLAP]


def in_pieces(samples: Floats) -> list[Floats]:
    return [samples[at : at + LONGEST_PIECE] for at in range(0, len(samples), LONGEST_PIECE)]


def _embed(streams: Sequence[AcousticStream], pieces: Sequence[Floats]) -> list[Floats]:
    """Returns the embeddings that each piece completes."""
    acoustics = streams[0].acoustics
    audio = [stream.whole_steps(piece) for stream, piece in zip(streams, pieces, strict=True)]
    steps = [len(samples) // STEP for samples in audio]
    if not any(steps):
        return [
            stream.embeddings.between(stream.embeddings.stop, stream.embeddings.stop) for stream in streams
        ]
    inputs = log_mel(audio).reshape(-1, SPECTRA_PER_STEP * BANDS)
    parts, first = acoustics.embed([stream.memory for stream in streams], inputs, steps), 0
    for stream, count, embeddings in zip(streams, steps, parts, strict=True):
        stream.spectra.extend(inputs[first : first + count].reshape(-1, acoustics.frame // HOP * BANDS))
        stream.embeddings.extend(embeddings)
        first += count
    return parts


def acoustic_scores(
    scorer: StateScorer, streams: Sequence[AcousticStream], pieces: Sequence[Floats]
) -> list[Floats]:
    """Returns the scores (frames, states) that each piece completes, for up to `BATCH` streams of one model.

    Decode all of them before the next call, which may push their frames out of the streams' memory.
    """
    parts = _embed(streams, pieces)
    if not any(map(len, parts)):
        return parts
    logits = streams[0].acoustics.logits(np.concatenate(parts))
    rows = [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(map(len, parts))])]
    for stream, own in zip(streams, rows, strict=True):
        if stream.scored:
            stream.scored.extend(logits[own])
    scores = scorer.scores(logits)
    return [scores[own] for own in rows]


def scores_in(scorer: StateScorer, stream: AcousticStream, chunks: Iterable[Floats]) -> Iterator[Floats]:
    """Yields one stream's scores, piece by piece, for samples at the model's rate."""
    for piece in itertools.chain.from_iterable(map(in_pieces, chunks)):
        yield from filter(len, acoustic_scores(scorer, [stream], [piece]))
