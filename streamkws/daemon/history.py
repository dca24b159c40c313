"""The latest events, for subscribers that missed them."""

import bisect
import itertools
import json
import time
from collections import deque

MAX_BYTES = 32_000_000
PAGE = 100  # events in one answer


class History:
    def __init__(self, most: int) -> None:
        self.most = most
        self.last_seq = 0
        self._entries: deque[tuple[float, bytes]] = deque()
        self._bytes = 0

    def add(self, body: bytes) -> None:
        self.last_seq += 1
        self._entries.append((time.monotonic(), body))
        self._bytes += len(body)
        while len(self._entries) > self.most or self._bytes > MAX_BYTES:
            self._bytes -= len(self._entries.popleft()[1])

    def page(self, first: int, within_s: float) -> dict[str, object]:
        """The kept events from `first` on. The answer's `first` skips those that are too old to want."""
        oldest = self.last_seq - len(self._entries) + 1
        if n_old := bisect.bisect(self._entries, time.monotonic() - within_s, key=lambda entry: entry[0]):
            first = max(first, oldest + n_old)
        at = max(0, first - oldest)
        entries = itertools.islice(self._entries, at, at + PAGE)
        return {"first": first, "events": [json.loads(body) for _, body in entries]}
