"""Works out what a change of configuration takes away, since whoever asked for it must be told."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from streamkws.daemon.config import SourceConfig
from streamkws.daemon.streams.supervisor import RunningSource


class ChangeLoss(NamedTuple):
    """One thing that a source lost by a change of configuration."""

    source: str
    kind: str
    text: str


class SourceSnapshot(NamedTuple):
    """How a source stood just before a change of configuration."""

    config: SourceConfig
    n_streams: int
    is_verifying: bool
    profile: object  # the named one, or whether each stream has its own

    @classmethod
    def of(cls, running: RunningSource) -> "SourceSnapshot":
        sink = running.sink
        return cls(running.config, sink.n_open, sink.setup.spotter.verifying, sink.setup.adapt)


def of_edits(
    read: Sequence[SourceConfig], edited: Sequence[SourceConfig], new: Sequence[SourceConfig]
) -> Iterator[ChangeLoss]:
    """Yields the edits by `add` and `remove` to the file as `read`, which the `new` file undoes."""
    coming = {each.name: each.settings.keywords for each in new}
    names = {each.name for each in edited}
    of_renamed = [keyword for each in new if each.name not in names for keyword in each.settings.keywords]
    for original, source in zip(read, edited, strict=True):
        had, has = set(original.settings.keywords), set(source.settings.keywords)
        will_have = set(coming.get(source.name, of_renamed))
        for keyword in source.settings.keywords:
            if keyword not in had and keyword not in will_have:
                yield ChangeLoss(
                    source.name, "added", f'the keyword "{keyword.phrase}", as "ctl add" gave it, is gone'
                )
        removed = {each.phrase for each in had} - {each.phrase for each in has}
        for phrase in sorted(removed & {each.phrase for each in will_have}):
            yield ChangeLoss(
                source.name, "removed", f'the keyword "{phrase}", which "ctl remove" took, is back'
            )


def of_sources(before: Sequence[SourceSnapshot], after: Mapping[str, RunningSource]) -> Iterator[ChangeLoss]:
    was_verifying = any(each.is_verifying for each in before)
    for name, source in after.items():
        is_wanted = source.config.settings.verifier != "off"
        if was_verifying and is_wanted and not source.sink.setup.spotter.verifying:
            yield ChangeLoss(name, "verifier", "the verifier is off, so more keywords will be missed")
    for old, n_streams, _, profile in before:
        running = after.get(old.name)
        new = running.config if running else None
        has_ended = not new or new.source != old.source
        if has_ended and old.takes_calls and n_streams:
            yield ChangeLoss(old.name, "calls", f"{n_streams} call(s) were ended")
        if running and old.profile and running.config.profile == old.profile:
            if running.sink.setup.adapt is not profile:
                text = f'the profile "{old.profile}" was learned with another model, and is set aside'
                yield ChangeLoss(old.name, "profile", text)
        elif profile is True and n_streams and (has_ended or not new or _learning(new) != _learning(old)):
            yield ChangeLoss(old.name, "adaptation", f"what {n_streams} stream(s) had learned is forgotten")


def _learning(source: SourceConfig) -> tuple[object, ...]:
    """Returns the settings whose change would end a stream's own profile."""
    return source.adapt, source.profile, source.settings.language, source.settings.model
