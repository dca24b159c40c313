"""Publishes events over ZeroMQ."""

import json
import math
import uuid

import zmq

from streamkws.client.schema import DTMF, HEARTBEAT, SCHEMA_VERSION, WITHHELD, topic, topic_of
from streamkws.daemon.events.event import Event
from streamkws.daemon.events.history import EventHistory, RunHistory
from streamkws.daemon.resources import Resources
from streamkws.errors import InputError

QUEUED_EVENTS = 10_000  # for each subscriber; beyond it that subscriber misses events


class Publisher:
    """Numbers events and sends them without ever waiting. Only one thread may use it."""

    def __init__(self, resources: Resources, endpoint: str, history: int, runs: RunHistory) -> None:
        self._runs = runs
        self.run = str(uuid.uuid4())
        self.history = EventHistory(history)
        self.replay_endpoint = ""
        self.socket = resources.socket(zmq.XPUB, QUEUED_EVENTS)
        self.socket.setsockopt(zmq.XPUB_VERBOSE, 1)  # shows every subscription, not only a topic's first
        resources.bind(self.socket, endpoint, "publish")

    def begin(self) -> None:
        self._runs.note(self.run, None)

    def end(self) -> None:
        self.publish(Event("stopped"))
        self._runs.note(self.run, self.history.last_seq)

    def publish(self, event: Event) -> None:
        envelope = {"schema": SCHEMA_VERSION, "run": self.run, "seq": self.history.last_seq + 1}
        fields = {**envelope, **event.fields(), "replay": self.replay_endpoint}
        body = json.dumps(fields).encode()
        # A key press may be part of a card number. Its place is kept, so that a replay has no hole.
        self.history.add(json.dumps({**envelope, "type": WITHHELD}).encode() if event.type == DTMF else body)
        self.socket.send_multipart([topic_of(fields), body])

    def take_subscription(self) -> bool:
        """Reads one message from the socket, and tells whether it subscribes to heartbeats."""
        message = self.socket.recv()
        return message[:1] == b"\1" and topic(HEARTBEAT).startswith(message[1:])

    def replay(self, first: int = 1, within: float = math.inf, run: str | None = None) -> dict[str, object]:
        if run not in (None, self.run):
            raise InputError("those events are from another run of the daemon")
        return {**self.history.page(first, within), "earlier": self._runs.earlier()}
