"""What the control socket can be asked."""

import logging
from collections.abc import Callable, Sequence

from streamkws.daemon.control.losses import Loss
from streamkws.daemon.control.mutes import Mutes
from streamkws.daemon.control.reconfiguration import Setup
from streamkws.daemon.control.requests import Answer, Command
from streamkws.daemon.streams.audio_check import check_audio
from streamkws.daemon.streams.supervisor import Pipeline
from streamkws.errors import InputError
from streamkws.keyword import Keyword

log = logging.getLogger(__name__)


class Commands:
    def __init__(self, setup: Setup, pipeline: Pipeline, mutes: Mutes, status: Callable[[], Answer]) -> None:
        self._setup, self._pipeline, self._mutes = setup, pipeline, mutes
        self.table = {
            "status": Command(status),
            "list": Command(self.list_keywords),
            "mute": Command(self.mute, is_slow=True, worker=mutes.worker),
            "add": Command(self.add, is_slow=True),
            "remove": Command(self.remove, is_slow=True),
            "reload": Command(self.reload, is_slow=True),
            "check": Command(self.check, is_slow=True),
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
            for each in self._setup.named(source)
            for keyword in each.settings.keywords
        ]
        return {"keywords": keywords}

    def mute(self, seconds: float, source: str | None = None, name: str | None = None) -> Answer:
        self._setup.named(source)
        return {"muted": self._mutes.change(source, name, seconds)}

    def add(
        self,
        phrase: str,
        source: str | None = None,
        sounds_like: Sequence[str] = (),
        phones: Sequence[str] = (),
        fa_per_hour: float | None = None,
    ) -> Answer:
        lost = self._setup.add(
            Keyword(phrase.strip(), tuple(sounds_like), tuple(phones), fa_per_hour), source
        )
        log.info('added the keyword "%s"', phrase)
        return _answer(lost)

    def remove(self, phrase: str, source: str | None = None) -> Answer:
        lost = self._setup.remove(phrase.strip(), source)
        log.info('removed the keyword "%s"', phrase)
        return _answer(lost)

    def reload(self, force: bool = False) -> Answer:
        try:
            lost = self._setup.reload(force)
        except InputError as error:
            log.error("reload refused, so the old configuration stays: %s", error)
            raise
        log.info("reloaded %s", self._setup.config.path)
        return _answer(lost)

    def check(self, source: str | None = None) -> Answer:
        intakes = [self._pipeline.sources[each.name].intake for each in self._setup.named(source)]
        newest = {intake.name: lines[-1] for intake in intakes if (lines := intake.lines)}
        if not newest:
            raise InputError("no stream is open; streamkws ctl status shows the sources")
        return {"sources": check_audio(newest)}


def _answer(lost: Sequence[Loss]) -> Answer:
    return {"lost": [loss._asdict() for loss in lost]}
