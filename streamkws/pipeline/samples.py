"""Brings a caller's samples to the model's rate and scale, and from there to acoustic scores."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import soxr

from streamkws.acoustic.features import RATE
from streamkws.acoustic.scores import StateScorer
from streamkws.acoustic.stream import AcousticStream, scores_in
from streamkws.arrays import Floats
from streamkws.audio.level import Level
from streamkws.model.folder import Model

Block = np.typing.NDArray[Any]  # as a caller gave it


class SampleConverter:
    """Scales and resamples one run of unbroken audio."""

    def __init__(self, sample_rate: int) -> None:
        self.level = Level(sample_rate)
        self._resampler = None if sample_rate == RATE else soxr.ResampleStream(sample_rate, RATE, 1)

    def convert(self, block: Block) -> Floats:
        samples = self.level.scaled(block)
        return self._resampler.resample_chunk(samples) if self._resampler else samples

    def flush(self) -> Floats:
        """Returns the samples that the resampler still holds."""
        nothing = np.empty(0, np.float32)
        return self._resampler.resample_chunk(nothing, last=True) if self._resampler else nothing


def at_model_rate(chunks: Iterable[Floats], sample_rate: int) -> Iterator[Floats]:
    converter = SampleConverter(sample_rate)
    yield from map(converter.convert, chunks)
    yield converter.flush()


def scores_of(model: Model, chunks: Iterable[Floats], sample_rate: int) -> Iterator[Floats]:
    """Yields the acoustic scores (frames, states) of a whole recording, piece by piece."""
    acoustic = AcousticStream(model.acoustics)
    scorer = StateScorer(model.states, model.scoring.prior_weight, model.scoring.back_off)
    samples = itertools.chain(at_model_rate(chunks, sample_rate), [acoustic.closing_silence()])
    return scores_in(scorer, acoustic, samples)
