"""What a subscriber can catch up on: the latest events, and the runs that it slept through."""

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
        """The kept events from `first` on. The answer's `first` skips those that are too old to want."""
        oldest = self.last_seq - len(self._entries) + 1
        if n_old := bisect.bisect(self._entries, time.monotonic() - within_s, key=lambda entry: entry[0]):
            first = max(first, oldest + n_old)
        at = max(0, first - oldest)
        entries = itertools.islice(self._entries, at, at + PAGE)
        return {"first": first, "events": [json.loads(body) for _, body in entries]}


class RunRecord(NamedTuple):
    run: str
    last: int | None  # the `seq` of its last event, if it stopped in good order
    time: float  # when it stopped so, or else when it began


class RunHistory:
    """A daemon that cannot keep this record still listens."""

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
        """As a replay's answer has them. An age needs no agreement with the subscriber's clock."""
        now = time.time()
        return [{"run": each.run, "last": each.last, "age": now - each.time} for each in self._earlier]


def _parse(record: dict[str, Any]) -> list[RunRecord]:
    return [RunRecord(each["run"], each["last"], float(each["time"])) for each in record["runs"]]
