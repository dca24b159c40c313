"""The main thread's loop: the mailbox, sockets and timers."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import zmq

from streamkws.daemon.mailbox import Mailbox

SHORTEST_INTERVAL_S = 0.25


@dataclass
class Timer:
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


class Loop:
    def __init__(self) -> None:
        self.mailbox = Mailbox()
        self._poller = zmq.Poller()
        self._readers: dict[object, Callable[[], None]] = {}
        self._timers: list[Timer] = []
        self._is_stopping = False
        self.watch(self.mailbox.fileno(), self.mailbox.deliver)

    def watch(self, socket: zmq.Socket[bytes] | int, read: Callable[[], None]) -> None:
        """`read` takes a bounded amount, so that a flood on one socket cannot starve the rest."""
        self._poller.register(socket, zmq.POLLIN)
        self._readers[socket] = read

    def every(self, interval_s: float, action: Callable[[], None]) -> Timer:
        self._timers.append(Timer(action, interval_s))
        return self._timers[-1]

    def run(self) -> None:
        while not self._is_stopping:
            self.turn(min(timer.due_s() for timer in self._timers) - time.monotonic())

    def turn(self, wait_s: float = 0.0) -> None:
        for socket, _ in self._poller.poll(max(0, math.ceil(1000 * wait_s))):
            self._readers[socket]()
        for timer in self._timers:
            timer.fire_if_due()

    def stop(self) -> None:
        """Any thread, or a signal handler, may call it."""
        self._is_stopping = True
        self.mailbox.post(lambda: None)

    def close(self) -> None:
        self.mailbox.close()
