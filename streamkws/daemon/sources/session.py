"""Gives the protocols over TCP what they share: an interface, and the parsing of untrusted JSON."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any

from streamkws.daemon.sources.playout import Playout
from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.source import Ending

JsonObject = dict[str, Any]


class Session(ABC):
    """One client's conversation, apart from its socket.

    It takes bytes, leaves its answers in `outgoing`, and may raise `Malformed` or `Refused`.
    """

    def __init__(self) -> None:
        self.outgoing = bytearray()
        self.heard_s: float | None = None  # when the last whole message came; a trickle of bytes is not one
        self.finished = False  # the client has said goodbye

    @abstractmethod
    def receive(self, data: bytes, now_s: float) -> None: ...

    @abstractmethod
    def playouts(self) -> Collection[Playout]:
        """Returns the playouts of its open streams."""

    def tick(self, now_s: float) -> None:
        for playout in self.playouts():
            playout.settle_if_quiet(now_s)

    def should_wait(self, now_s: float) -> bool:
        return any(playout.should_wait(now_s) for playout in self.playouts())

    def ending_at_close(self) -> Ending:
        """Returns why its streams end, if the client closes the connection now."""
        return Ending.DISCONNECTED

    def end(self, reason: Ending) -> None:
        """Closes its streams, once and last. What it adds to `outgoing` is sent if that needs no wait."""
        for playout in self.playouts():
            playout.stream.close(reason)


def load_object(data: bytes | bytearray) -> JsonObject:
    try:
        return as_object(json.loads(data.decode()))
    except (ValueError, RecursionError) as error:
        raise Malformed("invalid JSON") from error


def as_object(value: object) -> JsonObject:
    if not isinstance(value, dict):
        raise Malformed("invalid message")
    return value
