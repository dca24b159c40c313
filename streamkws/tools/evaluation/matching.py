"""Sorts an evaluation's detections into hits, false alarms and repeats."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streamkws.corpora import RecordingSide, Utterance
from streamkws.corpora.occurrences import Occurrence, OccurrenceIndex


class TimedDetection(NamedTuple):
    """The part of a detection that scoring needs, in seconds from the start of its file."""

    keyword: str
    start_s: float
    end_s: float
    confidence: float
    accepted: bool = True


class UtteranceResult(NamedTuple):
    """What was said in one utterance, and what was detected in it."""

    utterance: Utterance
    seconds: float
    occurrences: list[Occurrence]
    detections: list[TimedDetection]


@dataclass(slots=True)
class MatchedOccurrence:
    """An occurrence, with the detection that found it if there is one."""

    side: RecordingSide
    said: Occurrence
    found: TimedDetection | None = None


class Outcome(NamedTuple):
    """A detection that is a hit or a false alarm."""

    side: RecordingSide
    detection: TimedDetection
    target: MatchedOccurrence | None  # None for a false alarm


class Matches(NamedTuple):
    """The result of matching all detections with all occurrences."""

    targets: list[MatchedOccurrence]  # that count
    outcomes: list[Outcome]  # most confident first
    repeats: int  # further detections of one occurrence


def match(results: Sequence[UtteranceResult]) -> Matches:
    """Gives each occurrence to its most confident detection."""
    targets = [MatchedOccurrence(each.utterance.side, said) for each in results for said in each.occurrences]
    by_side: dict[RecordingSide, list[MatchedOccurrence]] = {each.utterance.side: [] for each in results}
    for target in targets:
        by_side[target.side].append(target)
    indexes = {side: OccurrenceIndex([target.said for target in own]) for side, own in by_side.items()}
    detections = ((each.utterance.side, detection) for each in results for detection in each.detections)
    outcomes, repeats = [], 0
    for side, detection in sorted(detections, key=lambda each: -each[1].confidence):
        near = [by_side[side][n] for n in indexes[side].near(detection.keyword, detection.end_s)]
        free = next((each for each in near if each.said.counts and each.found is None), None)
        if free:
            free.found = detection
        if free or not near:
            outcomes.append(Outcome(side, detection, free))
        else:
            repeats += any(each.found for each in near)
    return Matches([target for target in targets if target.said.counts], outcomes, repeats)
