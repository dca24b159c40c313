"""Grades a keyword by a plain rule. Of all that is known before it is heard, its length foretells most."""

import bisect
import math
from typing import NamedTuple

GRADES = ("excellent", "good", "fair", "poor")
RISK_LIMITS = (0.1, 0.2, 0.35)  # between the grades
USUAL_PHONES, USUAL_BUDGET, MOST_BUDGET = 6, 0.2, 5.0  # a larger budget brings few more hits

# The log odds of a miss on the English model's held-out speech: for six phones with the verifier at the
# default budget, and then for each thing that differs from that.
_USUAL, _UNVERIFIED, _NARROWBAND, _PER_LOG_PHONES, _PER_LOG_BUDGET = -1.6, 0.65, 0.4, -2.2, -0.4


class Grade(NamedTuple):
    """How good a keyword is, and why it is not better."""

    name: str
    risk: float  # roughly the share that is missed in difficult speech
    weaknesses: tuple[str, ...]


def grade(phones: int, budget: float, *, verified: bool, narrowband: bool) -> Grade:
    """`phones` counts those of the keyword's shortest pronunciation."""
    log_odds = _USUAL + _UNVERIFIED * (not verified) + _NARROWBAND * narrowband
    log_odds += _PER_LOG_PHONES * math.log(phones / USUAL_PHONES)
    log_odds += _PER_LOG_BUDGET * math.log(min(budget, MOST_BUDGET) / USUAL_BUDGET)
    risk = (1 + math.tanh(log_odds / 2)) / 2
    rank = bisect.bisect(RISK_LIMITS, risk)
    return Grade(GRADES[rank], risk, ("it is short",) if rank and phones < USUAL_PHONES else ())
