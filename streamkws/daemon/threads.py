"""Runs the main thread's loop, and lets threads hand work to each other."""

import contextlib
import functools
import math
import queue
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NoReturn, TypeVar

import zmq

Result = TypeVar("Result")

MAX_WAITING = 16

SHORTEST_INTERVAL_S = 0.25


class Mailbox:
    """A queue of actions for the main thread, which polls it. Posting takes no lock and never waits."""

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
        """Has the main thread run an action, and returns or raises what it did. It is for other threads."""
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
        """Starts a thread whose failure is raised by `deliver`, so that none dies unseen."""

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


class Worker:
    """A thread for slow jobs. It runs one at a time, so changes cannot overtake each other."""

    def __init__(self, name: str, mailbox: Mailbox) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        mailbox.start_thread(name, self._run)

    def is_full(self) -> bool:
        return self._jobs.qsize() >= MAX_WAITING

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)

    def close(self) -> None:
        """Ends the thread after its jobs, without waiting: a stop must not depend on how long they take."""
        self._jobs.put(None)

    def _run(self) -> None:
        while job := self._jobs.get():
            job()


@dataclass
class Timer:
    """An action that the main loop repeats at an interval."""

    action: Callable[[], None]
    interval_s: float
    fired_s: float = field(default_factory=time.monotonic)
    is_hastened: bool = False

    def hasten(self) -> None:
        """Fires it early, though no more often than every `SHORTEST_INTERVAL_S`."""
        self.is_hastened = True

    def due_s(self) -> float:
        return self.fired_s + (SHORTEST_INTERVAL_S if self.is_hastened else self.interval_s)

    def fire_if_due(self) -> None:
        if (now_s := time.monotonic()) >= self.due_s():
            self.fired_s, self.is_hastened = now_s, False
            self.action()


class MainLoop:
    """Waits for the mailbox, the sockets and the timers, and serves them in the main thread."""

    def __init__(self) -> None:
        self.mailbox = Mailbox()
        self._poller = zmq.Poller()
        self._readers: dict[object, Callable[[], None]] = {}
        self._timers: list[Timer] = []
        self._is_stopping = False
        self.watch(self.mailbox.fileno(), self.mailbox.deliver)

    def watch(self, watched: zmq.Socket[bytes] | int, read: Callable[[], None]) -> None:
        """Calls `read` when there is input. That must take a bounded amount, or it starves the rest."""
        self._poller.register(watched, zmq.POLLIN)
        self._readers[watched] = read

    def every(self, interval_s: float, action: Callable[[], None]) -> Timer:
        self._timers.append(Timer(action, interval_s))
        return self._timers[-1]

    def run(self) -> None:
        while not self._is_stopping:
            self.turn(min(timer.due_s() for timer in self._timers) - time.monotonic())

    def turn(self, wait_s: float = 0.0) -> None:
        for ready, _ in self._poller.poll(max(0, math.ceil(1000 * wait_s))):
            self._readers[ready]()
        for timer in self._timers:
            timer.fire_if_due()

    def stop(self) -> None:
        """Makes `run` return. Any thread, or a signal handler, may call it."""
        self._is_stopping = True
        self.mailbox.post(lambda: None)

    def close(self) -> None:
        self.mailbox.close()
