"""Takes in one source's streams as far as there is room, and reports what was refused or lost."""

import itertools
import logging
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from streamkws.daemon.config import SourceConfig
from streamkws.daemon.events.event import Emit, Event
from streamkws.daemon.sources.listening import show
from streamkws.daemon.sources.rejections import REMEDIES, REPORT_INTERVAL_S
from streamkws.daemon.sources.source import Refused, Reply
from streamkws.daemon.streams.decoding import DecodePool
from streamkws.daemon.streams.reader import StreamReader
from streamkws.daemon.streams.state import SourceState, StreamSetup
from streamkws.daemon.streams.writer import StreamWriter
from streamkws.errors import InputError

if TYPE_CHECKING:
    from streamkws.spotter import Profile

log = logging.getLogger(__name__)

# The causes of a refusal, as events and metrics name them, and what the log says of each.
REFUSALS = {
    "source_limit": 'the source is at its "max_streams"',
    "daemon_limit": 'the daemon is at its "max_streams"',
    "capacity": "there is no CPU time for more; add cores or another daemon",
}

MAX_DETAILS, MAX_TEXT = 32, 256  # senders choose these, and events carry them


class SourceSink(SourceState):
    """The `Sink` of one source, which admits its streams and keeps their totals. Any thread may use it."""

    def __init__(
        self,
        config: SourceConfig,
        setup: StreamSetup,
        emit: Emit,
        new_profile: Callable[[], "Profile"],
        pool: DecodePool,
    ) -> None:
        super().__init__(config, setup, emit, new_profile)
        self.n_open = 0  # a stream counts until its sender leaves, not until it is decoded
        self._pool = pool
        self._readers: dict[StreamReader, None] = {}
        self._ended_s = dict.fromkeys(("decoded", "lost", "dropped", "muted"), 0.0)

    def open(
        self,
        sample_rate: int,
        *,
        identity: str | None = None,
        details: Mapping[str, str] | None = None,
        reply: Reply | None = None,
    ) -> StreamWriter:
        pairs = itertools.islice((details or {}).items(), MAX_DETAILS)
        bounded = {name[:MAX_TEXT]: text[:MAX_TEXT] for name, text in pairs}
        identity = (identity or str(uuid.uuid4()))[:MAX_TEXT]
        writer = StreamWriter(self, sample_rate, identity, bounded, self._release)
        try:
            reader = StreamReader(writer, reply, self._retire)
        except InputError as error:
            self.rejected("unsupported sample rate")
            raise Refused(str(error)) from error
        if cause := self._admit(reader):
            self.count("refused", cause)
            raise Refused(REFUSALS[cause])
        return writer

    @property
    def readers(self) -> list[StreamReader]:
        """Lists the streams that are not yet decoded to their end, oldest first."""
        with self._lock:
            return list(self._readers)

    def amounts(self) -> dict[str, float]:
        """Returns the seconds of audio in all its streams so far, by what became of them."""
        with self._lock:
            parts = [self._ended_s, *(reader.amounts() for reader in self._readers)]
            return {fate: round(sum(part[fate] for part in parts), 4) for fate in self._ended_s}

    def _admit(self, reader: StreamReader) -> str | None:
        """Announces the stream and has it decoded, or returns the cause of its refusal."""
        pool, writer = self._pool, reader.writer
        with pool.admitting:
            if self.n_open >= self.config.max_streams:
                return "source_limit"
            if pool.n_open >= pool.limits.max_streams:
                return "daemon_limit"
            # A source's only stream always has room, or a busy exchange would keep a microphone shut.
            if self.readers and pool.n_streams >= pool.room():
                return "capacity"
            self.n_open += 1
            pool.n_open += 1
            with self._lock:
                self._readers[reader] = None
            self.count("streams")
            writer.emit("stream_start", sample_rate=writer.sample_rate, details=writer.details)
            pool.take(reader)
        return None

    def _release(self) -> None:
        with self._pool.admitting:
            self.n_open -= 1
            self._pool.n_open -= 1

    def _retire(self, reader: StreamReader, amounts: Mapping[str, float]) -> None:
        with self._lock:
            del self._readers[reader]
            for fate, seconds in amounts.items():
                self._ended_s[fate] += seconds


class ProblemReporter:
    """Reports a source's overload and bad input in batches, so a flood fills no log and no history."""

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
