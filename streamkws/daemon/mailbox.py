"""How other threads, and signal handlers, hand work to the main thread."""

import contextlib
import functools
import socket
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import NoReturn, TypeVar

Result = TypeVar("Result")


class Mailbox:
    """A queue of actions that can be polled beside sockets. Posting takes no lock and never waits."""

    def __init__(self) -> None:
        self._actions: deque[Callable[[], object]] = deque()
        self._bell, self._ringer = socket.socketpair()
        self._bell.setblocking(False)
        self._ringer.setblocking(False)

    def fileno(self) -> int:
        return self._bell.fileno()

    def post(self, action: Callable[[], object]) -> None:
        self._actions.append(action)
        with contextlib.suppress(OSError):  # it is ringing already, or the run is over
            self._ringer.send(b"\0")

    def ask(self, action: Callable[[], Result]) -> Result:
        """For other threads: waits for the action's result, or raises what it raised."""
        future: Future[Result] = Future()

        def answer() -> None:
            try:
                future.set_result(action())
            except Exception as error:
                future.set_exception(error)

        self.post(answer)
        return future.result()

    def deliver(self) -> None:
        """Runs what has been posted so far."""
        with contextlib.suppress(BlockingIOError):
            self._bell.recv(1 << 16)
        for _ in range(len(self._actions)):
            self._actions.popleft()()

    def start_thread(self, name: str, work: Callable[[], None]) -> threading.Thread:
        """A failure in the thread is raised by `deliver`, so that none dies unseen."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                self.post(functools.partial(_raise, error))

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        return thread

    def close(self) -> None:
        self._ringer.close()
        self._bell.close()


def _raise(error: Exception) -> NoReturn:
    raise error
