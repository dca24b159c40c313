"""Keeps the named profiles of a live run open, and saves them."""

import contextlib
import functools
import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from streamkws.daemon.config import SourceConfig
from streamkws.daemon.events.event import Event
from streamkws.daemon.streams.supervisor import Supervisor
from streamkws.errors import InputError

if TYPE_CHECKING:
    from streamkws.profiles import StoredProfile
    from streamkws.spotter import Profile

log = logging.getLogger(__name__)


LOOK_S = 0.5  # for changes and enrolments
SAVE_INTERVAL_S = 5.0  # at the least, for each profile; a kill loses no more than this
LAST_SAVE_S = 0.5  # what the supervisor leaves of a stop's 2 s


class ProfileStore:
    """Saves profiles and takes in enrolments, in a thread of its own.

    That thread calls `on_enrolment` when the spotters must be built again.
    """

    def __init__(
        self, state_dir: Path | None, supervisor: Supervisor, on_enrolment: Callable[[], None]
    ) -> None:
        self._state_dir, self._supervisor, self._on_enrolment = state_dir, supervisor, on_enrolment
        self.profiles: Mapping[str, StoredProfile] = {}  # replaced whole, so any thread may read it
        self._failures: dict[str, str] = {}  # why a profile cannot be saved
        self._saved_s: dict[str, float] = {}
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread = supervisor.mailbox.start_thread("profiles", self._run)

    @contextlib.contextmanager
    def changing(
        self, sources: Sequence[SourceConfig]
    ) -> Iterator[tuple[list[SourceConfig], dict[str, "Profile"]]]:
        """Gives the sources with their enrolled pronunciations, and their profiles by name.

        These become the profiles that are kept if the block ends well. One thread at a time may call it.
        """
        wanted: dict[str, StoredProfile] = {}
        with contextlib.ExitStack() as undo:
            for source in sources:
                if source.profile:
                    wanted[source.profile] = self._for(source, source.profile, undo)
            yield (
                [_with_enrolments(each, wanted[each.profile]) if each.profile else each for each in sources],
                {name: stored.profile for name, stored in wanted.items()},
            )
            undo.pop_all()
        with self._lock:
            earlier, self.profiles = self.profiles, wanted
            for name, stored in earlier.items():
                if name not in wanted:
                    self._attempt(name, stored.close)
                elif wanted[name] is not stored:
                    self._attempt(name, functools.partial(wanted[name].take_over, stored))

    def status(self) -> dict[str, object]:
        return {
            name: {"set_aside": list(map(str, stored.set_aside)), "error": self._failures.get(name)}
            for name, stored in self.profiles.items()
        }

    def close(self) -> None:
        """Saves and closes the profiles. Call it once the streams have ended."""
        self._stopping.set()
        self._thread.join(LAST_SAVE_S)
        if self._thread.is_alive():
            log.warning("the disk is slow, so the profiles may lack the last seconds")

    def _for(self, source: SourceConfig, name: str, undo: contextlib.ExitStack) -> "StoredProfile":
        from streamkws.profiles import StoredProfile  # slow to import
        from streamkws.profiles.files import ProfileFiles

        def report(path: Path, cause: str) -> None:
            body = {"profile": name, "cause": cause, "file": str(path)}
            self._supervisor.post(Event("profile_set_aside", source.name, body=body))

        model, current = source.settings.load_model(), self.profiles.get(name)
        if current and current.model.identity == model.identity:
            return current
        files = current.files if current else ProfileFiles(name, self._state_dir)
        stored = StoredProfile(files, model, self._supervisor.adapt_later, report)
        return stored if current else undo.enter_context(stored.open())

    def _run(self) -> None:
        while not self._stopping.wait(LOOK_S):
            with self._lock:
                for name in self.profiles:
                    if name not in self._failures or self._is_due(name):
                        self._attempt(name, functools.partial(self._tend, name))
        with self._lock:
            for name in self.profiles:
                self._attempt(name, self.profiles[name].close)

    def _tend(self, name: str) -> None:
        stored = self.profiles[name]
        before = stored.pronunciations
        try:
            stored.take_enrolments()
        finally:
            if stored.pronunciations != before:
                self._on_enrolment()
        if self._is_due(name) and stored.save():
            self._saved_s[name] = time.monotonic()

    def _is_due(self, name: str) -> bool:
        return time.monotonic() >= self._saved_s.get(name, 0) + SAVE_INTERVAL_S

    def _attempt(self, name: str, action: Callable[[], None]) -> None:
        """Runs an action and notes its failure, since a full disk must not stop the listening."""
        try:
            action()
        except InputError as error:
            if self._failures.get(name) != str(error):
                log.error("%s", error)
            self._failures[name], self._saved_s[name] = str(error), time.monotonic()
        else:
            self._failures.pop(name, None)


def _with_enrolments(source: SourceConfig, stored: "StoredProfile") -> SourceConfig:
    keywords = stored.keywords(source.settings.keywords)
    return replace(source, settings=replace(source.settings, keywords=keywords))
