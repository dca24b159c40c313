"""The decoding threads, and which new streams they take."""

import time

from streamkws.daemon.capacity import Capacity
from streamkws.daemon.config import Limits
from streamkws.daemon.decoding import Decoder
from streamkws.daemon.line import LiveLine
from streamkws.daemon.mailbox import Mailbox


class Pool:
    def __init__(self, n_threads: int, mailbox: Mailbox) -> None:
        self.limits = Limits()
        self.capacity = Capacity(n_threads)
        self._decoders = [Decoder(self.capacity) for _ in range(n_threads)]
        self._threads = [
            mailbox.start_thread(f"decoding {number}", decoder.run)
            for number, decoder in enumerate(self._decoders, 1)
        ]

    @property
    def n_threads(self) -> int:
        return len(self._decoders)

    @property
    def n_lines(self) -> int:
        return sum(decoder.n_lines for decoder in self._decoders)

    def room(self) -> int:
        """How many streams there is time for, those that are open included."""
        return int(self.limits.max_load / self.capacity.share_of_one_stream())

    def load(self) -> float:
        return self.n_lines * self.capacity.share_of_one_stream()

    def turned_s(self) -> float:
        """Every thread has finished a turn since this time."""
        return min(decoder.turned_s for decoder in self._decoders)

    def take(self, line: LiveLine) -> None:
        min(self._decoders, key=lambda decoder: decoder.n_lines).take(line)

    def stop(self, deadline_s: float, grace_s: float) -> None:
        """Decodes until the deadline, and waits `grace_s` more for a turn that is under way."""
        for decoder in self._decoders:
            decoder.stop(deadline_s)
        for thread in self._threads:
            thread.join(max(0.0, deadline_s + grace_s - time.monotonic()))
