"""Keeps each mute until its time is up or it is lifted, through other mutes, reloads and restarts."""

import logging
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from streamkws.daemon.events.event import Event
from streamkws.daemon.records import read_record, write_record
from streamkws.daemon.streams.supervisor import RunningSource
from streamkws.daemon.threads import Mailbox, Worker
from streamkws.errors import InputError, located_at

log = logging.getLogger(__name__)

FILE_NAME = "streamkws-mutes.json"
MAX_NAMES = 64


class Mute(NamedTuple):
    """Identifies one mute by its source and by the name that it was given, if any."""

    source: str | None  # None stands for the sources that are added later
    input: str | None  # what that source listens to
    name: str | None


class Mutes:
    """Holds the mutes in force, and saves them for the next run.

    `change` runs in its `worker`, so that no mute waits for a reload and no event for the disk. The rest is
    for the main thread.
    """

    def __init__(self, state_dir: Path, mailbox: Mailbox) -> None:
        self._path, self._mailbox = state_dir / FILE_NAME, mailbox
        self._sources: Mapping[str, RunningSource] = {}
        self._inputs: dict[str, str] = {}  # by source
        self._until_s: dict[Mute, float] = {}
        try:
            read_record(self._path, self._restore)
        except InputError as error:
            raise InputError(f"{error}, and it may hold a mute; remove it to listen again") from error
        self.worker = Worker("mutes", mailbox)

    def change(self, source: str | None, name: str | None, seconds: float) -> dict[str, float]:
        """Mutes one source or all, or with 0 seconds lifts the mutes of this name.

        It gives the seconds for which each of those sources is now muted, once that is on the disk.
        """
        muted = self._mailbox.ask(lambda: self._change(source, name, seconds))
        with located_at("that is in force, but a restart would undo it"):
            self._save()
        return muted

    def follow(self, sources: Mapping[str, RunningSource]) -> None:
        """Hands the mutes on to a new set of sources. Call it before those begin to capture.

        A mute goes to the source of the same name, and to any that took over its input. If there is neither,
        both may have changed, so it goes to every new source, and also waits for its own to return.
        """
        now_s, inputs = self._expire(), {name: each.config.input for name, each in sources.items()}
        taken = inputs.items() - self._inputs.items()
        given_up = {input_ for _, input_ in self._inputs.items() - inputs.items()}
        new = [name for name in inputs if name not in self._inputs and inputs[name] not in given_up]
        earlier, self._until_s = self._until_s, {}
        for mute, until_s in earlier.items():
            same = [name for name in inputs if name == mute.source or (name, mute.input) in taken]
            for heir in same or new:
                self._extend(Mute(heir, inputs[heir], mute.name), until_s)
            if not same:
                self._extend(mute, until_s)
        self._sources, self._inputs = sources, inputs
        unaware = [
            name
            for name, each in sources.items()
            if self._muted_until_s(name) > max(now_s, each.sink.muted_until_s)
        ]
        for name, seconds in self._enforce(unaware, now_s).items():
            log.warning("%s: muted for %.0f s more, by an earlier mute", name, seconds)
        self.worker.submit(self._save_or_log)

    def names(self, source: str) -> list[str]:
        """Returns the names of the mutes that hold this source."""
        self._expire()
        return sorted(each.name for each in self._until_s if each.source == source and each.name)

    def _change(self, source: str | None, name: str | None, seconds: float) -> dict[str, float]:
        now_s = self._expire()
        if not seconds:
            for each in list(self._until_s):
                if each.name == name and source in (None, each.source):
                    del self._until_s[each]
        elif name and len({name, *(each.name for each in self._until_s if each.name)}) > MAX_NAMES:
            raise InputError(f"there are {MAX_NAMES} mutes with other names already; lift one")
        else:
            for chosen in [source] if source else [*self._inputs, None]:
                self._extend(Mute(chosen, self._inputs.get(chosen or ""), name), now_s + seconds)
        return self._enforce([each for each in self._sources if source in (None, each)], now_s)

    def _save(self) -> None:
        write_record(self._path, self._mailbox.ask(self._record))

    def _save_or_log(self) -> None:
        try:
            self._save()
        except InputError as error:
            log.error("%s", error)

    def _record(self) -> dict[str, object] | None:
        """Returns what the next run must know, or None if no mute is in force."""
        now_s = self._expire()
        mutes = [{**each._asdict(), "seconds": until_s - now_s} for each, until_s in self._until_s.items()]
        return {"time": time.time(), "inputs": self._inputs, "mutes": mutes} if mutes else None

    def _restore(self, record: dict[str, Any]) -> None:
        # A machine without a battery for its clock wakes in the past.
        saved_s = time.monotonic() - max(0.0, time.time() - record["time"])
        self._inputs = dict(record["inputs"])
        for each in record["mutes"]:
            self._extend(Mute(each["source"], each["input"], each["name"]), saved_s + each["seconds"])

    def _extend(self, mute: Mute, until_s: float) -> None:
        self._until_s[mute] = max(until_s, self._until_s.get(mute, until_s))

    def _expire(self) -> float:
        """Forgets the mutes whose time has come, and gives the present time."""
        now_s = time.monotonic()
        self._until_s = {mute: until_s for mute, until_s in self._until_s.items() if until_s > now_s}
        return now_s

    def _muted_until_s(self, source: str) -> float:
        return max((until_s for mute, until_s in self._until_s.items() if mute.source == source), default=0.0)

    def _enforce(self, sources: Collection[str], now_s: float) -> dict[str, float]:
        remaining = {}
        for name in sources:
            sink = self._sources[name].sink
            sink.muted_until_s = self._muted_until_s(name)
            remaining[name] = round(max(0.0, sink.muted_until_s - now_s), 3)
            sink.emit(Event("mute", name, body={"seconds": remaining[name]}))
        return remaining
