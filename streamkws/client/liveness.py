"""Finds out whether the daemons that a subscriber hears are still there."""

import math
import time
import uuid

import zmq
from zmq.utils.monitor import recv_monitor_message

from streamkws.client.schema import HEARTBEAT
from streamkws.client.sockets import Json

MISSED_HEARTBEATS = 3
SLACK_S = 1.0
IN_FLIGHT_S = 0.25  # the news of a closed connection can overtake its last events


class Liveness:
    """Watches the connection, which shows a death at once, and heartbeats, which also show a hang.

    Behind a proxy, only the heartbeats show either.
    """

    def __init__(self, subscription: zmq.Socket[bytes]) -> None:
        """Begins to watch a subscription, which must not have connected yet."""
        address = f"inproc://liveness-{uuid.uuid4()}"
        subscription.monitor(address, zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
        self._subscription = subscription
        self.socket: zmq.Socket[bytes] = subscription.context.socket(zmq.PAIR)
        self.socket.rcvhwm = 0  # a full queue would stop all the sockets of a program that is not reading
        self.socket.connect(address)
        self._closed_s = math.inf
        self._heard_s: dict[str, float] = {}  # by run
        self._patience_s: dict[str, float] = {}

    def hear(self, event: Json) -> None:
        self._heard_s[event["run"]] = time.monotonic()
        if event["type"] == HEARTBEAT and "interval" in event:
            self._patience_s[event["run"]] = MISSED_HEARTBEATS * event["interval"] + SLACK_S
        elif event["type"] == "reconfigured":  # the interval may have changed
            self._patience_s.pop(event["run"], None)

    def forget(self, run: str) -> None:
        self._heard_s.pop(run, None)
        self._patience_s.pop(run, None)

    def due_s(self) -> float:
        """Returns when `gone` will next have a run to give, unless something is heard first."""
        return min(map(self._due_s, self._heard_s), default=math.inf)

    def gone(self) -> list[str]:
        """Lists the runs that have died. Ask only when no event waits, or a slow reader blames the daemon."""
        while self.socket.poll(0):
            is_closed = recv_monitor_message(self.socket)["event"] == zmq.EVENT_DISCONNECTED
            self._closed_s = min(self._closed_s, time.monotonic()) if is_closed else math.inf
        return [run for run in self._heard_s if self._due_s(run) <= time.monotonic()]

    def close(self) -> None:
        """Stops the monitor and then its socket, or libzmq would wait for good to report to it."""
        if not self._subscription.closed:
            self._subscription.monitor(None, 0)
        self.socket.close(linger=0)

    def _due_s(self, run: str) -> float:
        return min(self._closed_s + IN_FLIGHT_S, self._heard_s[run] + self._patience_s.get(run, math.inf))
