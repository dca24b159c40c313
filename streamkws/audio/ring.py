"""Buffers a bounded amount of audio between capture and decoding."""

import threading
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from streamkws.arrays import Floats

MAX_RUNS = 256
_SAMPLE_BYTES = 4


@dataclass(slots=True)
class _Stretch:
    """A stretch of unbroken audio, with the length of the break before it."""

    gap: int | None
    data: bytearray = field(default_factory=bytearray)


class RingBuffer:
    """Holds the newest `capacity` samples. The writer never waits, and the reader learns of every break.

    It takes memory only for what is unread, so that hundreds of calls do not each pay for their worst case.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._lock = threading.Lock()
        self._runs = deque([_Stretch(None)])
        self.unread = 0
        self.dropped = 0  # samples that gave way, in all

    def write(self, samples: Floats) -> None:
        """Appends samples. When the buffer is full, the oldest ones give way."""
        data = samples.astype(np.float32, copy=False).tobytes()
        with self._lock:
            self._runs[-1].data += data
            self.unread += len(data) // _SAMPLE_BYTES
            if self.unread > self._capacity:
                self._drop(self.unread - self._capacity)

    def skip(self, n_samples: int) -> None:
        """Marks a break in the audio, which may have no length."""
        with self._lock:
            last = self._runs[-1]
            if not last.data:
                last.gap = (last.gap or 0) + n_samples
                return
            self._runs.append(_Stretch(n_samples))
            if len(self._runs) > MAX_RUNS:
                self._drop(len(self._runs[0].data) // _SAMPLE_BYTES)

    def read(self, most: int) -> tuple[int | None, Floats]:
        """Returns the length of the break that comes first, if one does, and unbroken samples after it."""
        with self._lock:
            run = self._runs[0]
            gap, run.gap = run.gap, None
            data = run.data[: most * _SAMPLE_BYTES]
            self._consume(len(data) // _SAMPLE_BYTES)
        return gap, np.frombuffer(data, np.float32)

    def is_empty(self) -> bool:
        with self._lock:
            return not self.unread and self._runs[0].gap is None

    def _consume(self, n_samples: int) -> None:
        del self._runs[0].data[: n_samples * _SAMPLE_BYTES]
        self.unread -= n_samples
        if not self._runs[0].data and len(self._runs) > 1:
            self._runs.popleft()

    def _drop(self, n_samples: int) -> None:
        self.dropped += n_samples
        while n_samples:
            run = self._runs[0]
            taken = min(n_samples, len(run.data) // _SAMPLE_BYTES)
            gap, run.gap = (run.gap or 0) + taken, None
            self._consume(taken)
            self._runs[0].gap = (self._runs[0].gap or 0) + gap
            n_samples -= taken
