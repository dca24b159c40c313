"""Reads a live stream's samples on the decoding thread's side, and emits its events."""

import logging
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from streamkws.arrays import Floats
from streamkws.daemon.events.clips import RecentAudio
from streamkws.daemon.events.event import Event
from streamkws.daemon.sources.source import Reply
from streamkws.daemon.streams.state import StreamSetup
from streamkws.daemon.streams.writer import StreamWriter
from streamkws.detection import Detection

if TYPE_CHECKING:
    from streamkws.spotter import Profile

log = logging.getLogger(__name__)

LONGEST_BLOCK_S = 1.0  # in one turn, so that a stream that is fed fast cannot hold up the others
LEVEL_WINDOW_S = 1.0


class StreamReader:
    """Holds the spotter's `Stream` for one `StreamWriter`, and turns what that finds into events.

    One decoding thread owns it. In each turn that calls `prepare`, feeds the block to `stream`, and calls
    `conclude`. Other threads may only set `tap`, and read `amounts`, `power`, `profile` and `removes_echoes`.
    """

    def __init__(
        self,
        writer: StreamWriter,
        reply: Reply | None,
        on_end: Callable[["StreamReader", Mapping[str, float]], None],
    ) -> None:
        self.writer, self._source, self._reply, self._on_end = writer, writer.source, reply, on_end
        self._setup = setup = writer.source.setup
        self.stream = setup.spotter.stream(writer.sample_rate, adapt=self._profile_for(setup))
        self.profile = self.stream.profile  # the one under which its unreported detections were heard
        self.tap: deque[Floats] | None = None  # gets what is decoded, while someone checks the audio
        self.power = 0.0  # the mean square of the latest audio
        self._recent = RecentAudio(writer.sample_rate)
        self._n_read = self._n_decoded = self._n_detections = 0

    def amounts(self) -> dict[str, float]:
        """Returns the seconds of audio so far, by what became of them."""
        writer = self.writer
        counts = {"decoded": self._n_decoded, "lost": writer.n_lost, "dropped": writer.ring.dropped}
        return {fate: writer.seconds(n) for fate, n in {**counts, "muted": writer.n_muted}.items()}

    @property
    def removes_echoes(self) -> bool:
        stream = getattr(self, "stream", None)  # the decoding thread may have ended it
        return bool(stream and stream.removes_echoes)

    def prepare(self) -> Floats:
        """Takes the next block to feed, having settled whatever comes before it."""
        if self._setup is not (setup := self._source.setup):
            self._change_to(setup)
        gap, block = self.writer.ring.read(round(LONGEST_BLOCK_S * self.writer.sample_rate))
        self.writer.n_decoding = len(block)
        if gap is not None:
            self.report(self.stream.skip(gap))
            self._n_read += gap
            self._recent.clear()
        if len(block):
            self._observe(block)
        return block

    def conclude(self, detections: list[Detection]) -> None:
        """Reports what the block gave, and counts it as decoded."""
        self.report(detections)
        self._n_decoded += self.writer.n_decoding
        self.writer.n_decoding = 0

    def report(self, detections: list[Detection]) -> None:
        source, profile = self._source, weakref.ref(self.profile) if self.profile else None
        for found in detections:
            kind = "detection" if found.accepted else "rejection" if found.n_best else "near_miss"
            if found.accepted:
                self._n_detections += 1
                source.count("detections", found.keyword)
            clip = self._recent.around(found) if found.accepted and source.config.clips else None
            source.emit(Event(kind, source.name, self.writer.identity, {}, found, clip, profile))
            if found.accepted:
                self._answer(found)

    def end(self) -> None:
        writer, amounts = self.writer, self.amounts()
        amounts["dropped"] += writer.seconds(writer.ring.unread)  # only when a stop could wait no longer
        self.profile = None
        del self.stream  # another thread may still hold the reader, and the speaker's features must not stay
        self._on_end(self, amounts)
        totals = {"duration": writer.duration_s, "detections": self._n_detections, **amounts}
        writer.emit("stream_end", reason=writer.ending, **totals)
        self._answer(None)
        self._reply = None

    def _profile_for(self, setup: StreamSetup) -> "Profile | bool":
        return self._source.new_profile() if setup.adapt is True else setup.adapt

    def _change_to(self, setup: StreamSetup) -> None:
        earlier, self._setup = self._setup, setup
        if setup.adapt is not earlier.adapt:
            self.report(self.stream.adapt(False))  # first, or the old profile would serve the new spotter
        if setup.spotter is not earlier.spotter:
            self.report(setup.spotter.adopt(self.stream))
        if setup.adapt is not earlier.adapt:
            self.report(self.stream.adapt(self._profile_for(setup)))
        self.profile = self.stream.profile

    def _observe(self, block: Floats) -> None:
        weight = min(1.0, len(block) / self.writer.sample_rate / LEVEL_WINDOW_S)
        power = float(np.vdot(block, block)) / len(block)
        if power < 1e6:  # not NaN or infinity, which would stay for good
            self.power += weight * (power - self.power)
        if (tap := self.tap) is not None:
            tap.append(block)
        if self._source.config.clips:
            self._recent.add(self._n_read, block)
        else:
            self._recent.clear()
        self._n_read += len(block)

    def _answer(self, detection: Detection | None) -> None:
        if self._reply:
            try:
                self._reply(detection)
            except Exception as error:  # one client's trouble must not reach the thread's other streams
                log.warning("%s: cannot answer a client: %r", self._source.name, error)
                self._reply = None
