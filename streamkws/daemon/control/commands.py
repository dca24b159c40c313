"""Carries out the control commands that concern the status, keywords, mutes and reloads."""

import logging
from collections.abc import Callable, Sequence

from streamkws.daemon.control.losses import ChangeLoss
from streamkws.daemon.control.mutes import Mutes
from streamkws.daemon.control.reconfiguration import ConfigManager
from streamkws.daemon.control.requests import Answer, RequestHandler
from streamkws.daemon.streams.audio_check import check_audio
from streamkws.daemon.streams.supervisor import Supervisor
from streamkws.errors import InputError
from streamkws.keyword import Keyword

log = logging.getLogger(__name__)


class DaemonCommands:
    """Each command is a method whose parameters are the request's fields. `table` names them."""

    def __init__(
        self, manager: ConfigManager, supervisor: Supervisor, mutes: Mutes, status: Callable[[], Answer]
    ) -> None:
        self._manager, self._supervisor, self._mutes = manager, supervisor, mutes
        self.table = {
            "status": RequestHandler(status),
            "list": RequestHandler(self.list_keywords),
            "mute": RequestHandler(self.mute, is_slow=True, worker=mutes.worker),
            "add": RequestHandler(self.add, is_slow=True),
            "remove": RequestHandler(self.remove, is_slow=True),
            "reload": RequestHandler(self.reload, is_slow=True),
            "check": RequestHandler(self.check, is_slow=True),
        }

    def list_keywords(self, source: str | None = None) -> Answer:
        keywords = [
            {
                "source": each.name,
                "phrase": keyword.phrase,
                "fa_per_hour": each.settings.budget(keyword),
                "sounds_like": keyword.sounds_like,
                "phones": keyword.phones,
            }
            for each in self._manager.named(source)
            for keyword in each.settings.keywords
        ]
        return {"keywords": keywords}

    def mute(self, seconds: float, source: str | None = None, name: str | None = None) -> Answer:
        self._manager.named(source)
        return {"muted": self._mutes.change(source, name, seconds)}

    def add(
        self,
        phrase: str,
        source: str | None = None,
        sounds_like: Sequence[str] = (),
        phones: Sequence[str] = (),
        fa_per_hour: float | None = None,
    ) -> Answer:
        keyword = Keyword(phrase.strip(), tuple(sounds_like), tuple(phones), fa_per_hour)
        lost = self._manager.edit(source, keyword.phrase, [keyword])
        log.info('added the keyword "%s"', phrase)
        return _answer(lost)

    def remove(self, phrase: str, source: str | None = None) -> Answer:
        lost = self._manager.remove(phrase.strip(), source)
        log.info('removed the keyword "%s"', phrase)
        return _answer(lost)

    def reload(self, force: bool = False) -> Answer:
        try:
            lost = self._manager.reload(force)
        except InputError as error:
            log.error("reload refused, so the old configuration stays: %s", error)
            raise
        log.info("reloaded %s", self._manager.config.path)
        return _answer(lost)

    def check(self, source: str | None = None) -> Answer:
        sinks = [self._supervisor.sources[each.name].sink for each in self._manager.named(source)]
        newest = {sink.name: readers[-1] for sink in sinks if (readers := sink.readers)}
        if not newest:
            raise InputError("no stream is open; streamkws ctl status shows the sources")
        return {"sources": check_audio(newest)}


def _answer(lost: Sequence[ChangeLoss]) -> Answer:
    return {"lost": [loss._asdict() for loss in lost]}
