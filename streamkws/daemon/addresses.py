"""Reads the part of the configuration that says where the daemon is, and who may control it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from streamkws.client.sockets import read_key_pair, read_public_key
from streamkws.errors import InputError
from streamkws.settings import values
from streamkws.settings.document import Value
from streamkws.settings.locations import (
    DEFAULT_ENDPOINT,
    control_in,
    default_state_dir,
    ipc_path,
    is_local,
    parse_endpoint,
)

Key = TypeVar("Key")


@dataclass(frozen=True)
class Addresses:
    """The daemon's state folder, its endpoints, and the keys that guard its control."""

    state_dir: Path
    publish: str
    replay: str
    control: tuple[str, ...]
    secret_key: tuple[bytes, bytes] | None = field(repr=False)  # public and secret
    allowed_keys: frozenset[bytes]
    metrics: str | None

    @property
    def all_control(self) -> tuple[str, ...]:
        """Lists the control endpoints. The owner's is always there, so a service manager needs no key."""
        return tuple(dict.fromkeys((*self.control, control_in(self.state_dir))))


def parse_addresses(top: Mapping[str, Value], events: Mapping[str, Value]) -> Addresses:
    allowed = events["allowed_keys"].one_or_more() if "allowed_keys" in events else []
    for given, missing in (("secret_key", "allowed_keys"), ("allowed_keys", "secret_key")):
        if given in events and missing not in events:
            raise events[given].error(f'"{given}" needs "{missing}" beside it')
    publish = _endpoint(events["publish"]) if "publish" in events else DEFAULT_ENDPOINT
    return Addresses(
        _state_dir(top),
        publish,
        _endpoint(events["replay"]) if "replay" in events else _beside(publish),
        parse_control(top, events),
        _key(events["secret_key"], read_key_pair) if "secret_key" in events else None,
        frozenset(_key(value, read_public_key) for value in allowed),
        top["metrics"].parse(_parse_metrics) if "metrics" in top else None,
    )


def parse_control(top: Mapping[str, Value], events: Mapping[str, Value]) -> tuple[str, ...]:
    if "control" not in events:
        return (control_in(_state_dir(top)),)
    for value in events["control"].one_or_more():
        if "allowed_keys" not in events and not is_local(_endpoint(value)):
            raise value.error('control from other machines needs "secret_key" and "allowed_keys" beside it')
    return tuple(dict.fromkeys(map(_endpoint, events["control"].one_or_more())))


def _state_dir(top: Mapping[str, Value]) -> Path:
    return (values.path(top["state_dir"]) if "state_dir" in top else default_state_dir()).absolute()


def _endpoint(value: Value) -> str:
    endpoint = value.parse(parse_endpoint)
    return f"ipc://{values.path(value, after='ipc://').absolute()}" if ipc_path(endpoint) else endpoint


def _beside(publish: str) -> str:
    """Returns a replay endpoint that is as easy to reach as the events are, and no easier."""
    any_port = f"{publish.rpartition(':')[0]}:*"  # the system picks one, and events name it
    return f"{publish}.replay" if ipc_path(publish) else any_port


def _key(value: Value, read: Callable[[Path], Key]) -> Key:
    path = values.path(value)
    try:
        return read(path)
    except InputError as error:
        raise value.error(str(error)) from error


def _parse_metrics(text: str) -> str:
    address = f"127.0.0.1:{text}" if text.isdigit() else text
    try:
        parse_endpoint(f"tcp://{address}")
    except InputError as error:
        raise InputError(f'must be a port, or an address like 127.0.0.1:9464, not "{text}"') from error
    return address
