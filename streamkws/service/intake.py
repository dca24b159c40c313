"""One source's way into the daemon, and its state."""

import itertools
import logging
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from streamkws.errors import InputError
from streamkws.service.admission import REFUSALS, Admission
from streamkws.service.config import MAX_STREAMS
from streamkws.service.events import Emit, Event
from streamkws.service.line import LiveLine, Reply
from streamkws.sources.source import Refused, Sender

if TYPE_CHECKING:
    from streamkws.spotter import Profile, Spotter

log = logging.getLogger(__name__)

MAX_DETAILS, MAX_TEXT = 32, 256  # senders choose these, and events carry them


class Hearing(NamedTuple):
    """How a source's streams are heard. It is replaced whole, since a profile suits only one model."""

    spotter: "Spotter"
    adapt: "Profile | bool"  # the named profile, or whether each stream has one of its own


class SourceIntake:
    """The `Intake` of one source. It outlives reloads, so its counts and its mute do too."""

    def __init__(
        self,
        name: str,
        hearing: Hearing,
        admission: Admission,
        emit: Emit,
        new_profile: Callable[[], "Profile"],
    ) -> None:
        self.name, self.hearing, self.emit, self.new_profile = name, hearing, emit, new_profile
        self.max_streams = MAX_STREAMS
        self.keeps_clips = self.publishes_dtmf = False
        self.muted_until_s = 0.0
        self.state = "starting"
        self.cause: str | None = None  # why it is lost
        self.last_rejected: dict[str, Sender | None] = {}  # by cause
        self._admission = admission
        self._lock = threading.Lock()
        self._lines: dict[LiveLine, None] = {}
        self._ended_s: defaultdict[str, float] = defaultdict(float)
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def open(
        self,
        sample_rate: int,
        *,
        identity: str | None = None,
        details: Mapping[str, str] | None = None,
        reply: Reply | None = None,
    ) -> LiveLine:
        pairs = itertools.islice((details or {}).items(), MAX_DETAILS)
        bounded = {name[:MAX_TEXT]: text[:MAX_TEXT] for name, text in pairs}
        try:
            line = LiveLine(self, sample_rate, (identity or str(uuid.uuid4()))[:MAX_TEXT], bounded, reply)
        except InputError as error:
            self.rejected("unsupported sample rate")
            raise Refused(str(error)) from error
        if cause := self._admission.admit(self, line):
            self.count("refused", cause)
            raise Refused(REFUSALS[cause])
        return line

    def phrases(self) -> Sequence[str]:
        return [keyword.phrase for keyword in self.hearing.spotter.keywords]

    def lost(self, cause: str) -> None:
        with self._lock:
            was, before, self.state, self.cause = self.state, self.cause, "lost", cause
            if was != "lost":
                self.emit(Event("source_lost", self.name, body={"cause": cause}))
        if cause != before:
            log.warning("%s: %s", self.name, cause)

    def back(self) -> None:
        with self._lock:
            was, self.state, self.cause = self.state, "listening", None
            if was == "lost":
                self.emit(Event("source_back", self.name))
        if was == "lost":
            log.info("%s: hears again", self.name)

    def rejected(self, cause: str, sender: Sender | None = None) -> None:
        self.last_rejected[cause] = sender
        self.count("rejected", cause)

    def count(self, what: str, label: str = "") -> None:
        with self._lock:
            self._counts[what][label] += 1

    def counts(self, what: str) -> Counter[str]:
        with self._lock:
            return self._counts[what].copy()

    @property
    def lines(self) -> list[LiveLine]:
        with self._lock:
            return list(self._lines)

    @property
    def n_open(self) -> int:
        return self._admission.n_open(self)

    def muted_s(self) -> float:
        """How much longer it is muted."""
        return max(0.0, self.muted_until_s - time.monotonic())

    def amounts(self) -> dict[str, float]:
        """Seconds of audio over all its streams so far, by what became of them."""
        with self._lock:
            totals = {fate: self._ended_s[fate] for fate in ("decoded", "lost", "dropped", "muted")}
            for line in self._lines:
                for fate, seconds in line.amounts().items():
                    totals[fate] += seconds
        return {fate: round(seconds, 4) for fate, seconds in totals.items()}

    def enlist(self, line: LiveLine) -> None:
        with self._lock:
            self._lines[line] = None
        self.count("streams")
        line.announce()

    def release(self) -> None:
        self._admission.release(self)

    def retire(self, line: LiveLine, amounts: Mapping[str, float]) -> None:
        with self._lock:
            del self._lines[line]
            for fate, seconds in amounts.items():
                self._ended_s[fate] += seconds
