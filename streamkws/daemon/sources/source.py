"""Defines what a live source of audio is, and what the daemon offers it."""

import enum
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, runtime_checkable

from streamkws.arrays import Floats
from streamkws.detection import Detection

Sender = tuple[str, int]  # a socket's peer
Reply = Callable[[Detection | None], None]

LOWEST_RATE, HIGHEST_RATE = 8000, 192_000
MAX_CHANNELS = 64


class Ending(enum.StrEnum):
    """Why a stream ends, as its `stream_end` event gives it."""

    FINISHED = "finished"  # the sender said so, or its audio came to an end
    DISCONNECTED = "disconnected"  # the connection closed without a word
    IDLE = "idle"  # nothing came for too long
    MALFORMED = "malformed"  # the sender broke the protocol or a limit
    FORMAT_CHANGED = "format changed"  # a new stream follows, at the new rate
    REFUSED = "refused"  # the daemon had no room for another stream of the same call
    LOST = "lost"  # the device failed
    STOPPED = "stopped"  # the daemon is stopping, or a reload removed the source


class Refused(Exception):
    """No new stream can be taken now. The daemon has already reported why."""


class LiveStream(Protocol):
    """An open stream, as its source sees it. No method waits, and one thread at a time may call them."""

    def write(self, samples: Floats, lost_before: int = 0) -> None:
        """Hands over mono samples that follow `lost_before` samples of lost audio."""

    def pause(self, samples: int = 0) -> None:
        """Marks a silence that the sender meant: settles what is pending, and moves the clock on."""

    def dtmf(self, digit: str) -> None: ...

    def backlog(self) -> int:
        """Counts the samples not yet decoded. A source that can hold its sender keeps it under 1 s."""

    def close(self, reason: Ending) -> None:
        """Ends the stream, after what is buffered has been decoded."""


class Sink(Protocol):
    """Where one source opens its streams and reports its state. Any thread may use it."""

    def open(
        self,
        sample_rate: int,
        *,
        identity: str | None = None,
        details: Mapping[str, str] | None = None,
        reply: Reply | None = None,
    ) -> LiveStream:
        """Opens a stream, or raises `Refused`.

        A decoding thread calls `reply` with each detection, and with None at the end.
        """

    def phrases(self) -> Sequence[str]:
        """Returns the source's keywords at this moment."""

    def lost(self, cause: str) -> None:
        """Reports that the source cannot hear. Saying it again changes nothing."""

    def back(self) -> None:
        """Reports that the source hears, for the first time or again."""

    def full(self, is_full: bool) -> None:
        """Says whether a new sender would now be turned away before it could open a stream."""

    def rejected(self, cause: str, sender: Sender | None = None) -> None:
        """Counts a bad packet, client or sender. `cause` is one of a few fixed phrases."""


class Capture(Protocol):
    """A source that holds its socket or device, and is ready to run."""

    def run(self, sink: Sink, stopping: threading.Event) -> None:
        """Delivers streams until `stopping` is set, then closes them within 0.3 s. It has its own thread.

        That thread tests `stopping` or waits for it every few seconds, or else it counts as hung.
        """

    def close(self) -> None:
        """Lets go of what `prepare` took, whether or not it ran."""


class Source(Protocol):
    """A source's immutable settings. A reload leaves it running if the new ones are equal."""

    @property
    def name(self) -> str: ...

    @property
    def port_or_pipe(self) -> str | None:
        """Names the port or pipe that no other source can have too, if there is one."""

    def prepare(self) -> Capture:
        """Binds sockets and opens files, or raises `InputError`."""


@runtime_checkable
class UsesFiles(Protocol):
    """A source whose settings can be valid while the files that they name are not."""

    def check_files(self) -> None:
        """Raises the `InputError` that `prepare` would raise for them. It takes and makes nothing."""
