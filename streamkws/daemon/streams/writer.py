"""Writes a live stream's samples into a ring buffer, on the source's side."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping

from streamkws.arrays import Floats
from streamkws.audio.ring import RingBuffer
from streamkws.client.schema import DTMF
from streamkws.daemon.events.event import Event
from streamkws.daemon.sources.source import Ending
from streamkws.daemon.streams.state import SourceState

BACKLOG_S = 5.0  # a keyword reported later than this is of little use, so older audio gives way
HURRY_S = 0.3  # a backlog like this is decoded without waiting for the tick
LONE_HURRY_S = 0.06  # for a thread's only stream. Each turn begins with cold caches, so less costs more
MAX_DIGITS, DIGITS_WINDOW_S = 100, 5.0


class StreamWriter:
    """The `LiveStream` that a source writes to. A `StreamReader` empties its `ring`.

    Only the source's thread may call `write`, `pause` and `dtmf`, which never wait. Any thread may call the
    rest. The decoding thread sets `hurry`, `is_alone` and `n_decoding`, and nothing else.
    """

    def __init__(
        self,
        source: SourceState,
        sample_rate: int,
        identity: str,
        details: Mapping[str, str],
        on_close: Callable[[], None],
    ) -> None:
        self.source, self.sample_rate, self.identity, self.details = source, sample_rate, identity, details
        self.ring = RingBuffer(round(BACKLOG_S * sample_rate))
        self.n_written = self.n_lost = self.n_muted = 0
        self.ending: Ending | None = None
        self.hurry: Callable[[StreamWriter], None] = lambda _writer: None  # wakes the decoding thread
        self.is_alone: Callable[[], bool] = lambda: False  # whether that thread has no other stream
        self.n_decoding = 0  # samples that have left the ring, and are not decoded yet
        self._on_close, self._closing = on_close, threading.Lock()
        self._digits_s: deque[float] = deque()

    def write(self, samples: Floats, lost_before: int = 0) -> None:
        if lost_before:
            self.n_lost += lost_before
            self.pause(lost_before)
        if time.monotonic() < self.source.muted_until_s:
            self.n_muted += len(samples)
            self.pause(len(samples))
            return
        self.source.observe(samples, self.sample_rate)
        self.n_written += len(samples)
        self.ring.write(samples)
        if self.is_behind():
            self.hurry(self)

    def pause(self, samples: int = 0) -> None:
        self.n_written += samples
        self.ring.skip(samples)
        if self.is_alone():
            self.hurry(self)

    def dtmf(self, digit: str) -> None:
        if not self.source.config.dtmf:
            return
        now_s = time.monotonic()
        while self._digits_s and self._digits_s[0] < now_s - DIGITS_WINDOW_S:
            self._digits_s.popleft()
        if len(self._digits_s) >= MAX_DIGITS:
            self.source.rejected("too many DTMF digits")
        elif now_s >= self.source.muted_until_s and self.ending is None:
            self._digits_s.append(now_s)
            self.emit(DTMF, digit=digit, at=self.duration_s)

    def close(self, reason: Ending) -> None:
        if self._closing.acquire(blocking=False):  # a stop may close it at the same time as its source
            self._on_close()
            self.ending = reason
            self.hurry(self)

    def backlog(self) -> int:
        return self.ring.unread + self.n_decoding

    def is_behind(self) -> bool:
        """Tells whether so much audio waits that it should be decoded before the next tick."""
        return self.ring.unread >= round((LONE_HURRY_S if self.is_alone() else HURRY_S) * self.sample_rate)

    @property
    def duration_s(self) -> float:
        return self.seconds(self.n_written)

    def seconds(self, n_samples: int) -> float:
        return round(n_samples / self.sample_rate, 4)

    def emit(self, kind: str, **body: object) -> None:
        self.source.emit(Event(kind, self.source.name, self.identity, body))
