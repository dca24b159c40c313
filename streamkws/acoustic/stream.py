"""Samples in, embeddings out, with a short memory of spectra and embeddings for the confidence stages."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamkws.acoustic.features import BANDS, HOP, OVERLAP, RATE, SPECTRA_PER_STEP, log_mel
from streamkws.acoustic.mixtures import Mixtures
from streamkws.acoustic.network import Network
from streamkws.arrays import Floats

STEP = SPECTRA_PER_STEP * HOP
LONGEST_PIECE = 32 * STEP  # samples that one call may bring

# Either kind has `frame`, the samples for each row of embeddings, and `width`, the length of such a row.
# `memory` makes one stream's state, `embed` advances a batch of those, and `logits` scores rows.
Acoustics = Network | Mixtures


def frames_in(seconds: float, acoustics: Acoustics) -> int:
    return round(seconds * RATE / acoustics.frame)


class Recent:
    """The latest rows of an endless sequence, addressed by their numbers in it."""

    def __init__(self, width: int, piece_rows: int) -> None:
        self._rows, self._piece_rows = np.empty((piece_rows, width), np.float32), piece_rows
        self.first = self.stop = 0

    def extend(self, rows: Floats) -> None:
        """Afterwards it has these rows, and before them as many as `keep` asked for."""
        used, kept = self.stop - self.first, len(self._rows) - self._piece_rows
        if used + len(rows) > len(self._rows):
            self._rows[:kept] = self._rows[used - kept : used]
            self.first, used = self.stop - kept, kept
        self._rows[used : used + len(rows)] = rows
        self.stop += len(rows)

    def keep(self, kept: int) -> None:
        """At least so many from now on."""
        if (more := kept + self._piece_rows - len(self._rows)) > 0:
            self._rows = np.pad(self._rows, ((0, more), (0, 0)))

    def between(self, start: int, stop: int) -> Floats:
        assert self.first <= start <= stop <= self.stop
        return self._rows[start - self.first : stop - self.first]


class AcousticStream:
    def __init__(self, acoustics: Acoustics) -> None:
        self.acoustics, piece_rows = acoustics, LONGEST_PIECE // acoustics.frame
        self.memory: Any = acoustics.memory()
        self._unused: Floats = np.zeros(OVERLAP, np.float32)
        self.delay_frames: int = self.memory.delay_frames  # of embeddings, behind spectra
        self.spectra = Recent(acoustics.frame // HOP * BANDS, piece_rows)  # a row has all of one frame's
        self.embeddings = Recent(acoustics.width, piece_rows)
        # Mixtures take too long to score a frame again for every hypothesis that covers it.
        self.scored = Recent(len(acoustics.means), piece_rows) if isinstance(acoustics, Mixtures) else None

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

    def whole_steps(self, samples: Floats) -> Floats:
        """The audio of the steps that these samples complete, after its overlap with the step before."""
        samples = np.concatenate((self._unused, samples))
        used = (len(samples) - OVERLAP) // STEP * STEP
        self._unused = samples[used:].copy()
        return samples[: used + OVERLAP]


def in_pieces(samples: Floats) -> list[Floats]:
    return [samples[at : at + LONGEST_PIECE] for at in range(0, len(samples), LONGEST_PIECE)]


def embed(streams: Sequence[AcousticStream], pieces: Sequence[Floats]) -> list[Floats]:
    """The embeddings that each piece completes, for up to `BATCH` streams of one model."""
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


def score(streams: Sequence[AcousticStream], parts: Sequence[Floats]) -> tuple[Floats, list[slice]]:
    """The logits of what `embed` has just returned, end to end, and each stream's rows of them."""
    logits = streams[0].acoustics.logits(np.concatenate(parts))
    rows = [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(map(len, parts))])]
    for stream, own in zip(streams, rows, strict=True):
        if stream.scored:
            stream.scored.extend(logits[own])
    return logits, rows
