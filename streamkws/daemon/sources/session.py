"""One client's conversation, apart from its socket."""

from abc import ABC, abstractmethod
from collections.abc import Collection

from streamkws.daemon.sources import endings
from streamkws.daemon.sources.feed import Feed


class Session(ABC):
    """Takes bytes, and leaves its answers in `outgoing`. It may raise `Malformed` or `Refused`."""

    def __init__(self) -> None:
        self.outgoing = bytearray()
        self.heard_s: float | None = None  # when the last whole message came; a trickle of bytes is not one
        self.finished = False  # the client has said goodbye

    @abstractmethod
    def receive(self, data: bytes, now_s: float) -> None: ...

    @abstractmethod
    def feeds(self) -> Collection[Feed]:
        """Its open streams."""

    def tick(self, now_s: float) -> None:
        for feed in self.feeds():
            feed.settle_if_quiet(now_s)

    def should_wait(self, now_s: float) -> bool:
        return any(feed.should_wait(now_s) for feed in self.feeds())

    def ending_at_close(self) -> str:
        """Why its streams end, if the client closes the connection now."""
        return endings.DISCONNECTED

    def end(self, reason: str) -> None:
        """Called once, last. What it adds to `outgoing` is sent if the socket takes it at once."""
        for feed in self.feeds():
            feed.close(reason)
