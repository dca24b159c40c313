"""Keeps what a subscriber can catch up on: the latest events, and the runs that it slept through."""

import bisect
import itertools
import json
import logging
import time
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

from streamkws.daemon.records import read_record, write_record
from streamkws.errors import InputError

log = logging.getLogger(__name__)

MAX_BYTES = 32_000_000
PAGE = 100  # events in one answer

FILE_NAME = "streamkws-runs.json"
MOST_RUNS = 16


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
        while len(self._entries) > self.most or self._bytes > MAX_BYTES:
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
        self._path = state_dir / FILE_NAME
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
