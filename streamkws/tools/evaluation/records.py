"""What was said and what was found. Times are seconds from the start of the file."""

from typing import NamedTuple

from streamkws.corpora import Utterance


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
