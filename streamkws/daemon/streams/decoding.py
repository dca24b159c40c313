"""Runs the decoding threads. Each wakes on a tick, and feeds all its streams to the network at once."""

import math
import threading
import time
from collections.abc import Sequence

from streamkws.daemon.config import Limits
from streamkws.daemon.sources.source import Ending
from streamkws.daemon.streams.capacity import Capacity
from streamkws.daemon.streams.reader import StreamReader
from streamkws.daemon.streams.writer import StreamWriter
from streamkws.daemon.threads import Mailbox

TICK_S = 0.08  # a longer one makes larger batches, which cost less, and later events
IDLE_TICK_S = 0.25  # also with one stream, which has no others to wait for, and wakes the thread itself
ENDING_COST_S = 0.5  # settling a stream takes about as long as decoding this much audio


class DecodeWorker:
    """Decodes a share of the streams. `run` has a thread to itself, and any thread may call the rest."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._readers: dict[StreamWriter, StreamReader] = {}
        self._hurried: set[StreamWriter] = set()
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._deadline_s = math.inf
        self.turned_s = time.monotonic()  # when it last finished a turn, with or without audio

    @property
    def n_streams(self) -> int:
        return len(self._readers)

    def take(self, reader: StreamReader) -> None:
        reader.writer.hurry, reader.writer.is_alone = self._hurry, lambda: self.n_streams == 1
        with self._lock:
            self._readers[reader.writer] = reader
        self._wake.set()

    def stop(self, deadline_s: float) -> None:
        """Makes `run` end every stream and return. What is not decoded by the deadline is dropped."""
        self._deadline_s = deadline_s
        self._wake.set()

    def run(self) -> None:
        ticked_s = 0.0
        while self._deadline_s == math.inf:
            tick_s = TICK_S if self.n_streams > 1 else IDLE_TICK_S
            self._wake.wait(ticked_s + tick_s - time.monotonic())
            self._wake.clear()
            with self._lock:
                hurried, self._hurried = self._hurried, set()
                if time.monotonic() >= ticked_s + tick_s:
                    ticked_s, readers = time.monotonic(), list(self._readers.values())
                else:
                    readers = [self._readers[writer] for writer in hurried if writer in self._readers]
            self._turn(readers)
        while readers := list(self._readers.values()):
            for reader in readers:
                reader.writer.close(Ending.STOPPED)
                if time.monotonic() >= self._deadline_s:
                    self._end(reader)
            self._turn(list(self._readers.values()))

    def _hurry(self, writer: StreamWriter) -> None:
        if writer not in self._hurried:
            with self._lock:
                self._hurried.add(writer)
            self._wake.set()

    def _turn(self, readers: Sequence[StreamReader]) -> None:
        from streamkws.stream import feed_together  # slow to import, and mistakes should be reported at once

        began_s, audio_s = time.monotonic(), 0.0
        blocks = {}
        for reader in readers:
            if len(block := reader.prepare()):
                blocks[reader.stream] = block
                audio_s += len(block) / reader.writer.sample_rate
        found = feed_together(blocks) if blocks else {}
        for reader in readers:
            reader.conclude(found.get(reader.stream, []))
        for reader in readers:
            writer = reader.writer
            is_closed = writer.ending is not None  # read first: its last audio was written before it closed
            if not writer.ring.is_empty():
                if is_closed or writer.is_behind():
                    self._hurry(writer)
            elif is_closed:
                if time.monotonic() < self._deadline_s:
                    reader.report(reader.stream.skip(0))  # as `finish`, which refuses a stream of NaN
                self._end(reader)
                audio_s += ENDING_COST_S
        self.turned_s = time.monotonic()
        self._capacity.record(self.turned_s - began_s, audio_s)

    def _end(self, reader: StreamReader) -> None:
        with self._lock:
            del self._readers[reader.writer]
        reader.end()


class DecodePool:
    """Starts the decoding threads, and gives each new stream to the one that has the fewest."""

    def __init__(self, n_threads: int, mailbox: Mailbox) -> None:
        self.limits = Limits()
        self.capacity = Capacity(n_threads)
        self.admitting = threading.Lock()  # guards `n_open`, here and in each source
        self.n_open = 0
        self._workers = [DecodeWorker(self.capacity) for _ in range(n_threads)]
        self._threads = [
            mailbox.start_thread(f"decoding {number}", worker.run)
            for number, worker in enumerate(self._workers, 1)
        ]

    @property
    def n_threads(self) -> int:
        return len(self._workers)

    @property
    def n_streams(self) -> int:
        return sum(worker.n_streams for worker in self._workers)

    def room(self) -> int:
        """Returns how many streams there is time for, those that are open included."""
        return int(self.limits.max_load / self.capacity.share_of_one_stream())

    def load(self) -> float:
        return self.n_streams * self.capacity.share_of_one_stream()

    def turned_s(self) -> float:
        """Returns a time since which every thread has finished a turn."""
        return min(worker.turned_s for worker in self._workers)

    def take(self, reader: StreamReader) -> None:
        min(self._workers, key=lambda worker: worker.n_streams).take(reader)

    def stop(self, deadline_s: float, grace_s: float) -> None:
        """Decodes until the deadline, and waits `grace_s` more for a turn that is under way."""
        for worker in self._workers:
            worker.stop(deadline_s)
        for thread in self._threads:
            thread.join(max(0.0, deadline_s + grace_s - time.monotonic()))
