"""Runs several jobs at once, with the output that one after another would give."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from queue import SimpleQueue
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

MOST_AHEAD = 1024  # jobs whose results may wait in memory for an earlier, longer one


def in_order(
    work: Callable[[Task], Iterable[list[Result]]], jobs: Iterable[Task], n_threads: int
) -> Generator[Result, None, None]:
    """Yields the jobs' results in order, those of the earliest unfinished job as they are made.

    Closing the generator ends each job at its next batch, so a long job should give empty ones too.
    """
    if n_threads == 1:
        for job in jobs:
            yield from chain.from_iterable(work(job))
        return
    stopping = threading.Event()
    begun: deque[tuple[Future[None], SimpleQueue[list[Result] | None]]] = deque()

    def fill(job: Task, batches: SimpleQueue[list[Result] | None]) -> None:
        try:
            for batch in work(job):
                if stopping.is_set():
                    return
                if batch:
                    batches.put(batch)
        finally:
            batches.put(None)

    def drain_earliest() -> Iterator[Result]:
        future, batches = begun.popleft()
        while batch := batches.get():
            yield from batch
        future.result()

    pool = ThreadPoolExecutor(n_threads)
    try:
        for job in jobs:
            batches: SimpleQueue[list[Result] | None] = SimpleQueue()
            begun.append((pool.submit(fill, job, batches), batches))
            if len(begun) > MOST_AHEAD:
                yield from drain_earliest()
        while begun:
            yield from drain_earliest()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
