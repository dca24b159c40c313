"""Reads and checks the daemon's configuration file."""

import contextlib
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import zmq

from streamkws.daemon.addresses import Addresses, parse_addresses, parse_control
from streamkws.daemon.sources.catalog import parse_source, type_of
from streamkws.daemon.sources.source import Source, UsesFiles
from streamkws.errors import InputError
from streamkws.settings import values
from streamkws.settings.document import Value, read_yaml
from streamkws.settings.keywords import parse_keywords
from streamkws.settings.locations import control_in, ipc_path, parse_profile_name
from streamkws.settings.spotting import SpotterSettings, parse_positive, parse_verifier

MAX_SOURCES = 256
MAX_STREAMS = 100_000
MAX_THREADS = 256

_SPOTTING = ("keywords", "fa_per_hour", "near_misses", "commands")
_OF_A_SOURCE = (*_SPOTTING, "max_streams", "adapt")
_OF_AN_INPUT = ("listen", "path", "device", "channel")
_TOP = (
    *(*_OF_A_SOURCE, "verifier", "language", "model", "sources"),
    *("events", "state_dir", "metrics", "clips", "threads", "max_load"),
)
_EVENTS = ("publish", "replay", "control", "secret_key", "allowed_keys", "heartbeat_s", "history")
_TYPES_WITHOUT_CALLS = ("microphone", "pipe", "file")
_TYPES_WITH_KEYPADS = ("audiosocket", "rtp", "twilio")


@dataclass(frozen=True)
class SourceConfig:
    """One entry of "sources", with the settings that it inherits from the top level filled in."""

    source: Source
    settings: SpotterSettings
    type: str
    max_streams: int = MAX_STREAMS
    clips: bool = False
    origin: str = field(default="", compare=False)
    adapt: bool = False
    profile: str | None = None
    dtmf: bool = False
    input: str = ""  # what it listens to, by which it is known under another name

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def takes_calls(self) -> bool:
        """Tells whether others open its streams, which it could then not begin again by itself."""
        return self.type not in _TYPES_WITHOUT_CALLS

    @property
    def expects_sound(self) -> bool:
        """Tells whether digital silence is a fault. A call on hold and a recording may well have it."""
        return self.type in ("microphone", "pipe")


@dataclass(frozen=True)
class Limits:
    """How many streams the daemon admits, and the share of the CPU time that they may take."""

    max_streams: int = 1000
    max_load: float = 0.85


@dataclass(frozen=True)
class Config:
    """A whole configuration file, checked and immutable."""

    path: Path
    sources: tuple[SourceConfig, ...]
    addresses: Addresses
    limits: Limits
    threads: int | None  # None leaves it to the number of cores
    heartbeat_s: float
    history: int
    clips_bytes: float  # 0 if none are kept
    origins: dict[str, str] = field(compare=False)  # of the keys at the top and under "events"

    def check_reloadable(self, running: "Config") -> None:
        """Refuses a change that only a restart can make."""
        for key, value in running._fixed().items():
            if self._fixed()[key] != value:
                origin = self.origins.get(key, self.path)
                raise InputError(f'{origin}: a reload cannot change "{key}"; restart the daemon')

    def check_files(self) -> None:
        for each in self.sources:
            if isinstance(each.source, UsesFiles):
                each.source.check_files()

    def _fixed(self) -> dict[str, object]:
        names = ("state_dir", "publish", "replay", "control", "secret_key", "metrics")
        return {**{name: getattr(self.addresses, name) for name in names}, "threads": self.threads}


def read_config(path: Path) -> Config:
    fields, events = _sections(path)
    clips = fields["clips"].fields(["max_mb"], required=["max_mb"]) if "clips" in fields else {}
    return Config(
        path,
        _parse_sources(fields),
        parse_addresses(fields, events),
        Limits(
            values.whole_or(fields, "max_streams", Limits.max_streams, 1, MAX_STREAMS),
            values.number_or(fields, "max_load", Limits.max_load, 1e-6, 100),
        ),
        values.whole_or(fields, "threads", None, 1, MAX_THREADS),
        values.number_or(events, "heartbeat_s", 5, 0.25, 3600),
        values.whole_or(events, "history", 10_000, 1, 1_000_000),
        1e6 * values.number_or(clips, "max_mb", 0, 0.01, 1e7),
        {key: value.origin for key, value in (fields | events).items()},
    )


def read_control(path: Path) -> tuple[str, tuple[str, ...]]:
    """Returns the owner's control socket and the configured ones, and reads no keyword and no secret."""
    top, events = _sections(path)
    (own,) = parse_control(top, {})
    return own, parse_control(top, events)


def _sections(path: Path) -> tuple[dict[str, Value], dict[str, Value]]:
    given = read_yaml(path).fields(_TOP, required=["sources"])
    turned_off = [
        key for key in ("metrics", "clips") if key in given and values.bare_flag(given[key]) is False
    ]
    fields = {key: value for key, value in given.items() if key not in turned_off}
    return fields, fields["events"].fields(_EVENTS) if "events" in fields else {}


def _parse_sources(top: dict[str, Value]) -> tuple[SourceConfig, ...]:
    shared = _override(SpotterSettings(), top)
    entries = top["sources"].items()
    if len(entries) > MAX_SOURCES:
        raise entries[MAX_SOURCES].error(f"there can be at most {MAX_SOURCES} sources")
    sources: dict[str, SourceConfig] = {}
    for entry in entries:
        kind = type_of(entry)
        of_keypads = ("dtmf",) if kind in _TYPES_WITH_KEYPADS else ()
        source, fields = parse_source(entry, (*_OF_A_SOURCE, "profile", *of_keypads))
        settings = _override(shared, {key: fields[key] for key in _SPOTTING if key in fields})
        if settings.commands:
            settings = replace(settings, candidates=True)  # its rejections are always published
        if not settings.keywords:
            raise entry.error(
                f'source "{source.name}" has no keywords; add "keywords" to it or to the top level'
            )
        if source.name in sources:
            raise entry.error(f'two sources are named "{source.name}"; rename one')
        profile = _parse_profile(fields["profile"]) if "profile" in fields else None
        for other in sources.values():
            if profile and profile == other.profile:
                raise entry.error(
                    f'source "{other.name}" already has the profile "{profile}"; give each its own'
                )
            if source.port_or_pipe and source.port_or_pipe == other.source.port_or_pipe:
                raise entry.error(
                    f'source "{other.name}" already has {source.port_or_pipe}; give each its own'
                )
        sources[source.name] = SourceConfig(
            source,
            settings,
            kind,
            max_streams=values.whole_or(fields, "max_streams", MAX_STREAMS, 1, MAX_STREAMS),
            clips="clips" in top,
            origin=entry.origin,
            adapt=_adapts(top, fields, kind),
            profile=profile,
            dtmf=values.flag(fields, "dtmf"),
            input=" ".join([kind, *(f"{key}={fields[key].text()}" for key in _OF_AN_INPUT if key in fields)]),
        )
    return tuple(sources.values())


def _parse_profile(value: Value) -> str:
    """Reads a profile's name. "profile: off" must not get a voice stored under the name "off"."""
    if values.bare_flag(value) is not None:
        raise value.error(f'"profile" takes a name, not "{value.bare}"; without the key, nothing is stored')
    return value.parse(parse_profile_name)


def _adapts(top: dict[str, Value], own: dict[str, Value], kind: str) -> bool:
    if "adapt" in own:
        if "profile" in own and not values.flag(own, "adapt"):
            raise own["adapt"].error(
                'a "profile" needs adaptation; to use it unchanged, run: streamkws ctl freeze'
            )
        return values.flag(own, "adapt")
    return "profile" in own or (values.flag(top, "adapt") if "adapt" in top else kind == "microphone")


def _override(settings: SpotterSettings, fields: dict[str, Value]) -> SpotterSettings:
    if value := fields.get("keywords"):
        settings = replace(settings, keywords=parse_keywords(value))
    if value := fields.get("fa_per_hour"):
        settings = replace(settings, fa_per_hour=value.parse(parse_positive))
    if "near_misses" in fields:
        settings = replace(settings, candidates=values.flag(fields, "near_misses"))
    if "commands" in fields:
        settings = replace(settings, commands=values.flag(fields, "commands"))
    if value := fields.get("verifier"):
        settings = replace(settings, verifier=value.parse(parse_verifier))
    if value := fields.get("language"):
        settings = replace(settings, language=value.text())
    if value := fields.get("model"):
        settings = replace(settings, model=values.path(value))
    return settings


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
