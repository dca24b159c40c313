"""Every layout of a corpus is read into these records."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Label(NamedTuple):
    """A phrase and the time at which it is said, in seconds from the start of its file."""

    phrase: str
    start_s: float
    end_s: float
    counts: bool = True  # if not, a detection here is neither a hit nor a false alarm


class RecordingSide(NamedTuple):
    """A whole recording, or one channel of it, such as one side of a call."""

    audio: Path
    channel: int | None

    def __str__(self) -> str:
        return f"{self.audio}, channel {self.channel}" if self.channel else str(self.audio)


@dataclass(frozen=True, slots=True)
class Utterance:
    """A recording, or a segment of one. Background audio has neither `text` nor `labels`."""

    audio: Path
    origin: str = field(compare=False)  # such as "calls.csv:7", for messages
    text: str | None = None
    labels: tuple[Label, ...] | None = None
    start_s: float = 0.0
    end_s: float | None = None  # None is the end of the file
    speaker: str = ""
    role: str = ""  # the manifest's column of that name, in lower case
    channel: int | None = None  # from 1; None is all of them
    duration_s: float = field(default=0.0, compare=False)  # by the file's header; 0 if that does not say

    @property
    def side(self) -> RecordingSide:
        return RecordingSide(self.audio, self.channel)


def by_file(utterances: Iterable[Utterance]) -> dict[RecordingSide, list[Utterance]]:
    """Groups utterances by file, in the order of first mention, with each file's sorted by their starts.

    A channel that is named counts as a file of its own.
    """
    files: dict[RecordingSide, list[Utterance]] = {}
    for utterance in utterances:
        files.setdefault(utterance.side, []).append(utterance)
    return {side: sorted(segments, key=lambda each: each.start_s) for side, segments in files.items()}
