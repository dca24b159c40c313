"""Defines the constants and topics that the daemon and its subscribers share (docs/reference/events.md)."""

import re
from collections.abc import Mapping
from urllib.parse import quote

SCHEMA_VERSION = 1
HEARTBEAT = "heartbeat"
DTMF = "dtmf"
WITHHELD = "withheld"  # stands for a key press in a replay

_UNSAFE_IN_TOPIC = re.compile(r"[%/\x00-\x1f\x7f-\x9f]")


def topic(*parts: str) -> bytes:
    """Joins a topic's parts. Subscriptions match prefixes, so each ends with a slash and holds none."""
    escaped = (_UNSAFE_IN_TOPIC.sub(lambda match: quote(match[0], safe=""), part) for part in parts)
    return "".join(f"{part}/" for part in escaped).encode(errors="backslashreplace")


def topic_of(fields: Mapping[str, object]) -> bytes:
    return topic(*(str(fields[name]) for name in ("type", "source", "keyword") if name in fields))
