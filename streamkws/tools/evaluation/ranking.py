"""Hits against false alarms as a threshold moves, and the intervals of the counts."""

from collections.abc import Iterable

import numpy as np
import scipy.special

from streamkws.tools.evaluation.matching import Outcome

TAIL = 0.025  # on either side of a 95 % interval


class Ranking:
    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        confidences: dict[bool, list[float]] = {True: [], False: []}
        for outcome in outcomes:
            confidences[outcome.target is not None].append(outcome.finding.confidence)
        self.hits, self.alarms = np.sort(confidences[True]), np.sort(confidences[False])

    def hits_within(self, false_alarms: float) -> int:
        """Above the lowest threshold that lets through no more than so many."""
        if int(false_alarms) >= len(self.alarms):
            return len(self.hits)
        return len(self.hits) - int(self.hits.searchsorted(self.alarms[-1 - int(false_alarms)], "right"))

    def auc(self) -> float | None:
        """The chance that a hit outranks a false alarm."""
        if not len(self.hits) or not len(self.alarms):
            return None
        below = self.alarms.searchsorted(self.hits, "left") + self.alarms.searchsorted(self.hits, "right")
        return float(below.mean() / 2 / len(self.alarms))


def share_interval(part: int, whole: int) -> tuple[float, float]:
    """Clopper and Pearson's."""
    low = scipy.special.betaincinv(part, whole - part + 1, TAIL) if part else 0.0
    high = scipy.special.betaincinv(part + 1, whole - part, 1 - TAIL) if part < whole else 1.0
    return float(low), float(high)


def count_interval(count: int) -> tuple[float, float]:
    """Garwood's, for the mean of a Poisson count."""
    low = scipy.special.gammaincinv(count, TAIL) if count else 0.0
    return float(low), float(scipy.special.gammaincinv(count + 1, 1 - TAIL))
