"""What every layout is read into."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Label(NamedTuple):
    """Where a phrase is said, in seconds from the start of its file."""

    phrase: str
    start_s: float
    end_s: float
    counts: bool = True  # if not, a detection here is neither a hit nor a false alarm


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
    duration_s: float = field(default=0.0, compare=False)  # by the file's header; 0 if that does not say


def by_file(utterances: Iterable[Utterance]) -> dict[Path, list[Utterance]]:
    """Files come in the order of their first mention, and a file's segments in the order of their starts."""
    files: dict[Path, list[Utterance]] = {}
    for utterance in utterances:
        files.setdefault(utterance.audio, []).append(utterance)
    return {path: sorted(segments, key=lambda each: each.start_s) for path, segments in files.items()}
