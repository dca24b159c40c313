"""Takes in one source's streams as far as there is room, and reports what was refused or lost."""

import enum
import itertools
import logging
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from streamkws.arrays import Floats
from streamkws.daemon.config import MAX_STREAMS
from streamkws.daemon.events.event import Emit, Event
from streamkws.daemon.sources.listening import show
from streamkws.daemon.sources.rejections import REMEDIES, REPORT_INTERVAL_S
from streamkws.daemon.sources.source import Refused, Sender
from streamkws.daemon.streams.decoding import DecodePool
from streamkws.daemon.streams.faults import SilenceWatch
from streamkws.daemon.streams.reader import LiveLine, Reply
from streamkws.errors import InputError

if TYPE_CHECKING:
    from streamkws.spotter import Profile, Spotter

log = logging.getLogger(__name__)

# The causes of a refusal, as events and metrics name them, and what the log says of each.
REFUSALS = {
    "source_limit": 'the source is at its "max_streams"',
    "daemon_limit": 'the daemon is at its "max_streams"',
    "capacity": "there is no CPU time for more; add cores or another daemon",
}

MAX_DETAILS, MAX_TEXT = 32, 256  # senders choose these, and events carry them


class Admission:
    """Counts a stream from `admit` to `release`, which is when its sender leaves, not when it is decoded."""

    def __init__(self, pool: DecodePool) -> None:
        self._pool = pool
        self._lock = threading.Lock()
        self._open: dict[SourceSink, int] = {}

    def n_open(self, sink: "SourceSink") -> int:
        return self._open.get(sink, 0)

    def admit(self, sink: "SourceSink", line: LiveLine) -> str | None:
        """Announces the line and has it decoded, or returns the cause of its refusal."""
        pool = self._pool
        with self._lock:
            if self.n_open(sink) >= sink.max_streams:
                return "source_limit"
            if sum(self._open.values()) >= pool.limits.max_streams:
                return "daemon_limit"
            # A source's only stream always has room, or a busy exchange would keep a microphone shut.
            if sink.lines and pool.n_lines >= pool.room():
                return "capacity"
            self._open[sink] = self.n_open(sink) + 1
            sink.enlist(line)
            pool.take(line)
        return None

    def release(self, sink: "SourceSink") -> None:
        with self._lock:
            self._open[sink] -= 1
            if not self._open[sink]:
                del self._open[sink]


class StreamSetup(NamedTuple):
    """How a source's streams are heard. It is replaced whole, since a profile suits only one model."""

    spotter: "Spotter"
    adapt: "Profile | bool"  # the named profile, or whether each stream has one of its own


class Fault(enum.Enum):
    """Why a source may be unable to hear. Of several, the first is given as the cause."""

    HANG = enum.auto()
    OWN = enum.auto()  # the source has said so itself
    SILENCE = enum.auto()


class SourceSink:
    """The `Sink` of one source. It outlives reloads, so its counts do too."""

    def __init__(
        self,
        name: str,
        setup: StreamSetup,
        admission: Admission,
        emit: Emit,
        new_profile: Callable[[], "Profile"],
    ) -> None:
        self.name, self.setup, self.emit, self.new_profile = name, setup, emit, new_profile
        self.max_streams = MAX_STREAMS
        self.keeps_clips = self.publishes_dtmf = False
        self.muted_until_s = 0.0
        self.is_full = False
        self.cause: str | None = None  # why it is lost
        self.last_rejected: dict[str, Sender | None] = {}  # by cause
        self._has_heard = False
        self._faults: dict[Fault, str | None] = dict.fromkeys(Fault)
        self._silence: SilenceWatch | None = None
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
        return [keyword.phrase for keyword in self.setup.spotter.keywords]

    def lost(self, cause: str) -> None:
        self._note(Fault.OWN, cause)

    def back(self) -> None:
        self._has_heard = True
        self._note(Fault.OWN, None)

    def full(self, is_full: bool) -> None:
        self.is_full = is_full

    def restart(self, silence: SilenceWatch | None) -> None:
        """A new capture takes over. What the earlier one said holds until this one says otherwise."""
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

    def _note(self, fault: Fault, cause: str | None) -> None:
        """The source is lost while it has any fault."""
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


class ProblemReporter:
    """Watches one source's counts."""

    def __init__(self, sink: SourceSink) -> None:
        self._sink = sink
        self._reported: dict[tuple[str, str], tuple[float, float]] = {}  # the total, and when

    def report(self, at_once: bool = False) -> None:
        name, emit = self._sink.name, self._sink.emit
        for what, cause, amount in self._news(at_once):
            if what == "refused":
                log.warning("%s: refused %d new stream(s): %s", name, amount, REFUSALS[cause])
                emit(Event("overload", name, body={"cause": cause, "refused": int(amount), "dropped": 0.0}))
            elif what == "dropped":
                log.warning("%s: dropped %.2f s of audio, because decoding fell behind", name, amount)
                emit(Event("overload", name, body={"cause": cause, "refused": 0, "dropped": amount}))
            elif what == "lost":
                log.warning("%s: %.2f s of audio never arrived from the device or the network", name, amount)
            else:
                sender = self._sink.last_rejected[cause]
                whom = f", the last from {show(sender)}" if sender else ""
                remedy = f"; {REMEDIES[cause]}" if cause in REMEDIES else ""
                log.warning("%s: rejected %d time(s)%s: %s%s", name, amount, whom, cause, remedy)

    def _news(self, at_once: bool) -> Iterator[tuple[str, str, float]]:
        amounts, now_s = self._sink.amounts(), time.monotonic()
        totals = {("dropped", "backlog"): amounts["dropped"], ("lost", ""): amounts["lost"]}
        for what in ("refused", "rejected"):
            totals |= {(what, cause): n for cause, n in self._sink.counts(what).items()}
        for key, total in totals.items():
            before, reported_s = self._reported.get(key, (0, now_s - REPORT_INTERVAL_S))
            if total > before and (at_once or reported_s <= now_s - REPORT_INTERVAL_S):
                self._reported[key] = total, now_s
                yield *key, round(total - before, 4)
