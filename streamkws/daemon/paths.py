"""Mistakes in the state folder's and the sockets' paths that show without taking them."""

import contextlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

import zmq

from streamkws.client.endpoint import control_in, ipc_path
from streamkws.daemon.config import Config
from streamkws.errors import InputError


def check_paths(config: Config) -> None:
    def refusal(key: str, path: Path, cause: str) -> InputError:
        origin = config.origins.get(key, config.path)
        return InputError(f'{origin}: cannot use {path}: {cause}; change "{key}"')

    addresses = config.addresses
    if _is_in_the_way(addresses.state_dir, stat.S_ISDIR):
        raise refusal("state_dir", addresses.state_dir, "a file is in the way")
    # Each with the key to change, which for a default is the one that it follows from.
    endpoints = [
        (addresses.publish, "publish"),
        (addresses.replay, "replay" if "replay" in config.origins else "publish"),
        (control_in(addresses.state_dir), "state_dir"),
        *((each, "control") for each in addresses.control),
    ]
    for endpoint, key in endpoints:
        if path := ipc_path(endpoint):
            if 0 < zmq.IPC_PATH_MAX_LEN < len(os.fsencode(path)):
                raise refusal(key, path, f"a socket's path can have at most {zmq.IPC_PATH_MAX_LEN} bytes")
            if _is_in_the_way(path, stat.S_ISSOCK):  # it would be removed
                raise refusal(key, path, "a file is in the way")


def _is_in_the_way(path: Path, is_wanted: Callable[[int], bool]) -> bool:
    with contextlib.suppress(OSError):  # it is absent, or only the daemon's user may look
        return not is_wanted(path.stat().st_mode)
    return False
