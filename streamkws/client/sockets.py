"""What the clients' sockets have in common."""

from typing import Any

import zmq

from streamkws.errors import InputError

MAX_MESSAGE_BYTES = 1 << 28

Json = dict[str, Any]


def connected(kind: int, endpoint: str, **options: int | bytes) -> zmq.Socket[bytes]:
    return connect(zmq.Context.instance().socket(kind), endpoint, **options)


def connect(socket: zmq.Socket[bytes], endpoint: str, **options: int | bytes) -> zmq.Socket[bytes]:
    """A socket that cannot connect is closed."""
    defaults = {"linger": 0, "maxmsgsize": MAX_MESSAGE_BYTES, "ipv6": "[" in endpoint}
    for name, value in {**defaults, **options}.items():
        setattr(socket, name, value)
    try:
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        raise InputError(f"cannot connect to {endpoint}: {zmq.strerror(error.errno or 0)}") from error
    return socket
