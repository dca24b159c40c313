"""Defines the three networks' shapes, and draws the random batches that each learns from."""

import numpy as np
import soxr
from numpy.random import Generator

from streamkws.acoustic.features import BANDS, FRAME, SILENCE, log_mel_of_clip
from streamkws.acoustic.states import PAUSE
from streamkws.arrays import Bytes, Floats, Ints, Longs
from streamkws.search.graph import NO_WORD
from streamkws.training.data.augmentation import GAP, WARPS, Augmenter, mask, spliced
from streamkws.training.data.corpus import SPEECH, Corpus
from streamkws.training.data.labels import Labels
from streamkws.training.networks.fit import Batch
from streamkws.training.networks.network import NetworkShape
from streamkws.verifier.verifier import FEATURES, whisper_input

# The teacher reads Whisper's features of clean, whole utterances. The verifier's head starts as its copy.
HEAD = NetworkShape(
    FEATURES, width=256, hidden=384, taps=5, blocks=((1, 2), (2, 4), (1, 2)), frames_per_step=1
)
EMBEDDED = NetworkShape(
    4 * BANDS,
    width=256,
    hidden=512,
    taps=5,
    blocks=((1, 1), (1, 1), (1, 1), (2, 0), (1, 1), (2, 0), (1, 1), (3, 0), (1, 0), (3, 0)),
    frames_per_step=2,
)
SPECTRUM_MOMENTS = np.array([[-5.0], [2.0]], np.float32).repeat(EMBEDDED.inputs, axis=1)

CHUNK_STEPS = 128
HEAD_CHUNKS, EMBEDDED_CHUNKS = 48, 32  # in a batch
VERIFIER_FRAMES = 2400  # in a batch
WINDOW_FRAMES = (66, 98)  # few, since each is compiled


class SpeechSampler:
    """Draws random stretches of augmented speech, with the teacher's labels for each frame."""

    def __init__(self, corpus: Corpus, labels: Labels, augmenter: Augmenter, telephone_share: float) -> None:
        self._corpus, self._labels, self._augmenter = corpus, labels, augmenter
        self._telephone_share = telephone_share
        self._rows = corpus.rows(SPEECH)
        word = labels.word[self._rows]
        self._word_starts = np.flatnonzero((word != NO_WORD) & (word != np.roll(word, 1)))
        self._word_ends = np.flatnonzero((word != NO_WORD) & (word != np.roll(word, -1))) + 1

    def draw(self, frames: int, rng: Generator) -> tuple[Floats, Ints, Floats]:
        """Returns spectra (2 * frames, bands), and each frame's likely states and their weights."""
        speed = 1.0 if rng.random() < 0.25 else rng.uniform(0.86, 1.14)
        tempo = 1.0 if rng.random() < 0.65 else rng.uniform(0.7, 1.15)
        rows = self._choose(int(frames * speed * tempo) + 4, rng)
        spoken = soxr.resample(spliced(self._corpus, rows), speed, 1, "LQ")[:-FRAME]
        augmented = self._augmenter.apply(spoken, rng, self._telephone_share)
        spectra = log_mel_of_clip(augmented, WARPS[rng.integers(len(WARPS))] if rng.random() < 0.5 else 1.0)
        spectra = spectra[(np.arange(2 * frames) * tempo).astype(int)]
        if rng.random() < 0.7:
            tilt = np.interp(np.linspace(0, 6, BANDS), np.arange(7), rng.normal(0, 0.4, 7)).astype(np.float32)
            spectra = np.where(spectra > SILENCE + 0.3, np.maximum(spectra + tilt, SILENCE), spectra)

        source = rows[((np.arange(frames) + 0.5) * tempo * speed).astype(int)]
        states, weights = self._labels.states[source], self._labels.weights[source]
        states[source == GAP], weights[source == GAP] = PAUSE, 1 / weights.shape[1]
        return spectra, states.astype(np.int32), weights.astype(np.float32)

    def _choose(self, frames: int, rng: Generator) -> Longs:
        """Chooses frames of running speech, of isolated phrases such as keywords often are, or of silence."""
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


def teacher_batch(whisper: Bytes, labels: Ints, rng: Generator) -> Batch:
    chosen = (rng.integers(len(labels), size=(HEAD_CHUNKS, 1)) + np.arange(CHUNK_STEPS)) % len(labels)
    return Batch(whisper[chosen], labels[chosen][..., None], np.ones((*chosen.shape, 1), np.float32))


def embedded_batch(sampler: SpeechSampler, rng: Generator) -> Batch:
    drawn = (sampler.draw(CHUNK_STEPS * EMBEDDED.frames_per_step, rng) for _ in range(EMBEDDED_CHUNKS))
    spectra, states, weights = zip(*drawn, strict=True)
    inputs = np.array([mask(each, rng) for each in spectra]).reshape(EMBEDDED_CHUNKS, CHUNK_STEPS, -1)
    return Batch((inputs - SPECTRUM_MOMENTS[0]) / SPECTRUM_MOMENTS[1], np.array(states), np.array(weights))


def verifier_batch(sampler: SpeechSampler, rng: Generator) -> Batch:
    """Draws windows of augmented speech that are as short as a candidate's."""
    frames = int(rng.choice(WINDOW_FRAMES))
    drawn = [sampler.draw(2 * frames, rng) for _ in range(VERIFIER_FRAMES // frames // 2)]
    spectra, states, weights = (
        np.reshape(part, (2 * len(drawn), -1, part[0].shape[1])) for part in zip(*drawn, strict=True)
    )
    return Batch(np.array([whisper_input(mask(each, rng)) for each in spectra]), states, weights)
