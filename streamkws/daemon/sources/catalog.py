"""Lists the types of source, and turns an entry of the configuration into one."""

import importlib
from collections.abc import Sequence

from streamkws.daemon.sources.source import Source
from streamkws.settings import values
from streamkws.settings.document import Value

# Each module has KEYS, REQUIRED and parse(name, fields). Only those that a configuration uses are imported.
_MODULES = {
    "microphone": "microphone",
    "rtp": "rtp.source",
    "audiosocket": "audiosocket",
    "twilio": "twilio.source",
    "wyoming": "wyoming.source",
    "pipe": "pipe",
    "file": "file",
}


def parse_source(entry: Value, shared_keys: Sequence[str]) -> tuple[Source, dict[str, Value]]:
    """Returns the source and the entry's fields, for the caller's `shared_keys`. It binds nothing."""
    module = importlib.import_module(f"streamkws.daemon.sources.{_MODULES[type_of(entry)]}")
    fields = entry.fields(["name", "type", *module.KEYS, *shared_keys], required=["name", *module.REQUIRED])
    source: Source = module.parse(fields["name"].text(), fields)
    return source, fields


def type_of(entry: Value) -> str:
    """Returns an entry's type, which must be known before its other keys can be checked."""
    for key, value in entry.pairs('"name" and "type" are among them'):
        if key.text() == "type":
            return values.choice(value, _MODULES)
    raise entry.error(f'{entry.label} needs "type": one of {", ".join(_MODULES)}')
