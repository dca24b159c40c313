"""The adaptation worker: one thread that updates every profile, so that decoding never waits for one."""

import logging
import weakref
from collections.abc import Callable

from streamkws.daemon.mailbox import Mailbox
from streamkws.daemon.worker import Worker

log = logging.getLogger(__name__)


class Learner:
    """A profile has at most one job here, which is a method of its own."""

    def __init__(self, mailbox: Mailbox) -> None:
        self._worker = Worker("adaptation", mailbox)

    def submit(self, job: Callable[[], None]) -> None:
        """Held weakly: a stream that has ended needs no update, and its features must go with it."""
        waiting = weakref.WeakMethod(job)
        self._worker.submit(lambda: _attempt(waiting()))

    def close(self) -> None:
        """Does not wait, since what is stored does not depend on an update."""
        self._worker.close()


def _attempt(job: Callable[[], None] | None) -> None:
    try:
        if job:
            job()
    except Exception:  # the stream keeps the model that it has
        log.exception("an update of a profile failed")
