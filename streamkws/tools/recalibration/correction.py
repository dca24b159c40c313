"""Counts the false alarms on the user's audio, and corrects the model's calibration by them.

The correction adds `shift + slope * log(rate)` to the log of each expected rate. Its prior is the model's own
calibration, so little audio changes little.
"""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize

from streamkws.arrays import Doubles, Flags, Longs
from streamkws.confidence.calibration import Calibration
from streamkws.pipeline.first_stage import FirstStage

log = logging.getLogger(__name__)

LEVELS = np.array([0.2, 0.6, 2.0, 6.0])  # expected rates at which alarms are counted
PRIOR_DEVIATIONS = np.array([0.7, 0.15])  # of the shift and the slope
SLOPES = (-0.4, 0.6)
HALF_TRUST_HOURS = 2 / 60  # however many keywords are tried, a few minutes are only one voice or one room
MOST_LOOSENING = 3.0
PROBE_ERROR = 0.3  # by which the log rate of real keywords may be above that of the probes
OWN_LEVELS = 3  # one keyword's poorer candidates say little about its false alarms
OWN_DISPERSION = 2.0  # alarms come in bunches, which a few keywords cannot show
_ENDS = np.log(LEVELS[[0, -1]])
SURE = 0.02  # false alarms that may be expected in all the audio, or in an hour if there is less


class Correction(NamedTuple):
    """A straight line, in the log of the expected rate, that is added to that log."""

    shift: float = 0.0
    slope: float = 0.0

    def factor(self, rate: float) -> float:
        return math.exp(self.shift + self.slope * math.log(rate))

    def applied(self, calibration: Calibration) -> Calibration:
        coefficients = calibration.coefficients * (1 + self.slope)
        coefficients[:, 0] += self.shift
        pooled = calibration.pooled * (1 + self.slope) + self.shift
        return calibration._replace(coefficients=coefficients, pooled=pooled)


class AlarmCounts(NamedTuple):
    """The false alarms that each keyword had and should have within each level, as (keywords, levels)."""

    seen: Doubles
    expected: Doubles  # in an hour of speech

    def of(self, keywords: Flags) -> "AlarmCounts":
        return AlarmCounts(self.seen[keywords], self.expected[keywords])

    def in_full(self) -> "AlarmCounts":
        return self._replace(expected=np.broadcast_to(LEVELS, self.seen.shape))


def expected_rates(calibration: Calibration, traits: Doubles) -> Doubles:
    """Returns `LEVELS`, or less for a keyword so safe that its curve leaves part of the budget unspent."""
    used = calibration.curve(traits).log_rates
    predicted = calibration.coefficients[:, 0] + calibration.coefficients[:, 1:] @ traits
    unspent = np.interp(np.log(LEVELS), used[::-1], np.maximum(used - predicted, 0)[::-1])
    return np.asarray(LEVELS * np.exp(-unspent))


def fit_correction(
    probes: AlarmCounts, own: AlarmCounts | None, hours: float, speech_hours: float
) -> Correction:
    """Fits the correction to the probes, which stand for any keyword, and then to the user's `own`.

    Doubt leaves the model as it is. To loosen it, alarms must be fewer than expected in the speech alone, so
    silence loosens nothing. To tighten it, they must be more than the whole budget over all of the audio.
    """
    by_all = _fit_both(probes.in_full(), own.in_full() if own else None, hours)
    by_speech = _fit_both(probes, own, speech_hours)
    loosening = np.clip(by_speech + PROBE_ERROR, -math.log(MOST_LOOSENING), 0)
    low, high = np.where(by_all > 0, by_all, loosening)
    slope = np.clip((high - low) / (_ENDS[1] - _ENDS[0]), *SLOPES)
    return Correction(float(low - slope * _ENDS[0]), float(slope))


def _fit_both(probes: AlarmCounts, own: AlarmCounts | None, hours: float) -> Doubles:
    """Returns the logs of the factors at the lowest and the highest level."""
    fitted = _fit(probes, hours, np.zeros(2), PRIOR_DEVIATIONS) * hours / (hours + HALF_TRUST_HOURS)
    if own and len(own.seen):
        # One keyword's rate differs from the average by about a factor of e, and that of several by less.
        deviations = PRIOR_DEVIATIONS / math.sqrt(len(own.seen)) + [0.1, 0]
        nearest = AlarmCounts(own.seen[:, :OWN_LEVELS], own.expected[:, :OWN_LEVELS])
        fitted = _fit(nearest, hours, fitted, deviations, OWN_DISPERSION)
    return np.asarray(fitted[0] + fitted[1] * _ENDS)


def _fit(
    counts: AlarmCounts, hours: float, prior: Doubles, deviations: Doubles, least_dispersion: float = 1
) -> Doubles:
    """Returns the most probable shift and slope, for Poisson counts in the bands between the levels."""
    if not hours or not len(counts.seen):
        return prior
    seen, totals = np.diff(counts.seen.sum(axis=0), prepend=0), counts.seen[:, -1]
    dispersion = max(totals.var() / max(totals.mean(), 1e-9), least_dispersion)
    within, log_levels = counts.expected.sum(axis=0) * hours, np.log(LEVELS[: len(seen)])

    def loss(parameters: Doubles) -> float:
        mean = np.diff(within * np.exp(parameters[0] + parameters[1] * log_levels), prepend=0).clip(1e-9)
        misfit = (mean - seen * np.log(mean)).sum() / dispersion
        return float(misfit + (((parameters - prior) / deviations) ** 2).sum() / 2)

    return np.asarray(scipy.optimize.minimize(loss, prior, bounds=[(-5, 5), SLOPES]).x)


class FalseAlarms(NamedTuple):
    """A table with a row for each false alarm."""

    keyword: Longs
    rate: Doubles  # that the model expects at its score
    weight: Doubles


def counts_of(alarms: FalseAlarms, stage: FirstStage, calibration: Calibration) -> AlarmCounts:
    keywords = len(stage.targets)
    seen = [np.bincount(alarms.keyword, alarms.weight * (alarms.rate <= at), keywords) for at in LEVELS]
    expected = [expected_rates(calibration, stage.traits(number, False)) for number in range(keywords)]
    return AlarmCounts(np.transpose(seen), np.array(expected))


def seem_said(
    alarms: FalseAlarms,
    phrases: Sequence[str],
    hours: float,
    *,
    among: Flags | bool,
    warn_of: Flags | bool = True,
) -> Flags:
    """Marks those `among` the keywords that have so sure a detection that they must be in the audio."""
    said: Flags = among & np.isin(np.arange(len(phrases)), alarms.keyword[alarms.rate < SURE / max(hours, 1)])
    for phrase in np.array(phrases, object)[said & warn_of]:
        log.warning(
            '"%s" seems to be said in this audio, so it is left out; a transcript would settle it', phrase
        )
    return said
