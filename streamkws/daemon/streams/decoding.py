"""The decoding threads. Each wakes on a tick, and feeds all its streams to the network in one batch."""

import math
import threading
import time
from collections.abc import Sequence

from streamkws.daemon.config import Limits
from streamkws.daemon.sources import endings
from streamkws.daemon.streams.capacity import Capacity
from streamkws.daemon.streams.reader import LiveLine
from streamkws.daemon.threads import Mailbox

TICK_S = 0.08  # a longer one makes larger batches, which cost less, and later events
IDLE_TICK_S = 0.25  # also with one stream, which has no others to wait for, and wakes the thread itself
ENDING_COST_S = 0.5  # settling a stream takes about as long as decoding this much audio


class DecodeWorker:
    """`run` has a thread to itself; any thread may call the rest."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._lines: dict[LiveLine, None] = {}
        self._hurried: set[LiveLine] = set()
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._deadline_s = math.inf
        self.turned_s = time.monotonic()  # when it last finished a turn, with or without audio

    @property
    def n_lines(self) -> int:
        return len(self._lines)

    def take(self, line: LiveLine) -> None:
        line.hurry, line.is_alone = self._hurry, lambda: self.n_lines == 1
        with self._lock:
            self._lines[line] = None
        self._wake.set()

    def stop(self, deadline_s: float) -> None:
        """Makes `run` end every stream and return. What is not decoded by the deadline is dropped."""
        self._deadline_s = deadline_s
        self._wake.set()

    def run(self) -> None:
        ticked_s = 0.0
        while self._deadline_s == math.inf:
            tick_s = TICK_S if self.n_lines > 1 else IDLE_TICK_S
            self._wake.wait(ticked_s + tick_s - time.monotonic())
            self._wake.clear()
            with self._lock:
                hurried, self._hurried = self._hurried, set()
                if time.monotonic() >= ticked_s + tick_s:
                    ticked_s, lines = time.monotonic(), list(self._lines)
                else:
                    lines = [line for line in hurried if line in self._lines]
            self._turn(lines)
        while lines := list(self._lines):
            for line in lines:
                line.close(endings.STOPPED)
                if time.monotonic() >= self._deadline_s:
                    self._end(line)
            self._turn(list(self._lines))

    def _hurry(self, line: LiveLine) -> None:
        if line not in self._hurried:
            with self._lock:
                self._hurried.add(line)
            self._wake.set()

    def _turn(self, lines: Sequence[LiveLine]) -> None:
        from streamkws.stream import feed_together  # slow to import, and mistakes should be reported at once

        began_s, audio_s = time.monotonic(), 0.0
        blocks = {}
        for line in lines:
            if len(block := line.prepare()):
                blocks[line.stream] = block
                audio_s += len(block) / line.sample_rate
        found = feed_together(blocks) if blocks else {}
        for line in lines:
            line.conclude(found.get(line.stream, []))
        for line in lines:
            is_closed = line.ending is not None  # read first: its last audio was written before it closed
            if not line.is_drained():
                if is_closed or line.is_behind():
                    self._hurry(line)
            elif is_closed:
                if time.monotonic() < self._deadline_s:
                    line.report(line.stream.skip(0))  # as `finish`, which refuses a stream of NaN
                self._end(line)
                audio_s += ENDING_COST_S
        self.turned_s = time.monotonic()
        self._capacity.record(self.turned_s - began_s, audio_s)

    def _end(self, line: LiveLine) -> None:
        with self._lock:
            del self._lines[line]
        line.end()


class DecodePool:
    def __init__(self, n_threads: int, mailbox: Mailbox) -> None:
        self.limits = Limits()
        self.capacity = Capacity(n_threads)
        self._workers = [DecodeWorker(self.capacity) for _ in range(n_threads)]
        self._threads = [
            mailbox.start_thread(f"decoding {number}", worker.run)
            for number, worker in enumerate(self._workers, 1)
        ]

    @property
    def n_threads(self) -> int:
        return len(self._workers)

    @property
    def n_lines(self) -> int:
        return sum(worker.n_lines for worker in self._workers)

    def room(self) -> int:
        """How many streams there is time for, those that are open included."""
        return int(self.limits.max_load / self.capacity.share_of_one_stream())

    def load(self) -> float:
        return self.n_lines * self.capacity.share_of_one_stream()

    def turned_s(self) -> float:
        """Every thread has finished a turn since this time."""
        return min(worker.turned_s for worker in self._workers)

    def take(self, line: LiveLine) -> None:
        min(self._workers, key=lambda worker: worker.n_lines).take(line)

    def stop(self, deadline_s: float, grace_s: float) -> None:
        """Decodes until the deadline, and waits `grace_s` more for a turn that is under way."""
        for worker in self._workers:
            worker.stop(deadline_s)
        for thread in self._threads:
            thread.join(max(0.0, deadline_s + grace_s - time.monotonic()))
