"""A thread for slow jobs. It runs one at a time, so changes cannot overtake each other."""

import queue
from collections.abc import Callable

from streamkws.daemon.mailbox import Mailbox

MAX_WAITING = 16


class Worker:
    def __init__(self, name: str, mailbox: Mailbox) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        mailbox.start_thread(name, self._run)

    def is_full(self) -> bool:
        return self._jobs.qsize() >= MAX_WAITING

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)

    def close(self) -> None:
        """Does not wait: a stop must not depend on how long a job takes."""
        self._jobs.put(None)

    def _run(self) -> None:
        while job := self._jobs.get():
            job()
