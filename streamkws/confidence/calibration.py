"""From a score to the false alarms expected at that score, for a keyword that was never heard.

At each of a few scores, the log of the rate is a linear function of the keyword's traits. It is fitted
over thousands of keywords, and so reaches far below the rate that any one keyword's speech could show.
"""

import math
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Doubles

# A long phrase could spend its budget only on hypotheses that sound nothing like it, and would gain no hits.
# So no keyword is taken to have more than this many times fewer false alarms than the average one.
MOST_CREDIT = 5.0
HIGHEST_FA_PER_HOUR = math.exp(20)
LEAST_SLOPE = 0.1  # of the log rate against the score, so that a better score always means fewer alarms


class KeywordTraits(NamedTuple):
    """What foretells a keyword's false alarms. The order is that of the calibration's coefficients."""

    shortness: float  # four over its number of phones
    log_length: float
    log_distinctness: float  # from the log odds of a typical utterance of it against other words
    distinctness: float
    clarity: float  # the mean log posterior of its phones in that utterance
    commonness: float  # the mean log prior of its states
    log_pronunciations: float
    is_phrase: float  # 1 if it has several words
    narrowband: float = 0.0


class Curve(NamedTuple):
    """One keyword's log rate of false alarms at a few scores."""

    scores: Doubles
    log_rates: Doubles

    def fa_per_hour(self, score: float) -> float:
        """Interpolates the rate at this score. Beyond its ends the curve goes straight on."""
        at = min(max(int(self.scores.searchsorted(score)), 1), len(self.scores) - 1)
        (low, high), (above, below) = self.scores[at - 1 : at + 1], self.log_rates[at - 1 : at + 1]
        return rate_of(above + (below - above) * (score - low) / (high - low))


class Calibration(NamedTuple):
    """The regression that gives each keyword its curve."""

    scores: Doubles  # rising
    coefficients: Doubles  # (scores, 1 + traits)
    pooled: Doubles  # the log rate of all keywords together, at each score
    keyword_hours: Doubles  # a scalar: how much evidence the fit had

    def curve(self, traits: Doubles) -> Curve:
        log_rates = self.coefficients[:, 0] + self.coefficients[:, 1:] @ traits
        log_rates = np.maximum(log_rates, self.pooled - math.log(MOST_CREDIT))
        tilt = LEAST_SLOPE * self.scores
        return Curve(self.scores, np.minimum.accumulate(log_rates + tilt) - tilt)


def rate_of(log_rate: float) -> float:
    return math.exp(min(log_rate, math.log(HIGHEST_FA_PER_HOUR)))


def confidence_of(fa_per_hour: float) -> float:
    """A confidence means the same for every keyword. It is one half at one false alarm an hour."""
    return 1 / (1 + fa_per_hour)
