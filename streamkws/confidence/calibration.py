"""From a score to the false alarms expected at that score, for a keyword that was never heard.

At each of a few scores, the log of the rate is a linear function of the keyword's traits. It is fitted
over thousands of keywords, and so reaches far below the rate that any one keyword's speech could show.
"""

import math
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.features import SILENCE
from streamkws.arrays import Doubles, Floats

# A long phrase could spend its budget only on hypotheses that sound nothing like it, and would gain no hits.
# So no keyword is taken to have more than this many times fewer false alarms than the average one.
MOST_CREDIT = 5.0
HIGHEST_FA_PER_HOUR = math.exp(20)
LEAST_SLOPE = 0.1  # of the log rate against the score, so that a better score always means fewer alarms
_VOICE_BANDS, _HIGH_BANDS = slice(10, 58), slice(66, 76)  # 400 to 3,400 Hz, and 4,600 to 6,900 Hz
_NARROW_DROP = 6.0  # in log10 power


class Curve(NamedTuple):
    scores: Doubles
    log_rates: Doubles

    def fa_per_hour(self, score: float) -> float:
        """Beyond its ends the curve goes straight on."""
        at = min(max(int(self.scores.searchsorted(score)), 1), len(self.scores) - 1)
        (low, high), (above, below) = self.scores[at - 1 : at + 1], self.log_rates[at - 1 : at + 1]
        return rate_of(above + (below - above) * (score - low) / (high - low))


class Calibration(NamedTuple):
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
    """The same for every keyword: one half at one false alarm an hour."""
    return 1 / (1 + fa_per_hour)


def is_narrowband(spectra: Floats) -> bool:
    """Whether speech has come through a telephone line, at whatever rate it arrives."""
    high = np.sort(spectra[:, _HIGH_BANDS].max(axis=1))[len(spectra) * 9 // 10]  # clicks do not count
    return bool(high < max(spectra[:, _VOICE_BANDS].max() - _NARROW_DROP, SILENCE + 0.3))
