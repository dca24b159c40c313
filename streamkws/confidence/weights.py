"""A hypothesis's score: the weighted mean of its phones' confidences, and evidence about the whole word."""

import math
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Doubles
from streamkws.confidence.evidence import Evidence

# For each of `word_features` before its context: 1 if it grows with the fit, and -1 if with the misfit.
FIT_SIGNS = (*[1] * 11, 0, 0, -1, -1, -1)


class Weights(NamedTuple):
    alpha: Doubles  # for each phone
    beta: Doubles
    word: Doubles  # for each of `word_features`

    def score(self, evidence: Evidence, context: Doubles) -> float:
        """Equation 3 of the AUC paper, plus the word's terms. Unit alphas alone give its equation 2."""
        weighted = self.alpha[evidence.phones] * evidence.state_scores + self.beta[evidence.phones]
        return float(weighted.sum() / len(weighted) + self.word @ word_features(evidence, context))


def word_features(evidence: Evidence, context: Doubles) -> Doubles:
    """What the phones' mean cannot show. `context` is known beforehand: traits, and an earlier score."""
    in_context, anywhere = evidence.state_scores.tolist(), evidence.phone_scores.tolist()
    frames = (evidence.stops - evidence.starts).tolist()
    count, total = len(frames), sum(frames)
    pace = math.log(total / count / 4)  # another length of frame only shifts it, which the weights absorb
    return np.array(
        [
            evidence.log_odds,
            evidence.log_odds / count,
            min(evidence.log_odds, 10),
            min(max(evidence.surplus, -25), 5),
            sum(in_context) / count,
            sum(score * length for score, length in zip(in_context, frames, strict=True)) / total,
            min(in_context),
            in_context[0],
            in_context[-1],
            sum(anywhere) / count,
            min(anywhere),
            float(evidence.best_scores.mean()),
            pace,
            pace**2,
            frames.count(evidence.fewest_frames) / count,
            math.log(max(frames)),
            *context,
        ]
    )
