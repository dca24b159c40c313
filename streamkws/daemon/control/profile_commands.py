"""Carries out the control commands that concern adaptation."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from streamkws.daemon.control.feedback import FeedbackIndex
from streamkws.daemon.control.reconfiguration import ConfigManager
from streamkws.daemon.control.requests import Answer, RequestHandler
from streamkws.daemon.streams.supervisor import Supervisor
from streamkws.errors import InputError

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


class ProfileCommands:
    """The commands on profiles. Those that change one are slow, since they answer once it is saved."""

    def __init__(
        self, manager: ConfigManager, supervisor: Supervisor, index: FeedbackIndex, run: str
    ) -> None:
        self._manager, self._supervisor, self._index, self._run = manager, supervisor, index, run
        self.table = {
            "profiles": RequestHandler(self.profiles),
            "freeze": RequestHandler(self.freeze, is_slow=True),
            "thaw": RequestHandler(self.thaw, is_slow=True),
            "rollback": RequestHandler(self.rollback, is_slow=True),
            "reset": RequestHandler(self.reset, is_slow=True),
            "feedback": RequestHandler(self.feedback, is_slow=True),
        }

    def profiles(
        self, source: str | None = None, profile: str | None = None, stream: str | None = None
    ) -> Answer:
        return {"profiles": [_described(each) for each in self._chosen(source, profile, stream)]}

    def freeze(
        self, source: str | None = None, profile: str | None = None, stream: str | None = None
    ) -> Answer:
        return self._change(self._some(source, profile, stream), "frozen", lambda each: each.profile.freeze())

    def thaw(
        self, source: str | None = None, profile: str | None = None, stream: str | None = None
    ) -> Answer:
        chosen = self._some(source, profile, stream)
        return self._change(chosen, "thawed", lambda each: each.profile.freeze(False))

    def rollback(
        self, source: str | None = None, profile: str | None = None, stream: str | None = None
    ) -> Answer:
        chosen = self._one(source, profile, stream)
        return self._change([chosen], "rolled back", lambda each: each.profile.roll_back())

    def reset(
        self, source: str | None = None, profile: str | None = None, stream: str | None = None
    ) -> Answer:
        chosen = self._one(source, profile, stream)
        had_pronunciations = bool(chosen.stored and chosen.stored.pronunciations)
        try:
            return self._change([chosen], "reset", lambda each: (each.stored or each.profile).reset())
        finally:
            if had_pronunciations:
                self._manager.refresh()

    def feedback(self, seq: int, right: bool, run: str | None = None) -> Answer:
        if run not in (None, self._run):
            raise InputError("that event is from another run of the daemon")
        in_use = {each.profile: each for each in self._chosen(None, None, None)}
        profile, entry = self._supervisor.mailbox.ask(lambda: self._index.find(seq, in_use))
        answer = self._change(
            [in_use[profile]],
            f"told that event {seq} was {'right' if right else 'wrong'}",
            lambda each: each.profile.feedback(entry.example, right=right),
        )
        return {**answer, "keyword": entry.keyword}

    def _change(
        self, chosen: list[ActiveProfile], what: str, change: Callable[[ActiveProfile], None]
    ) -> Answer:
        for each in chosen:
            change(each)
            log.info("%s: its profile was %s", each.source, what)
            if each.stored:
                try:
                    each.stored.save()
                except InputError as error:
                    raise InputError(
                        f"the profile was {what}, but a restart may undo that: {error}"
                    ) from error
        return {"changed": [each.label() for each in chosen]}

    def _one(self, source: str | None, profile: str | None, stream: str | None) -> ActiveProfile:
        """Returns the only profile that matches: what cannot be undone is never done to several."""
        if len(chosen := self._some(source, profile, stream)) > 1:
            raise InputError(
                f'that could mean {len(chosen)} profiles; name a "profile", "source" or "stream"'
            )
        return chosen[0]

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
