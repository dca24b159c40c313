"""ZeroMQ addresses."""

import ipaddress
import os
import re
from pathlib import Path

from streamkws.errors import InputError
from streamkws.settings.state import default_state_dir

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
SYSTEM_STATE_DIR = Path("/var/lib/streamkws")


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
    """Whether only this machine can reach it."""
    if ipc_path(endpoint):
        return True
    host, _ = host_and_port(endpoint)
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_within_reach(endpoint: str) -> bool:
    """False for a socket's path that is absent or is another user's."""
    return (path := ipc_path(endpoint)) is None or os.access(path, os.W_OK)


def control_in(state_dir: Path) -> str:
    return f"ipc://{state_dir / 'control'}"


def find_control() -> str:
    """The default control socket of this user's daemon, or else of the system's."""
    endpoints = control_in(default_state_dir()), control_in(SYSTEM_STATE_DIR)
    return next(filter(is_within_reach, endpoints), endpoints[0])
