"""A hypothesis's score: the weighted mean of its phones' confidences, and terms for the whole word."""

import math
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Doubles
from streamkws.confidence.calibration import Calibration
from streamkws.confidence.features import ConfidenceFeatures

UNKNOWN_PER_HOUR = 200  # utterances that are no command; a budget's hour is taken to hold so many
# For each of `word_terms` before its context: 1 if it grows with the fit, and -1 if with the misfit.
FIT_SIGNS = (*[1] * 11, 0, 0, -1, -1, -1)


class Weights(NamedTuple):
    """The trained weights of the phones, and of the terms for the whole word."""

    alpha: Doubles  # for each phone
    beta: Doubles
    word: Doubles  # for each of `word_terms`

    def score(self, features: ConfidenceFeatures, context: Doubles) -> float:
        """Equation 3 of the AUC paper, plus the word's terms. Unit alphas alone give its equation 2."""
        weighted = self.alpha[features.phones] * features.state_scores + self.beta[features.phones]
        return float(weighted.sum() / len(weighted) + self.word @ word_terms(features, context))


class Confidence(NamedTuple):
    """What a stage needs to rate a keyword."""

    weights: Weights
    calibration: Calibration


class CommandConfidence(NamedTuple):
    """What a stage needs to rate a command."""

    weights: Weights
    fisher: Doubles  # for the sub-word ratio, the online-garbage ratio and the weighted confidence
    calibration: Calibration

    def score(self, features: ConfidenceFeatures, ratios: tuple[float, float], traits: Doubles) -> float:
        """Equation 11 of the rejection paper.

        A stored negative weight would reward a worse fit, and is ignored.
        """
        return float(np.maximum(self.fisher, 0) @ np.array([*ratios, self.weights.score(features, traits)]))


def word_terms(features: ConfidenceFeatures, context: Doubles) -> Doubles:
    """Returns what the phones' mean cannot show. `context` has the traits, and any earlier stage's score."""
    in_context, anywhere = features.state_scores.tolist(), features.phone_scores.tolist()
    frames = (features.stops - features.starts).tolist()
    count, total = len(frames), sum(frames)
    pace = math.log(total / count / 4)  # another length of frame only shifts it, which the weights absorb
    return np.array(
        [
            features.log_odds,
            features.log_odds / count,
            min(features.log_odds, 10),
            min(max(features.surplus, -25), 5),
            sum(in_context) / count,
            sum(score * length for score, length in zip(in_context, frames, strict=True)) / total,
            min(in_context),
            in_context[0],
            in_context[-1],
            sum(anywhere) / count,
            min(anywhere),
            float(features.best_scores.mean()),
            pace,
            pace**2,
            frames.count(features.fewest_frames) / count,
            math.log(max(frames)),
            *context,
        ]
    )
