"""Takes over the terminal while a microphone is heard, and gives it back."""

import contextlib
import logging
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live

from streamkws.arrays import Floats
from streamkws.cli.live.drawing import Drawing
from streamkws.cli.live.state import ViewState
from streamkws.daemon.events.event import Emit, Event
from streamkws.daemon.streams.audio_check import MAX_BLOCKS
from streamkws.daemon.streams.sink import SourceSink
from streamkws.daemon.threads import MainLoop

FRAME_S = 0.1
WARNING_S = 10.0  # for which one is shown
MOST_KEPT = 10_000  # detections, and log lines


class _HeldLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.records: deque[logging.LogRecord] = deque(maxlen=MOST_KEPT)
        self._warning, self._warned_s = "", 0.0

    def emit(self, record: logging.LogRecord) -> None:
        self.records.append(record)
        if record.levelno >= logging.WARNING:
            self._warning, self._warned_s = record.getMessage(), time.monotonic()

    def recent_warning(self) -> str:
        return self._warning if time.monotonic() - self._warned_s < WARNING_S else ""


@contextlib.contextmanager
def _holding_log() -> Iterator[_HeldLog]:
    """Holds the log back, since lines written under the view would tear it and vanish with it."""
    logger, held = logging.getLogger("streamkws"), _HeldLog()
    usual, logger.handlers = logger.handlers, [held]
    try:
        yield held
    finally:
        logger.handlers = usual
        for record in list(held.records):
            logger.handle(record)


def _is_in_foreground() -> bool:
    """Tells whether it may draw: a job in the background must not draw over the shell."""
    try:
        return os.name != "posix" or os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
    except OSError:  # it is not this session's own terminal, so there is no job control
        return True


@contextlib.contextmanager
def _giving_way(live: Live, loop: MainLoop) -> Iterator[None]:
    """Restores the terminal at the end, and before Ctrl-Z stops the process."""

    def handle(_number: int, _frame: object) -> None:
        loop.mailbox.post(suspend)  # a frame may be half drawn

    def suspend() -> None:
        live.stop()
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)

    with contextlib.ExitStack() as stack:
        stack.callback(live.stop)
        if os.name == "posix":
            stack.callback(signal.signal, signal.SIGTSTP, signal.signal(signal.SIGTSTP, handle))
        yield


@contextlib.contextmanager
def showing(sink: SourceSink, loop: MainLoop, afterwards: Emit) -> Iterator[Emit]:
    """Shows the view, and gives what takes its events. At the end, `afterwards` gets the detections."""
    spotter, began_s = sink.setup.spotter, time.monotonic()
    state = ViewState(
        dict(zip(spotter.pipeline.phrases, spotter.pipeline.budgets, strict=True)), spotter.verifying
    )
    tap: deque[Floats] = deque(maxlen=MAX_BLOCKS)
    detections: deque[Event] = deque(maxlen=MOST_KEPT)
    console = Console(force_terminal=True)
    live = Live(Drawing(state), console=console, screen=True, auto_refresh=False, redirect_stderr=False)

    def take(event: Event) -> None:
        state.add(event)
        if event.type == "detection":
            detections.append(event)

    def refresh() -> None:
        for reader in sink.readers:
            reader.tap, state.profile, state.has_echoes = tap, reader.profile, reader.removes_echoes
            state.device = f"{reader.writer.details['device']}, {reader.writer.sample_rate} Hz"
        state.warning = sink.cause or log.recent_warning()
        state.add_audio([tap.popleft() for _ in range(len(tap))], time.monotonic() - began_s)
        if _is_in_foreground():
            live.start()  # at first, and again after Ctrl-Z
            live.refresh()

    try:
        with _holding_log() as log, _giving_way(live, loop):
            loop.every(FRAME_S, refresh)
            yield take
    finally:
        for event in detections:
            afterwards(event)
