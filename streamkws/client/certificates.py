"""CURVE keys, in ZeroMQ's certificate files."""

import struct
from pathlib import Path

from zmq.auth.certs import load_certificate
from zmq.utils import z85

from streamkws.errors import InputError

KEY_BYTES = 32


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
