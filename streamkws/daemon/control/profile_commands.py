"""Carries out the control commands that concern adaptation."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from streamkws.daemon.control.feedback import FeedbackIndex
from streamkws.daemon.control.reconfiguration import ConfigManager
from streamkws.daemon.control.requests import Answer, RequestHandler
from streamkws.daemon.streams.supervisor import Supervisor
from streamkws.errors import InputError, located_at

if TYPE_CHECKING:
    from streamkws.profiles import StoredProfile
    from streamkws.spotter import Profile

log = logging.getLogger(__name__)


class ActiveProfile(NamedTuple):
    """A profile that is in use: either a source's named one, or one stream's own."""

    source: str
    stream: str | None
    profile: "Profile"
    stored: "StoredProfile | None"

    def label(self) -> dict[str, object]:
        return {
            "source": self.source,
            "profile": self.stored and self.stored.files.name,
            "stream": self.stream,
        }


Choose = Callable[[str | None, str | None, str | None], list[ActiveProfile]]


class ProfileCommands:
    """The commands on profiles. Those that change one are slow, since they answer once it is saved."""

    def __init__(
        self, manager: ConfigManager, supervisor: Supervisor, index: FeedbackIndex, run: str
    ) -> None:
        self._manager, self._supervisor, self._index, self._run = manager, supervisor, index, run
        self.table = {
            "profiles": RequestHandler(_choosing(self._chosen, _listed)),
            "freeze": RequestHandler(_choosing(self._some, self._freeze), is_slow=True),
            "thaw": RequestHandler(_choosing(self._some, self._thaw), is_slow=True),
            "rollback": RequestHandler(_choosing(self._one, self._roll_back), is_slow=True),
            "reset": RequestHandler(_choosing(self._one, self._reset), is_slow=True),
            "feedback": RequestHandler(self._feedback, is_slow=True),
        }

    def _freeze(self, chosen: list[ActiveProfile]) -> Answer:
        return _change(chosen, "frozen", lambda each: each.profile.freeze())

    def _thaw(self, chosen: list[ActiveProfile]) -> Answer:
        return _change(chosen, "thawed", lambda each: each.profile.freeze(False))

    def _roll_back(self, chosen: list[ActiveProfile]) -> Answer:
        return _change(chosen, "rolled back", lambda each: each.profile.roll_back())

    def _reset(self, chosen: list[ActiveProfile]) -> Answer:
        had_pronunciations = any(each.stored and each.stored.pronunciations for each in chosen)
        try:
            return _change(chosen, "reset", lambda each: (each.stored or each.profile).reset())
        finally:
            if had_pronunciations:
                self._manager.refresh()

    def _feedback(self, seq: int, right: bool, run: str | None = None) -> Answer:
        if run not in (None, self._run):
            raise InputError("that event is from another run of the daemon")
        in_use = {each.profile: each for each in self._chosen(None, None, None)}
        profile, entry = self._supervisor.mailbox.ask(lambda: self._index.find(seq, in_use))
        answer = _change(
            [in_use[profile]],
            f"told that event {seq} was {'right' if right else 'wrong'}",
            lambda each: each.profile.feedback(entry.example, right=right),
        )
        return {**answer, "keyword": entry.keyword}

    def _one(self, source: str | None, profile: str | None, stream: str | None) -> list[ActiveProfile]:
        """Refuses a choice of several profiles, since what follows cannot be undone."""
        if len(chosen := self._some(source, profile, stream)) > 1:
            raise InputError(
                f'that could mean {len(chosen)} profiles; name a "profile", "source" or "stream"'
            )
        return chosen

    def _some(self, source: str | None, profile: str | None, stream: str | None) -> list[ActiveProfile]:
        if chosen := self._chosen(source, profile, stream):
            return chosen
        if any(each.adapt for each in self._manager.named(source)):
            raise InputError("no adapting stream is open, and what a stream teaches ends with it")
        which = f'the source "{source}" is not' if source else "no source is"
        raise InputError(f'{which} adapting; give it "adapt" or a "profile"')

    def _chosen(self, source: str | None, profile: str | None, stream: str | None) -> list[ActiveProfile]:
        running, named, found = self._supervisor.sources, self._manager.store.profiles, []
        for config in self._manager.named(source):
            readers = [
                reader
                for reader in running[config.name].sink.readers
                if stream in (None, reader.writer.identity)
            ]
            if stored := named.get(config.profile or ""):
                if (profile or stored.files.name).lower() == stored.files.name and (readers or not stream):
                    found.append(ActiveProfile(config.name, None, stored.profile, stored))
            elif not profile:
                found += [
                    ActiveProfile(config.name, reader.writer.identity, own, None)
                    for reader in readers
                    if (own := reader.profile)
                ]
        if not found and (profile or stream):
            what = (
                f'the profile "{profile}" is not in use' if profile else f'no stream "{stream}" is adapting'
            )
            raise InputError(f"{what}; streamkws ctl profiles shows those that are")
        return found


def _choosing(choose: Choose, act: Callable[[list[ActiveProfile]], Answer]) -> Callable[..., Answer]:
    """Makes a command that acts on the profiles which its request's three fields choose."""
    return lambda source=None, profile=None, stream=None: act(choose(source, profile, stream))


def _change(chosen: list[ActiveProfile], what: str, change: Callable[[ActiveProfile], None]) -> Answer:
    for each in chosen:
        change(each)
        log.info("%s: its profile was %s", each.source, what)
        if each.stored:
            with located_at(f"the profile was {what}, but a restart may undo that"):
                each.stored.save()
    return {"changed": [each.label() for each in chosen]}


def _listed(chosen: list[ActiveProfile]) -> Answer:
    return {"profiles": [_described(each) for each in chosen]}


def _described(each: ActiveProfile) -> Answer:
    memory, adapted = each.profile.memory, each.profile.adapted
    pronunciations = each.stored.pronunciations if each.stored else {}
    counts = Counter((example.phrase, example.is_right) for example in memory.examples)
    keywords = {
        phrase: {
            "examples": sum(counts[phrase, verdict] for verdict in (None, True, False)),
            "right": counts[phrase, True],
            "wrong": counts[phrase, False],
            "lessons": adapted.n_positives.get(phrase, 0),
            "offset": adapted.gaussians.offsets.get(phrase) if adapted.gaussians else None,
            "phones": pronunciations.get(phrase, ()),
        }
        for phrase in sorted({*pronunciations, *(phrase for phrase, _ in counts)})
    }
    return {
        **each.label(),
        "file": each.stored and str(each.stored.files.path),
        "frozen": memory.is_frozen,
        "updates": max(len(memory.updates) - 1, 0),
        "neighbours": adapted.propagation is not None,
        "keywords": keywords,
        "set_aside": [str(path) for path in each.stored.set_aside] if each.stored else [],
    }
