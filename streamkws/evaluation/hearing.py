"""One stream's acoustic scores, without a search."""

from collections.abc import Iterator

import numpy as np
import soxr

from streamkws.acoustic.features import RATE
from streamkws.acoustic.scores import Scorer
from streamkws.acoustic.stream import STEP, AcousticStream, embed, in_pieces, score
from streamkws.arrays import Floats
from streamkws.audio.level import Level
from streamkws.model import Model


def at_model_rate(chunks: Iterator[Floats], sample_rate: int) -> Iterator[Floats]:
    level, resampler = Level(sample_rate), soxr.ResampleStream(sample_rate, RATE, 1)
    for chunk in chunks:
        samples = level.scaled(chunk)
        yield samples if sample_rate == RATE else resampler.resample_chunk(samples)
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def scores_of(model: Model, chunks: Iterator[Floats], sample_rate: int) -> Iterator[Floats]:
    """(frames, states), piece by piece."""
    acoustic = AcousticStream(model.acoustics)
    scorer = Scorer(model.states, model.scoring.prior_weight, model.scoring.back_off)

    def heard(samples: Floats) -> Iterator[Floats]:
        for piece in in_pieces(samples):
            if len((parts := embed([acoustic], [piece]))[0]):
                yield scorer.scores(score([acoustic], parts)[0])

    for samples in at_model_rate(chunks, sample_rate):
        yield from heard(samples)
    yield from heard(np.zeros(acoustic.delay_frames * model.acoustics.frame + STEP, np.float32))
