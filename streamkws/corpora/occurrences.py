"""Matches a detection with the places where its keyword is said.

A detection belongs to an occurrence if it ends between the occurrence's start and `LATE_S` after its end. One
that belongs to none is a false alarm. `evaluate`, `calibrate` and `train` all go by this rule.
"""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

LATE_S = 1.0
SHORTEST_S = 0.25  # of a keyword, in choosing between two that are said in a row


class Occurrence(NamedTuple):
    """A place where a keyword is said, in seconds from the start of the recording."""

    keyword: str
    start_s: float
    end_s: float
    counts: bool = True  # if not, a detection here is neither a hit nor a false alarm
    context: str = ""  # the transcript around it
    doubtful: bool = False  # the transcript fits the audio badly here


class OccurrenceIndex:
    """Finds, among one recording's occurrences, those to which a detection may belong."""

    def __init__(self, occurrences: Sequence[Occurrence]) -> None:
        self._occurrences = occurrences
        self._numbers: dict[str, list[int]] = defaultdict(list)
        for number, said in sorted(enumerate(occurrences), key=lambda each: each[1].start_s):
            self._numbers[said.keyword].append(number)
        self._reach = {
            keyword: list(itertools.accumulate((occurrences[n].end_s + LATE_S for n in numbers), max))
            for keyword, numbers in self._numbers.items()
        }

    def near(self, keyword: str, end_s: float) -> list[int]:
        """Returns their places in the list, beginning with the latest that can have ended by `end_s`."""
        said, numbers = self._occurrences, self._numbers.get(keyword, [])
        first = bisect.bisect_left(self._reach.get(keyword, []), end_s)
        stop = bisect.bisect(numbers, end_s, key=lambda n: said[n].start_s)
        near = (n for n in numbers[first:stop] if end_s <= said[n].end_s + LATE_S)
        return sorted(near, key=lambda n: (end_s < said[n].start_s + SHORTEST_S, -said[n].start_s))
