"""Random stretches of speech, spoken and heard in new ways, with the teacher's labels for each frame."""

import numpy as np
import soxr
from numpy.random import Generator

from streamkws.acoustic.features import BANDS, FRAME, SILENCE, log_mel_of_clip
from streamkws.acoustic.states import PAUSE
from streamkws.arrays import Floats, Ints, Longs
from streamkws.search.graph import NO_WORD
from streamkws.training.channel import Channel
from streamkws.training.corpus import SPEECH, Corpus
from streamkws.training.labels import Labels

GAP = -1  # in place of a frame's number: inserted silence
WARPS = tuple(np.linspace(0.88, 1.12, 13).tolist())
_FADE = np.linspace(0, 1, FRAME, dtype=np.float32)


class Examples:
    def __init__(self, corpus: Corpus, labels: Labels, channel: Channel, telephone_share: float) -> None:
        self._corpus, self._labels, self._channel = corpus, labels, channel
        self._telephone_share = telephone_share
        self._rows = corpus.rows(SPEECH)
        word = labels.word[self._rows]
        self._word_starts = np.flatnonzero((word != NO_WORD) & (word != np.roll(word, 1)))
        self._word_ends = np.flatnonzero((word != NO_WORD) & (word != np.roll(word, -1))) + 1

    def draw(self, frames: int, rng: Generator) -> tuple[Floats, Ints, Floats]:
        """Spectra (2 * frames, bands), and each frame's likely states and their weights."""
        speed = 1.0 if rng.random() < 0.25 else rng.uniform(0.86, 1.14)
        tempo = 1.0 if rng.random() < 0.65 else rng.uniform(0.7, 1.15)
        rows = self._choose(int(frames * speed * tempo) + 4, rng)
        spoken = soxr.resample(spliced(self._corpus, rows), speed, 1, "LQ")[:-FRAME]
        heard = self._channel.apply(spoken, rng, self._telephone_share)
        spectra = log_mel_of_clip(heard, WARPS[rng.integers(len(WARPS))] if rng.random() < 0.5 else 1.0)
        spectra = spectra[(np.arange(2 * frames) * tempo).astype(int)]
        if rng.random() < 0.7:
            tilt = np.interp(np.linspace(0, 6, BANDS), np.arange(7), rng.normal(0, 0.4, 7)).astype(np.float32)
            spectra = np.where(spectra > SILENCE + 0.3, np.maximum(spectra + tilt, SILENCE), spectra)

        source = rows[((np.arange(frames) + 0.5) * tempo * speed).astype(int)]
        states, weights = self._labels.states[source], self._labels.weights[source]
        states[source == GAP], weights[source == GAP] = PAUSE, 1 / weights.shape[1]
        return spectra, states.astype(np.int32), weights.astype(np.float32)

    def _choose(self, frames: int, rng: Generator) -> Longs:
        """Running speech; or phrases cut from it and said on their own, as keywords often are; or nobody."""
        kind = rng.random()
        if kind < 0.015:
            return np.full(frames, GAP)
        if kind < 0.75:
            return self._rows.take(np.arange(frames) + rng.integers(len(self._rows)), mode="wrap")
        parts: list[Longs] = []
        word = int(rng.integers(len(self._word_starts)))
        while sum(map(len, parts)) < frames:
            word = (word + int(rng.integers(3, 12))) % len(self._word_starts)
            end = self._word_ends[min(word + int(rng.choice([0, 0, 1, 2])), len(self._word_ends) - 1)]
            if 12 <= end - self._word_starts[word] <= 100:
                gap = np.full(rng.integers(1, rng.choice([25, 70])), GAP)
                parts += [gap, self._rows[self._word_starts[word] : end]]
        return np.concatenate(parts)[:frames]


def spliced(corpus: Corpus, rows: Longs) -> Floats:
    """The samples of these frames, faded where they do not follow each other."""
    samples = corpus.samples(rows).reshape(-1, FRAME)
    joins = np.flatnonzero(np.diff(rows) != 1)
    samples[rows == GAP] = 0
    samples[joins] *= _FADE[::-1] ** 0.5
    samples[joins + 1] *= _FADE**0.5
    return samples.ravel()


def mask(spectra: Floats, rng: Generator) -> Floats:
    """SpecAugment: hide a few bands and moments."""
    level = spectra.mean(axis=0)
    for _ in range(2):
        bands = slice(first := int(rng.integers(BANDS)), first + int(rng.integers(10)))
        spectra[:, bands] = level[bands]
    for first in rng.integers(len(spectra), size=len(spectra) // 170):
        spectra[first : first + rng.integers(9)] = level
    return spectra
