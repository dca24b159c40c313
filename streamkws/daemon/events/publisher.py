"""Numbers and publishes events, and keeps what a subscriber can catch up on: events, and earlier runs."""

import bisect
import itertools
import json
import logging
import math
import time
import uuid
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

import zmq

from streamkws.client.schema import DTMF, HEARTBEAT, SCHEMA_VERSION, WITHHELD, topic, topic_of
from streamkws.daemon.events.event import Event
from streamkws.daemon.records import read_record, write_record
from streamkws.daemon.resources import Resources
from streamkws.errors import InputError

log = logging.getLogger(__name__)

MAX_HISTORY_BYTES = 32_000_000
PAGE = 100  # events in one answer

RUNS_FILE = "streamkws-runs.json"
MOST_RUNS = 16
QUEUED_EVENTS = 10_000  # for each subscriber; beyond it that subscriber misses events


class EventHistory:
    """Holds the latest events for replay, up to a number and a size."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.last_seq = 0
        self._entries: deque[tuple[float, bytes]] = deque()
        self._bytes = 0

    def add(self, body: bytes) -> None:
        self.last_seq += 1
        self._entries.append((time.monotonic(), body))
        self._bytes += len(body)
        while len(self._entries) > self.most or self._bytes > MAX_HISTORY_BYTES:
            self._bytes -= len(self._entries.popleft()[1])

    def page(self, first: int, within_s: float) -> dict[str, object]:
        """Returns a page of events from `first` on, less those that are older than `within_s`."""
        oldest = self.last_seq - len(self._entries) + 1
        if n_old := bisect.bisect(self._entries, time.monotonic() - within_s, key=lambda entry: entry[0]):
            first = max(first, oldest + n_old)
        at = max(0, first - oldest)
        entries = itertools.islice(self._entries, at, at + PAGE)
        return {"first": first, "events": [json.loads(body) for _, body in entries]}


class RunRecord(NamedTuple):
    """How far one run of the daemon came, and when."""

    run: str
    last: int | None  # the `seq` of its last event, if it stopped in good order
    time: float  # when it stopped so, or else when it began


class RunHistory:
    """Records the daemon's latest runs on disk. A daemon that cannot do so still listens."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / RUNS_FILE
        try:
            self._earlier = read_record(self._path, _parse) or []
        except InputError as error:
            log.warning("%s, so subscribers cannot be told of earlier runs that they missed", error)
            self._earlier = []

    def note(self, run: str, last: int | None) -> None:
        runs = [each._asdict() for each in (*self._earlier, RunRecord(run, last, time.time()))]
        try:
            write_record(self._path, {"runs": runs[-MOST_RUNS:]})
        except InputError as error:
            log.warning("%s; a subscriber that misses this whole run will not be told", error)

    def earlier(self) -> list[dict[str, object]]:
        """Lists the earlier runs for a replay, by age, which needs no agreement between clocks."""
        now = time.time()
        return [{"run": each.run, "last": each.last, "age": now - each.time} for each in self._earlier]


def _parse(record: dict[str, Any]) -> list[RunRecord]:
    return [RunRecord(each["run"], each["last"], float(each["time"])) for each in record["runs"]]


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
