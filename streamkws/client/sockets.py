"""Connects a client's ZeroMQ sockets, and reads the CURVE keys that they may need."""

import struct
from pathlib import Path
from typing import Any

import zmq
from zmq.auth.certs import load_certificate
from zmq.utils import z85

from streamkws.errors import InputError

MAX_MESSAGE_BYTES = 1 << 28

Json = dict[str, Any]

KEY_BYTES = 32


def connected(kind: int, endpoint: str, **options: int | bytes) -> zmq.Socket[bytes]:
    return connect(zmq.Context.instance().socket(kind), endpoint, **options)


def connect(socket: zmq.Socket[bytes], endpoint: str, **options: int | bytes) -> zmq.Socket[bytes]:
    """Sets the options and connects. A socket that cannot connect is closed."""
    defaults = {"linger": 0, "maxmsgsize": MAX_MESSAGE_BYTES, "ipv6": "[" in endpoint}
    for name, value in {**defaults, **options}.items():
        setattr(socket, name, value)
    try:
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        raise InputError(f"cannot connect to {endpoint}: {zmq.strerror(error.errno or 0)}") from error
    return socket


def read_public_key(path: Path) -> bytes:
    return _read(path)[0]


def read_key_pair(path: Path) -> tuple[bytes, bytes]:
    public, secret = _read(path)
    if secret is None:
        raise InputError(f"{path} holds no secret key; name the .key_secret file")
    return public, secret


def _read(path: Path) -> tuple[bytes, bytes | None]:
    try:
        path.stat()  # which names the cause, as the loader does not
        keys = load_certificate(path)
        if any(key is not None and len(z85.decode(key)) != KEY_BYTES for key in keys):
            raise ValueError
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, LookupError, struct.error) as error:
        raise InputError(f"{path} is not a key file; make one with streamkws keygen") from error
    return keys
