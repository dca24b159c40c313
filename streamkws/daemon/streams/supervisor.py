"""Runs the threads that audio passes: one that captures for each source, and those that decode and adapt."""

import contextlib
import functools
import logging
import math
import threading
import time
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from streamkws.daemon.config import SourceConfig
from streamkws.daemon.events.event import Emit, Event
from streamkws.daemon.sources.source import Capture, Ending
from streamkws.daemon.streams.decoding import DecodePool
from streamkws.daemon.streams.faults import LOOK_S, SilenceWatch, WatchedStop
from streamkws.daemon.streams.sink import ProblemReporter, SourceSink
from streamkws.daemon.streams.state import StreamSetup
from streamkws.daemon.threads import MainLoop, Worker
from streamkws.errors import InputError
from streamkws.settings.spotting import SpotterSettings

if TYPE_CHECKING:
    from streamkws.spotter import Profile, Spotter

log = logging.getLogger(__name__)

CAPTURE_STOP_S = 0.4
FLUSH_S, LAST_TURN_S = 1.0, 0.2  # a stop takes at most these, which leaves time to publish and exit in 2 s
REPORT_CHECK_S = 0.5

Spotters = Mapping[SpotterSettings, "Spotter"]


@dataclass
class RunningSource:
    """A source in use, with its sink and the thread that captures for it."""

    sink: SourceSink
    problems: ProblemReporter
    stopping: WatchedStop = field(default_factory=WatchedStop)
    thread: threading.Thread | None = None

    @property
    def config(self) -> SourceConfig:
        return self.sink.config

    @property
    def needs_new_thread(self) -> bool:
        """Tells whether to start a thread. One that hangs is replaced unless it holds a port or pipe."""
        return not self.thread or (self.sink.is_hung and not self.config.source.port_or_pipe)


class Supervisor:
    """Starts, watches and stops the sources. It is for the main thread, where it also calls `emit`."""

    def __init__(self, n_threads: int, loop: MainLoop, emit: Emit) -> None:
        self.mailbox, self._emit = loop.mailbox, emit
        self.pool = DecodePool(n_threads, loop.mailbox)
        self._adaptation = Worker("adaptation", loop.mailbox)
        self.sources: dict[str, RunningSource] = {}
        self.before_capture: Callable[[Mapping[str, RunningSource]], None] = lambda _sources: None
        self._is_closed = False
        loop.every(REPORT_CHECK_S, self._report)
        loop.every(LOOK_S, self._watch)

    def apply(
        self,
        configs: Sequence[SourceConfig],
        spotters: Spotters,
        force: bool = False,
        profiles: Mapping[str, "Profile"] | None = None,
    ) -> None:
        """Makes these the sources, or raises InputError and keeps the old. Unchanged ones run on."""
        if self._is_closed:
            raise InputError("the daemon is stopping")
        wanted = [config.source for config in configs]
        leaving = {
            name: each
            for name, each in self.sources.items()
            if each.config.source not in wanted or each.needs_new_thread
        }
        if not force:
            _protect_calls(leaving.values(), configs)
        staying = self.sources.keys() - leaving.keys()
        captures = self._replace(leaving.values(), [each for each in configs if each.name not in staying])
        self.sources = {each.name: self._updated(each, spotters, profiles or {}) for each in configs}
        self.before_capture(self.sources)
        for name, capture in captures.items():
            self._start(self.sources[name], capture)

    def post(self, event: Event) -> None:
        """Has the main thread emit an event. Any thread may call it."""
        self.mailbox.post(functools.partial(self._emit, event))

    def adapt_later(self, update: Callable[[], None]) -> None:
        """Queues a profile's update for the adaptation thread, from any thread, and does not wait.

        The update is held weakly: a stream that has ended needs none, and its features must go with it.
        """
        waiting = weakref.WeakMethod(update)
        self._adaptation.submit(lambda: _attempt(waiting()))

    def turned_s(self) -> float:
        """Returns a time since which it has made progress. While every source hangs, it makes none."""
        return -math.inf if all(each.sink.is_hung for each in self.sources.values()) else self.pool.turned_s()

    def close(self) -> None:
        """Ends every stream, and emits what was pending."""
        self._is_closed = True
        deadline_s = time.monotonic() + FLUSH_S
        self._halt(self.sources.values())
        self.pool.stop(deadline_s, LAST_TURN_S)
        self._adaptation.close()
        self._report(at_once=True)
        self.mailbox.deliver()

    def _watch(self) -> None:
        for running in self.sources.values():
            sink = running.sink
            may_be_opening = sink.state != "listening" and not sink.is_hung
            sink.hangs(bool(running.thread) and running.stopping.is_hung(may_be_opening))

    def _report(self, at_once: bool = False) -> None:
        for running in self.sources.values():
            running.problems.report(at_once)

    def _replace(
        self, leaving: Collection[RunningSource], coming: Sequence[SourceConfig]
    ) -> dict[str, Capture]:
        """Prepares the coming sources and stops the leaving ones: first, only if one may need their port."""
        captures: dict[str, Capture] = {}
        with contextlib.ExitStack() as undo, contextlib.ExitStack() as undo_first:
            for config in coming:
                try:
                    capture = config.source.prepare()
                except InputError:
                    rivals = [each for each in leaving if each.thread and each.config.takes_calls]
                    if not rivals:
                        raise
                    self._halt(rivals)
                    undo.callback(self._revive, rivals)
                    capture = config.source.prepare()
                undo_first.callback(capture.close)
                captures[config.name] = capture
            undo_first.pop_all()
            undo.pop_all()
        self._halt(leaving)
        return captures

    def _updated(
        self, config: SourceConfig, spotters: Spotters, profiles: Mapping[str, "Profile"]
    ) -> RunningSource:
        setup = StreamSetup(
            spotters[config.settings], profiles[config.profile] if config.profile else config.adapt
        )
        setup.spotter.stream(adapt=setup.adapt)  # readies its kernels and its profile before any audio
        if (running := self.sources.get(config.name)) is None:
            sink = SourceSink(config, setup, self.post, self._new_profile, self.pool)
            running = RunningSource(sink, ProblemReporter(sink))
        running.sink.config, running.sink.setup = config, setup
        return running

    def _new_profile(self) -> "Profile":
        from streamkws.spotter import Profile  # slow to import

        return Profile(submit=self.adapt_later)

    def _start(self, running: RunningSource, capture: Capture) -> None:
        running.stopping = stopping = WatchedStop()
        running.sink.restart(SilenceWatch() if running.config.expects_sound else None)

        def run() -> None:
            stopping.thread = threading.current_thread()
            with contextlib.closing(capture):
                capture.run(running.sink, stopping)

        running.thread = self.mailbox.start_thread(f"capture {running.config.name}", run)

    def _revive(self, halted: Collection[RunningSource]) -> None:
        for running in halted:
            try:
                self._start(running, running.config.source.prepare())
            except InputError as error:
                running.sink.lost(f"stopped until the next reload: {error}")

    def _halt(self, sources: Collection[RunningSource]) -> None:
        for running in sources:
            running.stopping.set()
        deadline_s = time.monotonic() + CAPTURE_STOP_S
        for running in sources:
            if running.thread:
                running.thread.join(max(0.0, deadline_s - time.monotonic()))
                running.thread = None
            for reader in running.sink.readers:
                reader.writer.close(Ending.STOPPED)


def _attempt(update: Callable[[], None] | None) -> None:
    try:
        if update:
            update()
    except Exception:  # the stream keeps the model that it has
        log.exception("an update of a profile failed")


def _protect_calls(leaving: Collection[RunningSource], configs: Sequence[SourceConfig]) -> None:
    origins = {config.name: config.origin for config in configs}
    for running in leaving:
        old = running.config
        if old.takes_calls and (n_open := running.sink.n_open):
            change = f"{origins[old.name]}: changing" if old.name in origins else "removing"
            raise InputError(
                f'{change} the source "{old.name}" would end {n_open} call(s); '
                "reload when it is idle, or run: streamkws ctl reload --force"
            )
