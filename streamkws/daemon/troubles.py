"""Reports of overload and bad input, gathered so that a flood cannot fill the log or the history."""

import logging
import time
from collections.abc import Iterator

from streamkws.daemon.admission import REFUSALS
from streamkws.daemon.events import Event
from streamkws.daemon.intake import SourceIntake
from streamkws.daemon.sources.listening import show
from streamkws.daemon.sources.rejections import REMEDIES, REPORT_INTERVAL_S

log = logging.getLogger(__name__)


class Troubles:
    """Watches one source's counts."""

    def __init__(self, intake: SourceIntake) -> None:
        self._intake = intake
        self._reported: dict[tuple[str, str], tuple[float, float]] = {}  # the total, and when

    def report(self, at_once: bool = False) -> None:
        name, emit = self._intake.name, self._intake.emit
        for what, cause, amount in self._news(at_once):
            if what == "refused":
                log.warning("%s: refused %d new stream(s): %s", name, amount, REFUSALS[cause])
                emit(Event("overload", name, body={"cause": cause, "refused": int(amount), "dropped": 0.0}))
            elif what == "dropped":
                log.warning("%s: dropped %.2f s of audio, because decoding fell behind", name, amount)
                emit(Event("overload", name, body={"cause": cause, "refused": 0, "dropped": amount}))
            elif what == "lost":
                log.warning("%s: %.2f s of audio never arrived from the device or the network", name, amount)
            else:
                sender = self._intake.last_rejected[cause]
                whom = f", the last from {show(sender)}" if sender else ""
                remedy = f"; {REMEDIES[cause]}" if cause in REMEDIES else ""
                log.warning("%s: rejected %d time(s)%s: %s%s", name, amount, whom, cause, remedy)

    def _news(self, at_once: bool) -> Iterator[tuple[str, str, float]]:
        amounts, now_s = self._intake.amounts(), time.monotonic()
        totals = {("dropped", "backlog"): amounts["dropped"], ("lost", ""): amounts["lost"]}
        for what in ("refused", "rejected"):
            totals |= {(what, cause): n for cause, n in self._intake.counts(what).items()}
        for key, total in totals.items():
            before, reported_s = self._reported.get(key, (0, now_s - REPORT_INTERVAL_S))
            if total > before and (at_once or reported_s <= now_s - REPORT_INTERVAL_S):
                self._reported[key] = total, now_s
                yield *key, round(total - before, 4)
