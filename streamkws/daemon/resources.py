"""Takes the state folder and the sockets, so that no second daemon can."""

import contextlib
import errno
import fcntl
import itertools
import os
import socket
from pathlib import Path

import zmq

from streamkws.daemon.relay import INNER_BACKLOG, Listener, Relay
from streamkws.daemon.sources.descriptors import Rank
from streamkws.daemon.sources.listening import show
from streamkws.errors import InputError
from streamkws.files import make_private_folder
from streamkws.settings.locations import host_and_port, ipc_path

MAX_MESSAGE_BYTES = 1 << 16
LINGER_MS = 300
HANDSHAKE_MS = 3000  # a connection that says nothing gives up its place before a client's patience ends
INNER_FOLDER = ".kws"  # so short that its sockets' paths fit wherever that of "control" does


class Resources(contextlib.ExitStack):
    """Holds the daemon's locks and sockets until it closes. The kernel frees them after a kill.

    Take the `folder` first, then `bind` each socket, and then start the `relay`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.relay = self.enter_context(contextlib.closing(Relay()))
        self.context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self.callback(self.context.term)
        self._numbers = itertools.count()

    def folder(self, path: Path) -> None:
        self._inner_folder = path / INNER_FOLDER
        try:
            self._lock(path / "lock")
            make_private_folder(self._inner_folder)
            self._inner_folder.chmod(0o700)
            self.callback(_remove_if_empty, self._inner_folder)
        except OSError as error:
            raise InputError(f'cannot keep state in {path}: {error.strerror}; change "state_dir"') from error

    def socket(self, kind: int, queued: int) -> zmq.Socket[bytes]:
        """Makes a socket that holds at most `queued` messages for each peer, each way."""
        made = self.enter_context(self.context.socket(kind))
        made.linger, made.maxmsgsize, made.hwm = LINGER_MS, MAX_MESSAGE_BYTES, queued
        made.backlog, made.handshake_ivl = INNER_BACKLOG, HANDSHAKE_MS
        return made

    def bind(self, served: zmq.Socket[bytes], endpoint: str, key: str, owner_only: bool = False) -> str:
        """Listens at the endpoint of the setting `key`, and returns it with a real port for any *."""
        inner, path = self._inner_folder / str(next(self._numbers)), ipc_path(endpoint)
        try:
            served.bind(f"ipc://{inner}")
            self.callback(inner.unlink, missing_ok=True)
            if path:
                self._lock(path.with_name(f"{path.name}.lock"))
                self.callback(path.unlink, missing_ok=True)
                listening = _listen_at_path(path, owner_only)
            else:
                listening = _listen_at_port(self._address_of(endpoint), endpoint.rpartition(":")[2])
                endpoint = f"tcp://{show(listening.getsockname())}"
        except (OSError, zmq.ZMQError) as error:
            cause = zmq.strerror(error.errno) if error.errno else error.strerror
            if error.errno == errno.ENODEV:
                cause = "the host must be an IP address of this machine, such as 127.0.0.1"
            raise InputError(f'cannot listen on {endpoint}: {cause}; change "events: {key}"') from error
        self.relay.add(
            Listener(listening, endpoint, inner, Rank.OWNER if path and owner_only else Rank.SUBSCRIBER)
        )
        return endpoint

    def _address_of(self, endpoint: str) -> str:
        """Returns the IP address that ZeroMQ takes the host for, be that *, a name or an interface."""
        with self.context.socket(zmq.PUB) as probe:
            probe.ipv6 = "[" in endpoint
            probe.bind(f"{endpoint.rpartition(':')[0]}:*")
            return host_and_port(probe.getsockopt_string(zmq.LAST_ENDPOINT))[0]

    def _lock(self, path: Path) -> None:
        make_private_folder(path.parent)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        self.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise OSError(0, "another daemon is using it") from error


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _listen_at_port(host: str, port: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    address = host, 0 if port == "*" else int(port)
    return socket.create_server(address, family=family, dualstack_ipv6=family == socket.AF_INET6)


def _listen_at_path(path: Path, owner_only: bool) -> socket.socket:
    path.unlink(missing_ok=True)  # the socket of a daemon that was killed
    with contextlib.ExitStack() as undo:
        listening = undo.enter_context(socket.socket(socket.AF_UNIX))
        listening.bind(str(path))
        if owner_only:
            path.chmod(0o600)  # nobody can connect before it listens
        listening.listen()
        undo.pop_all()
    return listening
