"""Accepts the clients of the ZeroMQ sockets, up to a limit, and passes their bytes on.

libzmq accepts every connection, has no way to refuse one, and aborts the process when an ipc:// client finds
no descriptor left (`ipc_listener_t::accept` in 4.3.5). It therefore listens only where no client can reach.
"""

import contextlib
import logging
import math
import selectors
import socket
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from streamkws.daemon.sources import descriptors
from streamkws.daemon.sources.rejections import REPORT_INTERVAL_S
from streamkws.daemon.threads import Mailbox

log = logging.getLogger(__name__)

INNER_BACKLOG = 2  # connections that libzmq has yet to take a descriptor for
FLUSH_S = 0.3
_READ_BYTES = 1 << 16
_DESCRIPTORS_NEEDED = 4 + INNER_BACKLOG  # three for this client, and one for each that libzmq may be behind
_ACCEPT_FAILURE_WAIT_S = 0.01


@dataclass(eq=False)
class Listener:
    """A socket that clients connect to, and the private one of libzmq that they are passed on to."""

    socket: socket.socket
    endpoint: str
    inner: Path  # where libzmq listens
    rank: descriptors.Rank
    n_clients: int = 0
    n_refused: int = 0  # since the last report
    reported_s: float = -math.inf


@dataclass(eq=False)
class _Side:
    """A connection to a client, or the one to libzmq on its behalf."""

    socket: socket.socket
    listener: Listener
    other: "_Side" = field(init=False)
    unsent: bytes = b""  # nothing more is read from the other side until this has gone


class Relay:
    """Copies bytes between clients and libzmq, in its own thread. Add all listeners before `start`."""

    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._bell, self._ringer = socket.socketpair()
        self._selector.register(self._bell, selectors.EVENT_READ)
        self._sockets = {self._bell, self._ringer}
        self._thread: threading.Thread | None = None

    def add(self, listener: Listener) -> None:
        listener.socket.setblocking(False)
        self._sockets.add(listener.socket)
        self._selector.register(listener.socket, selectors.EVENT_READ, listener)

    def start(self, mailbox: Mailbox) -> None:
        self._thread = mailbox.start_thread("relay", self._run)

    def close(self) -> None:
        """Passes on what the clients have room for, and closes. Call it once libzmq has sent its last."""
        self._ringer.send(b"\0")
        if self._thread:
            self._thread.join()
        self._selector.close()
        for each in self._sockets:
            each.close()

    def _run(self) -> None:
        deadline_s = math.inf
        while time.monotonic() < deadline_s and (
            ready := self._selector.select(None if deadline_s == math.inf else 0)
        ):
            for key, events in ready:
                if isinstance(key.data, Listener):
                    self._accept(key.data)
                elif isinstance(key.data, _Side):
                    self._serve(key.data, events)
                else:
                    self._selector.unregister(self._bell)
                    deadline_s = time.monotonic() + FLUSH_S

    def _accept(self, listener: Listener) -> None:
        # Each listener has only a share, so that idle subscribers keep out neither calls nor control.
        has_room = listener.n_clients < descriptors.share() and descriptors.has_room_for(
            listener.rank, _DESCRIPTORS_NEEDED
        )
        try:
            with contextlib.ExitStack() as refusal:
                client = refusal.enter_context(listener.socket.accept()[0])
                if not has_room:
                    _report_refusal(listener)
                    return
                if client.family != socket.AF_UNIX:
                    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                inner = refusal.enter_context(socket.socket(socket.AF_UNIX))
                inner.connect(str(listener.inner))
                refusal.pop_all()
        except OSError:
            time.sleep(_ACCEPT_FAILURE_WAIT_S)  # the listener may stay readable
            return
        listener.n_clients += 1
        one, other = _Side(client, listener), _Side(inner, listener)
        one.other, other.other = other, one
        for side in (one, other):
            side.socket.setblocking(False)
            self._sockets.add(side.socket)
            self._watch(side)

    def _serve(self, side: _Side, events: int) -> None:
        if side.socket not in self._sockets:  # its other side ended in this same turn
            return
        try:
            if events & selectors.EVENT_WRITE:
                _send(side)
            if events & selectors.EVENT_READ and not side.other.unsent:
                if not (data := side.socket.recv(_READ_BYTES)):
                    raise ConnectionError
                side.other.unsent = data
                _send(side.other)
        except BlockingIOError:
            pass
        except OSError:
            self._drop(side)
            return
        self._watch(side)
        self._watch(side.other)

    def _watch(self, side: _Side) -> None:
        with contextlib.suppress(KeyError):
            self._selector.unregister(side.socket)
        reading = 0 if side.other.unsent else selectors.EVENT_READ
        if events := reading | (selectors.EVENT_WRITE if side.unsent else 0):
            self._selector.register(side.socket, events, side)

    def _drop(self, side: _Side) -> None:
        side.listener.n_clients -= 1
        for each in (side.socket, side.other.socket):
            with contextlib.suppress(KeyError):
                self._selector.unregister(each)
            self._sockets.remove(each)
            each.close()


def _send(side: _Side) -> None:
    with contextlib.suppress(BlockingIOError):
        side.unsent = side.unsent[side.socket.send(side.unsent) :]


def _report_refusal(listener: Listener) -> None:
    listener.n_refused += 1
    if (now_s := time.monotonic()) >= listener.reported_s + REPORT_INTERVAL_S:
        log.warning(
            "refused %d client(s) at %s, which has %d; raise the hard limit of open files",
            listener.n_refused,
            listener.endpoint,
            listener.n_clients,
        )
        listener.n_refused, listener.reported_s = 0, now_s
