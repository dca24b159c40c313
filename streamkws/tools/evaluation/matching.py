"""Tells hits from false alarms."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streamkws.corpora import Side, Utterance

LATE_S = 1.0  # a detection may end this long after its keyword
SHORTEST_S = 0.25  # of a keyword, in choosing between two that are said in a row


class Occurrence(NamedTuple):
    keyword: str
    start_s: float
    end_s: float
    counts: bool = True  # if not, a detection here is neither a hit nor a false alarm
    context: str = ""  # the transcript around it
    doubtful: bool = False  # the transcript fits the audio badly here


class Finding(NamedTuple):
    """As much of a detection as scoring needs."""

    keyword: str
    start_s: float
    end_s: float
    confidence: float
    accepted: bool = True


class Heard(NamedTuple):
    utterance: Utterance
    seconds: float
    occurrences: list[Occurrence]
    findings: list[Finding]


@dataclass(slots=True)
class Target:
    side: Side
    said: Occurrence
    found: Finding | None = None


class Outcome(NamedTuple):
    side: Side
    finding: Finding
    target: Target | None  # None for a false alarm


class Matches(NamedTuple):
    targets: list[Target]  # that count
    outcomes: list[Outcome]  # most confident first
    repeats: int  # further detections of one occurrence


class _Timetable:
    """One keyword's occurrences in one file."""

    def __init__(self, targets: list[Target]) -> None:
        self._targets = sorted(targets, key=lambda target: target.said.start_s)
        self._reach = list(itertools.accumulate((each.said.end_s + LATE_S for each in self._targets), max))

    def near(self, end_s: float) -> list[Target]:
        """Those that a detection could be, the latest that can have ended first."""
        first = bisect.bisect_left(self._reach, end_s)
        stop = bisect.bisect(self._targets, end_s, key=lambda target: target.said.start_s)
        near = [each for each in self._targets[first:stop] if end_s <= each.said.end_s + LATE_S]
        return sorted(near, key=lambda each: (end_s < each.said.start_s + SHORTEST_S, -each.said.start_s))


def match(heard: Sequence[Heard]) -> Matches:
    """Each occurrence goes to its most confident detection."""
    targets = [Target(each.utterance.side, said) for each in heard for said in each.occurrences]
    grouped: dict[tuple[Side, str], list[Target]] = defaultdict(list)
    for target in targets:
        grouped[target.side, target.said.keyword].append(target)
    timetables = {key: _Timetable(group) for key, group in grouped.items()}
    outcomes, repeats = [], 0
    for side, finding in sorted(_findings(heard), key=lambda each: -each[1].confidence):
        timetable = timetables.get((side, finding.keyword))
        near = timetable.near(finding.end_s) if timetable else []
        free = next((each for each in near if each.said.counts and each.found is None), None)
        if free:
            free.found = finding
        if free or not near:
            outcomes.append(Outcome(side, finding, free))
        else:
            repeats += any(each.found for each in near)
    return Matches([target for target in targets if target.said.counts], outcomes, repeats)


def _findings(heard: Sequence[Heard]) -> Iterator[tuple[Side, Finding]]:
    return ((each.utterance.side, finding) for each in heard for finding in each.findings)
