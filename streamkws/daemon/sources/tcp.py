"""Serves all the TCP clients of a source from one thread.

It reads on a tick instead of waking for each packet, so several packets share one system call and one
decoding. Nothing in it waits for a client.
"""

import contextlib
import logging
import selectors
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from streamkws.daemon.sources import descriptors, listening, rejections
from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.session import Session
from streamkws.daemon.sources.source import Ending, Refused, Sender, Sink
from streamkws.settings import values

log = logging.getLogger(__name__)

KEYS = (*listening.KEYS, "max_connections")

CALL_TICK_S = 0.06
GREETING_S = 10.0  # for the first whole message
READ_BYTES = 16384  # at most a second of 16-bit audio
MAX_UNSENT_BYTES = 1 << 20

_HURRIED_TICK_S = 0.005
_EMPTY_WAIT_S = 0.1
_ACCEPTS_PER_TICK = 128
_YIELDS_ITS_PLACE_S = 1.0

# Takes the source's sink and the client's address.
NewSession = Callable[[Sink, str], Session]


@dataclass(frozen=True)
class TcpSettings:
    """Where a TCP source listens, and how many clients it takes."""

    listening: listening.ListenSettings
    max_connections: int


@dataclass(frozen=True)
class TcpSource:
    """The part of a `Source` that the protocols over TCP share."""

    name: str
    server: TcpSettings

    @property
    def port_or_pipe(self) -> str:
        return f"TCP {self.server.listening}"


def parse(fields: values.Fields, default_port: int) -> TcpSettings:
    return TcpSettings(
        listening.parse(fields, default_port, default_idle_s=60),
        values.whole_or(fields, "max_connections", 1024, 1, 65536),
    )


@dataclass(eq=False)
class _Client:
    socket: socket.socket
    address: Sender
    session: Session
    connected_s: float


class TcpServer:
    """Runs a `Session` for each client. One that is turned away or dropped is sent `hang_up`."""

    def __init__(
        self, source: TcpSource, new_session: NewSession, tick_s: float = CALL_TICK_S, hang_up: bytes = b""
    ) -> None:
        self._name, self._settings = source.name, source.server
        self._new_session, self._tick_s, self._hang_up = new_session, tick_s, hang_up
        self._listener = source.server.listening.bind(socket.SOCK_STREAM)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._clients: dict[_Client, None] = {}  # oldest first
        self._hurried: set[_Client] = set()  # new, or with more audio than one read could take

    def run(self, sink: Sink, stopping: threading.Event) -> None:
        sink.back()
        log.info("%s: listening on %s", self._name, self._settings.listening)
        try:
            tick_s = 0.0
            while not stopping.is_set():
                if not self._clients:
                    self._selector.select(_EMPTY_WAIT_S)
                if on_tick := (now_s := time.monotonic()) >= tick_s:
                    tick_s = now_s + self._tick_s
                if self._turn(sink, list(self._clients if on_tick else self._hurried)):
                    self._accept(sink, time.monotonic())
                is_at_limit = len(self._clients) >= self._settings.max_connections
                sink.full(is_at_limit or not descriptors.has_room_for(descriptors.Rank.SENDER))
                hurried = self._hurried or not self._clients
                stopping.wait(_HURRIED_TICK_S if hurried else tick_s - time.monotonic())
            self._turn(sink, list(self._clients))
        finally:
            for client in list(self._clients):
                self._drop(client, Ending.STOPPED)

    def close(self) -> None:
        self._selector.close()
        self._listener.close()

    def _turn(self, sink: Sink, clients: list[_Client]) -> bool:
        """Serves these clients, and returns True if a new one is waiting."""
        now_s = time.monotonic()  # before looking, so that a stall of this thread is not taken for a client's
        readable = {key.data for key, _ in self._selector.select(0)}
        self._hurried.clear()
        for client in clients:
            if reason := self._serve_guarded(client, client in readable, sink, now_s):
                self._drop(client, reason)
        return None in readable

    def _serve_guarded(self, client: _Client, readable: bool, sink: Sink, now_s: float) -> Ending | None:
        """Serves one client, and returns why its connection must end, if it must."""
        try:
            return self._serve(client, readable, now_s)
        except Malformed as error:
            sink.rejected(str(error), client.address)
            return Ending.MALFORMED
        except Refused:
            return Ending.REFUSED
        except OSError:
            return Ending.DISCONNECTED
        except Exception:  # a bug that one client trips must not end the others' calls
            log.exception("%s: dropped a client after an internal error", self._name)
            sink.rejected("internal error", client.address)
            return Ending.MALFORMED

    def _serve(self, client: _Client, readable: bool, now_s: float) -> Ending | None:
        session = client.session
        if readable and session.should_wait(now_s):
            session.heard_s = now_s
            self._hurried.add(client)
        elif readable:
            with contextlib.suppress(BlockingIOError):
                if not (data := client.socket.recv(READ_BYTES)):
                    return session.ending_at_close()
                session.receive(data, now_s)
                if len(data) == READ_BYTES and session.playouts():
                    self._hurried.add(client)
        if session.finished:
            return Ending.FINISHED
        session.tick(now_s)
        if session.outgoing:
            _send(client)
            if len(session.outgoing) > MAX_UNSENT_BYTES:
                raise Malformed("client does not read")
        idle_s = self._settings.listening.idle_s
        if session.heard_s is None:
            if now_s - client.connected_s > min(GREETING_S, idle_s):
                raise Malformed("no greeting in time")
        elif now_s - session.heard_s > idle_s:
            return Ending.IDLE
        return None

    def _accept(self, sink: Sink, now_s: float) -> None:
        for _ in range(_ACCEPTS_PER_TICK):
            has_descriptor = descriptors.has_room_for(descriptors.Rank.SENDER)
            if not has_descriptor and self._make_room(sink, now_s):
                return  # the next turn tells whether anyone still waits for that place
            try:
                connection, address = self._listener.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError:
                sink.rejected(rejections.NO_DESCRIPTORS)
                time.sleep(self._tick_s)  # the listener stays readable
                return
            connection.setblocking(False)
            if cause := self._refusal(sink, address, has_descriptor, now_s):
                sink.rejected(cause, address)
                _close(connection, self._hang_up)
            else:
                _reset_at_close(connection, True)
                session = self._new_session(sink, listening.show(address))
                client = _Client(connection, address, session, now_s)
                self._clients[client] = None
                self._selector.register(connection, selectors.EVENT_READ, client)
                self._hurried.add(client)

    def _refusal(self, sink: Sink, address: Sender, has_descriptor: bool, now_s: float) -> str | None:
        if not self._settings.listening.allows(address[0]):
            return rejections.NOT_ALLOWED
        if not has_descriptor:
            return rejections.NO_DESCRIPTORS
        if len(self._clients) < self._settings.max_connections or self._make_room(sink, now_s):
            return None
        return rejections.TOO_MANY_CONNECTIONS

    def _make_room(self, sink: Sink, now_s: float) -> bool:
        """Drops a connection that has said nothing, so that it keeps out none that will speak."""
        silent = next((client for client in self._clients if client.session.heard_s is None), None)
        if silent is None or now_s - silent.connected_s < _YIELDS_ITS_PLACE_S:
            return False
        sink.rejected("no greeting in time", silent.address)
        self._drop(silent, Ending.IDLE)
        return True

    def _drop(self, client: _Client, reason: Ending) -> None:
        del self._clients[client]
        self._hurried.discard(client)
        self._selector.unregister(client.socket)
        client.session.end(reason)
        _close(client.socket, client.session.outgoing + (b"" if reason == Ending.FINISHED else self._hang_up))


def _close(connection: socket.socket, last: bytes | bytearray) -> None:
    with connection, contextlib.suppress(OSError):
        _reset_at_close(connection, False)
        if last:
            connection.send(last)


def _reset_at_close(connection: socket.socket, is_reset: bool) -> None:
    """Makes a close a reset. That tells the clients of a killed daemon, where a plain close might not."""
    with contextlib.suppress(OSError):  # the client has gone already
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", is_reset, 0))


def _send(client: _Client) -> None:
    with contextlib.suppress(BlockingIOError):
        del client.session.outgoing[: client.socket.send(client.session.outgoing)]
