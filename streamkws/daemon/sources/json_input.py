"""JSON from a peer that is not trusted."""

import json
from typing import Any

from streamkws.daemon.sources.malformed import Malformed

JsonObject = dict[str, Any]


def load_object(data: bytes | bytearray) -> JsonObject:
    try:
        return as_object(json.loads(data.decode()))
    except (ValueError, RecursionError) as error:
        raise Malformed("invalid JSON") from error


def as_object(value: object) -> JsonObject:
    if not isinstance(value, dict):
        raise Malformed("invalid message")
    return value
