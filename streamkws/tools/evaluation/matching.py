"""Tells hits from false alarms."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streamkws.corpora import RecordingSide, Utterance

LATE_S = 1.0  # a detection may end this long after its keyword
SHORTEST_S = 0.25  # of a keyword, in choosing between two that are said in a row


class Occurrence(NamedTuple):
    keyword: str
    start_s: float
    end_s: float
    counts: bool = True  # if not, a detection here is neither a hit nor a false alarm
    context: str = ""  # the transcript around it
    doubtful: bool = False  # the transcript fits the audio badly here


class FileDetection(NamedTuple):
    """As much of a detection as scoring needs."""

    keyword: str
    start_s: float
    end_s: float
    confidence: float
    accepted: bool = True


class UtteranceResult(NamedTuple):
    utterance: Utterance
    seconds: float
    occurrences: list[Occurrence]
    detections: list[FileDetection]


@dataclass(slots=True)
class MatchedOccurrence:
    side: RecordingSide
    said: Occurrence
    found: FileDetection | None = None


class Outcome(NamedTuple):
    side: RecordingSide
    detection: FileDetection
    target: MatchedOccurrence | None  # None for a false alarm


class Matches(NamedTuple):
    targets: list[MatchedOccurrence]  # that count
    outcomes: list[Outcome]  # most confident first
    repeats: int  # further detections of one occurrence


class _Timetable:
    """One keyword's occurrences in one file."""

    def __init__(self, targets: list[MatchedOccurrence]) -> None:
        self._targets = sorted(targets, key=lambda target: target.said.start_s)
        self._reach = list(itertools.accumulate((each.said.end_s + LATE_S for each in self._targets), max))

    def near(self, end_s: float) -> list[MatchedOccurrence]:
        """Those that a detection could be, the latest that can have ended first."""
        first = bisect.bisect_left(self._reach, end_s)
        stop = bisect.bisect(self._targets, end_s, key=lambda target: target.said.start_s)
        near = [each for each in self._targets[first:stop] if end_s <= each.said.end_s + LATE_S]
        return sorted(near, key=lambda each: (end_s < each.said.start_s + SHORTEST_S, -each.said.start_s))


def match(results: Sequence[UtteranceResult]) -> Matches:
    """Each occurrence goes to its most confident detection."""
    targets = [MatchedOccurrence(each.utterance.side, said) for each in results for said in each.occurrences]
    grouped: dict[tuple[RecordingSide, str], list[MatchedOccurrence]] = defaultdict(list)
    for target in targets:
        grouped[target.side, target.said.keyword].append(target)
    timetables = {key: _Timetable(group) for key, group in grouped.items()}
    outcomes, repeats = [], 0
    for side, detection in sorted(_detections(results), key=lambda each: -each[1].confidence):
        timetable = timetables.get((side, detection.keyword))
        near = timetable.near(detection.end_s) if timetable else []
        free = next((each for each in near if each.said.counts and each.found is None), None)
        if free:
            free.found = detection
        if free or not near:
            outcomes.append(Outcome(side, detection, free))
        else:
            repeats += any(each.found for each in near)
    return Matches([target for target in targets if target.said.counts], outcomes, repeats)


def _detections(results: Sequence[UtteranceResult]) -> Iterator[tuple[RecordingSide, FileDetection]]:
    return ((each.utterance.side, detection) for each in results for detection in each.detections)
