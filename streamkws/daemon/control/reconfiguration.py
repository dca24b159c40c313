"""Changes the configuration of a running daemon."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from streamkws.daemon.config import Config, SourceConfig, read_config
from streamkws.daemon.control import losses
from streamkws.daemon.control.losses import ChangeLoss
from streamkws.daemon.streams.capacity import probe
from streamkws.daemon.streams.profile_store import ProfileStore
from streamkws.daemon.streams.supervisor import Spotters, Supervisor
from streamkws.daemon.systemd import reloading
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.settings.keywords import plain_phrase

log = logging.getLogger(__name__)


class ConfigManager:
    """Holds the configuration in force.

    A change is built in the worker's thread while the old spotters go on, and then swapped in whole.
    """

    def __init__(self, config: Config, supervisor: Supervisor, store: ProfileStore) -> None:
        self.config, self._supervisor, self.store = config, supervisor, store
        self._read = config.sources  # as the file had them, before any `add` or `remove`
        self._spotters: Spotters = {}
        self.on_change: Callable[[], None] = lambda: None  # called in the main thread

    def start(self) -> None:
        self._supervisor.pool.limits = self.config.limits  # a call can come before the swap is complete
        self._change(self.config, {}, lambda swap: swap())

    def reload(self, force: bool) -> list[ChangeLoss]:
        with reloading():
            config = read_config(self.config.path)
            config.check_reloadable(self.config)
            config.check_files()  # here, where a file that does not answer holds up no event
            undone = list(losses.of_edits(self._read, self.config.sources, config.sources))
            # All spotters are built anew, since a model's files may have changed.
            lost = self._change(config, {}, self._supervisor.mailbox.ask, force)
            self._read = config.sources
        return [*_logged(undone), *lost]

    def refresh(self) -> None:
        """Builds the spotters again, after a profile's pronunciations have changed."""
        self._change(self.config, self._spotters, self._supervisor.mailbox.ask)

    def remove(self, phrase: str, source: str | None) -> list[ChangeLoss]:
        if all(_without(phrase, each) == each.settings.keywords for each in self.named(source)):
            raise InputError(f'there is no keyword "{phrase}"; streamkws ctl list shows them')
        return self.edit(source, phrase, [])

    def named(self, source: str | None) -> Sequence[SourceConfig]:
        """Returns the source with this name, or all the sources for None."""
        if not (found := [each for each in self.config.sources if source in (None, each.name)]):
            names = ", ".join(each.name for each in self.config.sources)
            raise InputError(f'there is no source "{source}"; the sources are {names}')
        return found

    def edit(self, source: str | None, phrase: str, added: Collection[Keyword]) -> list[ChangeLoss]:
        """Takes out any keyword that repeats `phrase`, and puts in the `added` ones."""
        sources = {each.name: each for each in self.config.sources}
        for each in self.named(source):
            keywords = (*_without(phrase, each), *added)
            if not keywords:
                raise InputError(
                    f'"{phrase}" is the last keyword of "{each.name}"; add another first, or mute it'
                )
            sources[each.name] = replace(each, settings=replace(each.settings, keywords=keywords))
        config = replace(self.config, sources=tuple(sources.values()))
        return self._change(config, self._spotters, self._supervisor.mailbox.ask)

    def _change(
        self,
        config: Config,
        built: Spotters,
        in_main: Callable[[Callable[[], None]], None],
        force: bool = False,
    ) -> list[ChangeLoss]:
        """Does the slow part here, and hands `in_main` the step that the main thread must take."""
        lost: list[ChangeLoss] = []

        def swap() -> None:
            pool = self._supervisor.pool
            before = [losses.SourceSnapshot.of(running) for running in self._supervisor.sources.values()]
            self._supervisor.apply(sources, spotters, force, profiles)
            lost.extend(losses.of_sources(before, self._supervisor.sources))
            self.config, self._spotters = config, spotters
            pool.limits, pool.capacity.probed_cost = config.limits, cost
            for each in sources:
                verifier = "on" if spotters[each.settings].verifying else "off"
                log.info("%s: %d keyword(s), verifier %s", each.name, len(each.settings.keywords), verifier)
            self.on_change()

        with self.store.changing(config.sources) as (sources, profiles):
            wanted = dict.fromkeys(each.settings for each in sources)
            spotters = {settings: built.get(settings) or settings.build() for settings in wanted}
            cost = probe(max(spotters.values(), key=lambda spotter: len(spotter.keywords)))
            # An adapting stream has kernels of its own, which the main thread has no time to compile.
            spotters[sources[0].settings].stream(adapt=any(each.adapt for each in sources))
            in_main(swap)
        return _logged(lost)


def _logged(lost: list[ChangeLoss]) -> list[ChangeLoss]:
    for loss in lost:
        log.warning("%s: %s", loss.source, loss.text)
    return lost


def _without(phrase: str, source: SourceConfig) -> tuple[Keyword, ...]:
    unwanted = plain_phrase(phrase)
    return tuple(known for known in source.settings.keywords if plain_phrase(known.phrase) != unwanted)
