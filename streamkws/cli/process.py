"""Prepares the process for a live run: a signal ends it in good order, and its log never makes it wait."""

import atexit
import contextlib
import io
import logging
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable

from streamkws.progress import redirect_log

log = logging.getLogger(__name__)


MOST_WAITING = 4096  # writes
EXIT_WAIT_S = 0.5


def stop_on_signals(stop: Callable[[], None]) -> None:
    """Makes SIGTERM or Ctrl-C call `stop`. A second one ends the process at once."""

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)


def unblock_stderr() -> None:
    """Hands all writing to standard error to a thread, for the rest of the process's life."""
    usual = sys.stderr
    sys.stderr = unblocked = _Unblocked(usual.fileno(), usual.encoding)
    redirect_log(usual, unblocked)
    atexit.register(unblocked.drain)


class _Unblocked(io.TextIOBase):
    """A text stream that a thread writes out. When that is too far behind, text is dropped and counted."""

    def __init__(self, descriptor: int, encoding: str) -> None:
        self._descriptor, self._encoding = descriptor, encoding
        self._waiting: queue.SimpleQueue[str | threading.Event] = queue.SimpleQueue()
        self._n_dropped = 0
        threading.Thread(target=self._run, name="log", daemon=True).start()

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, text: str) -> int:
        if self._waiting.qsize() < MOST_WAITING:
            self._waiting.put(text)
        else:
            self._n_dropped += text.count("\n")
        return len(text)

    def drain(self) -> None:
        """Waits a moment for what was written so far."""
        self._waiting.put(written := threading.Event())
        written.wait(EXIT_WAIT_S)

    def _run(self) -> None:
        while True:
            # All at once, since each write may have to wait for the GIL behind a busy thread.
            batch = [self._waiting.get() for _ in range(max(1, self._waiting.qsize()))]
            data = "".join(each for each in batch if isinstance(each, str)).encode(
                self._encoding, "backslashreplace"
            )
            with contextlib.suppress(OSError):  # the reader has gone, or the disk is full
                while data:
                    data = data[os.write(self._descriptor, data) :]
            for each in batch:
                if isinstance(each, threading.Event):
                    each.set()
            if self._n_dropped and self._waiting.empty():
                n_dropped, self._n_dropped = self._n_dropped, 0
                log.warning("%d line(s) of this log were dropped, because nothing was reading it", n_dropped)
