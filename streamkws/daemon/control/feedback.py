"""Finds the adaptation example behind a recent event, so that feedback can name the event."""

from collections import deque
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from streamkws.daemon.events.event import Event
from streamkws.errors import InputError

if TYPE_CHECKING:
    import weakref

    from streamkws.spotter import Profile

MOST_ENTRIES = 10_000


class FeedbackEntry(NamedTuple):
    """Where one detection lay in its stream, and which example in which profile holds it."""

    seq: int
    source: str | None
    stream: str | None
    keyword: str
    start: float
    end: float
    example: int | None
    profile: "weakref.ref[Profile] | None"  # weak, so that a stream's features end with it

    def overlaps(self, other: "FeedbackEntry") -> bool:
        same = (self.stream, self.keyword) == (other.stream, other.keyword) and self.profile is other.profile
        return same and self.start < other.end and other.start < self.end


class FeedbackIndex:
    """Maps the numbers of recent events to their examples. Only the main thread may use it."""

    def __init__(self) -> None:
        self._entries: deque[FeedbackEntry] = deque(maxlen=MOST_ENTRIES)
        self._last_seq = 0

    def note(self, seq: int, event: Event) -> None:
        self._last_seq = seq
        if found := event.detection:
            where = event.source, event.stream, found.keyword, found.start, found.end
            self._entries.append(FeedbackEntry(seq, *where, found.example, event.profile))

    def find(self, seq: int, in_use: Collection["Profile"]) -> tuple["Profile", FeedbackEntry]:
        """Returns the profile that heard this event, and the entry of the example that it kept."""
        entry = self._entry(seq)
        if entry.profile is None:
            raise InputError(f'the source "{entry.source}" was not adapting; give it "adapt" or a "profile"')
        if (profile := entry.profile()) is None or profile not in in_use:
            raise InputError(
                f"the stream of event {seq} has ended, or a reload took its profile; "
                'what a stream teaches outlasts it only if the source names a "profile"'
            )
        # A keyword can be a near miss several times as it is said, and only the best of those is kept.
        kept = {each.number for each in profile.memory.examples}
        for each in (entry, *filter(entry.overlaps, self._entries)):
            if each.example in kept:
                return profile, each
        raise InputError(
            f"the profile does not remember event {seq}: it is too old, "
            "came while the profile was frozen, or went with a roll-back or a reset"
        )

    def _entry(self, seq: int) -> FeedbackEntry:
        if entry := next((each for each in self._entries if each.seq == seq), None):
            return entry
        if seq > self._last_seq:
            raise InputError(f"there is no event {seq}; the latest is {self._last_seq}")
        if len(self._entries) == MOST_ENTRIES and seq < self._entries[0].seq:
            raise InputError(f"event {seq} is too old")
        raise InputError(f"event {seq} is not a detection, a near miss or a rejection")
