"""Taking the state folder and the sockets, so that no second daemon can."""

import contextlib
import errno
import fcntl
import os
from pathlib import Path

import zmq

from streamkws.errors import InputError
from streamkws.files import make_private_folder
from streamkws.service.endpoint import ipc_path

MAX_MESSAGE_BYTES = 1 << 16
LINGER_MS = 300


class Claims(contextlib.ExitStack):
    """Lets go of everything when it closes. The kernel frees the locks of a daemon that is killed."""

    def __init__(self) -> None:
        super().__init__()
        self.context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self.callback(self.context.term)

    def folder(self, path: Path) -> None:
        try:
            self._lock(path / "lock")
        except OSError as error:
            raise InputError(f'cannot keep state in {path}: {error.strerror}; change "state_dir"') from error

    def socket(self, kind: int, queued: int) -> zmq.Socket[bytes]:
        """It holds at most `queued` messages for each peer, each way."""
        socket = self.enter_context(self.context.socket(kind))
        socket.linger, socket.maxmsgsize, socket.hwm = LINGER_MS, MAX_MESSAGE_BYTES, queued
        return socket

    def bind(self, socket: zmq.Socket[bytes], endpoint: str, key: str, owner_only: bool = False) -> None:
        """`key` is the setting that named the endpoint."""
        socket.ipv6 = "[" in endpoint
        try:
            if path := ipc_path(endpoint):
                self._claim_path(path)
            if path and owner_only:
                _bind_privately(socket, endpoint)
            else:
                socket.bind(endpoint)
        except (OSError, zmq.ZMQError) as error:
            cause = error.strerror if isinstance(error, OSError) else zmq.strerror(error.errno or 0)
            if error.errno == errno.ENODEV:
                cause = "the host must be an IP address of this machine, such as 127.0.0.1"
            raise InputError(f'cannot listen on {endpoint}: {cause}; change "events: {key}"') from error

    def _claim_path(self, path: Path) -> None:
        """ZeroMQ would remove another daemon's socket."""
        self._lock(path.with_name(f"{path.name}.lock"))
        self.callback(path.unlink, missing_ok=True)

    def _lock(self, path: Path) -> None:
        make_private_folder(path.parent)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        self.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise OSError(0, "another daemon is using it") from error


def _bind_privately(socket: zmq.Socket[bytes], endpoint: str) -> None:
    """A chmod afterwards would leave a moment in which anyone could connect."""
    umask = os.umask(0o177)
    try:
        socket.bind(endpoint)
    finally:
        os.umask(umask)
