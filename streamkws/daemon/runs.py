"""The daemon's latest runs, so that a subscriber can learn of those that it slept through."""

import logging
import time
from pathlib import Path
from typing import Any, NamedTuple

from streamkws.daemon.records import read_record, write_record
from streamkws.errors import InputError

log = logging.getLogger(__name__)

FILE_NAME = "streamkws-runs.json"
MOST_RUNS = 16


class Run(NamedTuple):
    run: str
    last: int | None  # the `seq` of its last event, if it stopped in good order
    time: float  # when it stopped so, or else when it began


class Runs:
    """A daemon that cannot keep this record still listens."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / FILE_NAME
        try:
            self._earlier = read_record(self._path, _parse) or []
        except InputError as error:
            log.warning("%s, so subscribers cannot be told of earlier runs that they missed", error)
            self._earlier = []

    def note(self, run: str, last: int | None) -> None:
        runs = [each._asdict() for each in (*self._earlier, Run(run, last, time.time()))]
        try:
            write_record(self._path, {"runs": runs[-MOST_RUNS:]})
        except InputError as error:
            log.warning("%s; a subscriber that misses this whole run will not be told", error)

    def earlier(self) -> list[dict[str, object]]:
        """As a replay's answer has them. An age needs no agreement with the subscriber's clock."""
        now = time.time()
        return [{"run": each.run, "last": each.last, "age": now - each.time} for each in self._earlier]


def _parse(record: dict[str, Any]) -> list[Run]:
    return [Run(each["run"], each["last"], float(each["time"])) for each in record["runs"]]
