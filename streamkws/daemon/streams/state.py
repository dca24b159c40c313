"""Holds what the threads share about one source: its settings in force, its faults and its counts."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from streamkws.arrays import Floats
from streamkws.daemon.config import SourceConfig
from streamkws.daemon.events.event import Emit, Event
from streamkws.daemon.sources.source import Sender
from streamkws.daemon.streams.faults import Fault, SilenceWatch

if TYPE_CHECKING:
    from streamkws.spotter import Profile, Spotter

log = logging.getLogger(__name__)


class StreamSetup(NamedTuple):
    """What a source's streams are decoded with. It is replaced whole, as a profile suits only one model."""

    spotter: "Spotter"
    adapt: "Profile | bool"  # the named profile, or whether each stream has one of its own


class SourceState:
    """The part of a `SourceSink` that its streams use. Any thread may use it, and it outlives reloads."""

    def __init__(
        self, config: SourceConfig, setup: StreamSetup, emit: Emit, new_profile: Callable[[], "Profile"]
    ) -> None:
        self.name, self.emit, self.new_profile = config.name, emit, new_profile
        self.config, self.setup = config, setup  # a reload replaces these two
        self.muted_until_s = 0.0
        self.is_full = False
        self.cause: str | None = None  # why it is lost
        self.last_rejected: dict[str, Sender | None] = {}  # by cause
        self._has_heard = False
        self._faults: dict[Fault, str | None] = dict.fromkeys(Fault)
        self._silence: SilenceWatch | None = None
        self._lock = threading.Lock()
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def phrases(self) -> Sequence[str]:
        return [keyword.phrase for keyword in self.setup.spotter.keywords]

    def lost(self, cause: str) -> None:
        self._note(Fault.OWN, cause)

    def back(self) -> None:
        self._has_heard = True
        self._note(Fault.OWN, None)

    def full(self, is_full: bool) -> None:
        self.is_full = is_full

    def restart(self, silence: SilenceWatch | None) -> None:
        """Begins a new capture. What the earlier one reported holds until this one says otherwise."""
        self._silence, self.is_full = silence, False
        self._note(Fault.SILENCE, None)

    def hangs(self, is_hung: bool) -> None:
        self._note(
            Fault.HANG,
            "its capture hangs, as on a device or a file that does not answer" if is_hung else None,
        )

    def observe(self, samples: Floats, sample_rate: int) -> None:
        if silence := self._silence:
            self._note(Fault.SILENCE, silence.cause_after(samples, sample_rate))

    @property
    def state(self) -> str:
        return "lost" if self.cause else "listening" if self._has_heard else "starting"

    @property
    def is_hung(self) -> bool:
        return self._faults[Fault.HANG] is not None

    def rejected(self, cause: str, sender: Sender | None = None) -> None:
        self.last_rejected[cause] = sender
        self.count("rejected", cause)

    def count(self, what: str, label: str = "") -> None:
        with self._lock:
            self._counts[what][label] += 1

    def counts(self, what: str) -> Counter[str]:
        with self._lock:
            return self._counts[what].copy()

    def muted_s(self) -> float:
        """Returns how much longer it is muted."""
        return max(0.0, self.muted_until_s - time.monotonic())

    def _note(self, fault: Fault, cause: str | None) -> None:
        """Sets or clears a fault, and tells of the change. The source is lost while it has any."""
        with self._lock:
            self._faults[fault] = cause
            before, self.cause = self.cause, (now := next(filter(None, self._faults.values()), None))
            if now and not before:
                self.emit(Event("source_lost", self.name, body={"cause": now}))
            elif before and not now:
                self.emit(Event("source_back", self.name))
        if now and now != before:
            log.warning("%s: %s", self.name, now)
        elif before and not now:
            log.info("%s: hears again", self.name)
