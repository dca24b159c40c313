"""One live stream, between the source that writes it and the thread that decodes it."""

import logging
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from streamkws.arrays import Floats
from streamkws.audio.ring import RingBuffer
from streamkws.client.schema import DTMF
from streamkws.daemon.events.clips import RecentAudio
from streamkws.daemon.events.event import Event
from streamkws.detection import Detection

if TYPE_CHECKING:
    from streamkws.daemon.streams.sink import SourceSink, StreamSetup
    from streamkws.spotter import Profile

log = logging.getLogger(__name__)

BACKLOG_S = 5.0  # a keyword reported later than this is of little use, so older audio gives way
HURRY_S = 0.3  # a backlog like this is decoded without waiting for the tick
LONE_HURRY_S = 0.06  # for a thread's only stream. Each turn begins with cold caches, so less costs more
LONGEST_BLOCK_S = 1.0  # in one turn, so that a stream that is fed fast cannot hold up the others
LEVEL_WINDOW_S = 1.0
MAX_DIGITS, DIGITS_WINDOW_S = 100, 5.0

Reply = Callable[[Detection | None], None]


class LiveLine:
    """The `LiveStream` that sources write to. From `prepare` on, the methods are the decoding thread's."""

    def __init__(
        self,
        sink: "SourceSink",
        sample_rate: int,
        identity: str,
        details: Mapping[str, str],
        reply: Reply | None,
    ) -> None:
        self.sample_rate, self.identity, self.details = sample_rate, identity, details
        self._sink, self._reply = sink, reply
        self._setup = setup = sink.setup
        self.stream = setup.spotter.stream(sample_rate, adapt=self._profile_for(setup))
        self.profile = self.stream.profile  # the one under which its unreported detections were heard
        self._ring = RingBuffer(round(BACKLOG_S * sample_rate))
        # The thread that takes it sets these two.
        self.hurry: Callable[[LiveLine], None] = lambda _line: None
        self.is_alone: Callable[[], bool] = lambda: False
        self.ending: str | None = None
        self._closing = threading.Lock()
        self.tap: deque[Floats] | None = None  # gets what is decoded, while someone checks the audio
        self.power = 0.0  # the mean square of the latest audio
        self._recent = RecentAudio(sample_rate)
        self._digits_s: deque[float] = deque()
        self._written = self._read = self._in_hand = 0
        self._decoded = self._lost = self._muted = self._detections = 0

    def write(self, samples: Floats, lost_before: int = 0) -> None:
        if lost_before:
            self._lost += lost_before
            self.pause(lost_before)
        if time.monotonic() < self._sink.muted_until_s:
            self._muted += len(samples)
            self.pause(len(samples))
            return
        self._sink.observe(samples, self.sample_rate)
        self._written += len(samples)
        self._ring.write(samples)
        if self.is_behind():
            self.hurry(self)

    def pause(self, samples: int = 0) -> None:
        self._written += samples
        self._ring.skip(samples)
        if self.is_alone():
            self.hurry(self)

    def dtmf(self, digit: str) -> None:
        if not self._sink.publishes_dtmf:
            return
        now_s = time.monotonic()
        while self._digits_s and self._digits_s[0] < now_s - DIGITS_WINDOW_S:
            self._digits_s.popleft()
        if len(self._digits_s) >= MAX_DIGITS:
            self._sink.rejected("too many DTMF digits")
        elif now_s >= self._sink.muted_until_s and self.ending is None:
            self._digits_s.append(now_s)
            self._emit(DTMF, digit=digit, at=self._seconds(self._written))

    def backlog(self) -> int:
        return self._ring.unread + self._in_hand

    def close(self, reason: str) -> None:
        if self._closing.acquire(blocking=False):  # a stop may close it at the same time as its source
            self._sink.release()
            self.ending = reason
            self.hurry(self)

    def amounts(self) -> dict[str, float]:
        """Seconds of audio, by what became of them."""
        counts = {"decoded": self._decoded, "lost": self._lost, "dropped": self._ring.dropped}
        return {fate: self._seconds(n) for fate, n in {**counts, "muted": self._muted}.items()}

    @property
    def duration_s(self) -> float:
        return self._seconds(self._written)

    @property
    def removes_echoes(self) -> bool:
        stream = getattr(self, "stream", None)  # the decoding thread may have ended it
        return bool(stream and stream.removes_echoes)

    def announce(self) -> None:
        self._emit("stream_start", sample_rate=self.sample_rate, details=self.details)

    def prepare(self) -> Floats:
        """Takes the next block to feed, having settled whatever comes before it."""
        if self._setup is not (setup := self._sink.setup):
            self._change_to(setup)
        gap, block = self._ring.read(round(LONGEST_BLOCK_S * self.sample_rate))
        self._in_hand = len(block)
        if gap is not None:
            self.report(self.stream.skip(gap))
            self._read += gap
            self._recent.clear()
        if len(block):
            self._observe(block)
        return block

    def conclude(self, detections: list[Detection]) -> None:
        self.report(detections)
        self._decoded += self._in_hand
        self._in_hand = 0

    def is_drained(self) -> bool:
        return self._ring.is_empty()

    def is_behind(self) -> bool:
        return self._ring.unread >= round((LONE_HURRY_S if self.is_alone() else HURRY_S) * self.sample_rate)

    def report(self, detections: list[Detection]) -> None:
        sink, profile = self._sink, weakref.ref(self.profile) if self.profile else None
        for found in detections:
            if not found.accepted:
                kind = "rejection" if found.n_best else "near_miss"
                sink.emit(Event(kind, sink.name, self.identity, detection=found, profile=profile))
                continue
            self._detections += 1
            sink.count("detections", found.keyword)
            clip = self._recent.around(found) if sink.keeps_clips else None
            sink.emit(
                Event("detection", sink.name, self.identity, detection=found, clip=clip, profile=profile)
            )
            self._answer(found)

    def end(self) -> None:
        amounts = self.amounts()
        amounts["dropped"] += self._seconds(self._ring.unread)  # only when a stop could wait no longer
        self.profile = None
        del self.stream  # a source may hold its line for long, and the speaker's features must not stay
        self._sink.retire(self, amounts)
        self._emit(
            "stream_end", reason=self.ending, duration=self.duration_s, detections=self._detections, **amounts
        )
        self._answer(None)
        self._reply = None

    def _profile_for(self, setup: "StreamSetup") -> "Profile | bool":
        return self._sink.new_profile() if setup.adapt is True else setup.adapt

    def _change_to(self, setup: "StreamSetup") -> None:
        earlier, self._setup = self._setup, setup
        if setup.adapt is not earlier.adapt:
            self.report(self.stream.adapt(False))  # first, or the old profile would serve the new spotter
        if setup.spotter is not earlier.spotter:
            self.report(setup.spotter.adopt(self.stream))
        if setup.adapt is not earlier.adapt:
            self.report(self.stream.adapt(self._profile_for(setup)))
        self.profile = self.stream.profile

    def _observe(self, block: Floats) -> None:
        weight = min(1.0, len(block) / self.sample_rate / LEVEL_WINDOW_S)
        power = float(np.vdot(block, block)) / len(block)
        if power < 1e6:  # not NaN or infinity, which would stay for good
            self.power += weight * (power - self.power)
        if (tap := self.tap) is not None:
            tap.append(block)
        if self._sink.keeps_clips:
            self._recent.add(self._read, block)
        else:
            self._recent.clear()
        self._read += len(block)

    def _answer(self, detection: Detection | None) -> None:
        if self._reply:
            try:
                self._reply(detection)
            except Exception as error:  # one client's trouble must not reach the thread's other streams
                log.warning("%s: cannot answer a client: %r", self._sink.name, error)
                self._reply = None

    def _emit(self, kind: str, **body: object) -> None:
        self._sink.emit(Event(kind, self._sink.name, self.identity, body))

    def _seconds(self, n_samples: int) -> float:
        return round(n_samples / self.sample_rate, 4)
