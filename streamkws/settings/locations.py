"""Says where a daemon is found: its state folder, the profiles' names there, and its ZeroMQ endpoints."""

import ipaddress
import os
import re
import unicodedata
from pathlib import Path

import platformdirs

from streamkws.errors import InputError

_PROFILE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)\w[\w-]{0,39}")  # not Windows's devices

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
SYSTEM_STATE_DIR = Path("/var/lib/streamkws")


def default_state_dir() -> Path:
    """Returns the folder that systemd names for a unit, or else the user's own."""
    from_systemd = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    return Path(from_systemd) if from_systemd else platformdirs.user_state_path("streamkws")


def parse_profile_name(text: str) -> str:
    """Normalises a name for a file, since some file systems tell neither cases nor Unicode forms apart."""
    name = unicodedata.normalize("NFKC", text).lower()
    if not _PROFILE_NAME.fullmatch(name):
        raise InputError(f'must be a name of up to 40 letters, digits, "_" and "-", not "{text}"')
    return name


def parse_endpoint(text: str) -> str:
    # ZeroMQ itself would take port 70000, and quietly use 4464. Abstract sockets (@) have no owner.
    match = re.fullmatch(r"ipc://[^@*].*|tcp://\S+:(?P<port>[0-9]{1,5})", text)
    if not match or (match["port"] and not 0 < int(match["port"]) < 65536):
        raise InputError(f'must be like {DEFAULT_ENDPOINT} or ipc://PATH, not "{text}"')
    return text


def ipc_path(endpoint: str) -> Path | None:
    return Path(endpoint.removeprefix("ipc://")) if endpoint.startswith("ipc://") else None


def host_and_port(endpoint: str) -> tuple[str, int]:
    host, _, port = endpoint.removeprefix("tcp://").rpartition(":")
    return host.strip("[]"), int(port)


def is_local(endpoint: str) -> bool:
    """Tells whether only this machine can reach an endpoint."""
    if ipc_path(endpoint):
        return True
    host, _ = host_and_port(endpoint)
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_within_reach(endpoint: str) -> bool:
    """Returns False for a socket's path that is absent or is another user's."""
    return (path := ipc_path(endpoint)) is None or os.access(path, os.W_OK)


def control_in(state_dir: Path) -> str:
    return f"ipc://{state_dir / 'control'}"


def find_control() -> str:
    """Returns the default control socket of this user's daemon, or else of the system's."""
    endpoints = control_in(default_state_dir()), control_in(SYSTEM_STATE_DIR)
    return next(filter(is_within_reach, endpoints), endpoints[0])
