"""Parses the JSON messages of a Media Stream."""

import binascii
import re
from dataclasses import dataclass

from streamkws.daemon.sources.playout import DIGITS
from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.session import JsonObject, as_object, load_object

SAMPLE_RATE = 8000
TRACKS = ("inbound", "outbound")
MAX_PARAMETERS = 8
MAX_PARAMETER_CHARACTERS = 200

_FORMAT = {"encoding": "audio/x-mulaw", "sampleRate": SAMPLE_RATE, "channels": 1}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(slots=True)
class Start:
    """Begins a call, and names its tracks."""

    stream_sid: str
    tracks: tuple[str, ...]
    details: dict[str, str]


@dataclass(slots=True)
class Media:
    """Carries a piece of one track's audio."""

    track: str
    timestamp_ms: int
    mulaw: bytes


@dataclass(slots=True)
class Dtmf:
    """Reports a key that the caller pressed."""

    digit: str


class Stop:
    """Ends a call."""


def parse_message(text: bytes | bytearray) -> Start | Media | Dtmf | Stop | None:
    """Returns the message, or None if it says nothing about the audio, as `connected` and `mark`."""
    message = load_object(text)
    match message.get("event"):
        case "media":
            return _media(as_object(message.get("media")))
        case "start":
            return _start(as_object(message.get("start")), message.get("streamSid"))
        case "dtmf":
            digit = as_object(message.get("dtmf")).get("digit")
            return Dtmf(digit) if digit in tuple(DIGITS) else None
        case "stop":
            return Stop()
        case str():
            return None
    raise Malformed("invalid message")


def _media(media: JsonObject) -> Media:
    try:
        track, timestamp_ms = media.get("track", "inbound"), int(media["timestamp"])
        mulaw = binascii.a2b_base64(media["payload"], strict_mode=True)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise Malformed("invalid media") from error
    if track not in TRACKS or not 0 <= timestamp_ms < 1 << 32:
        raise Malformed("invalid media")
    return Media(track, timestamp_ms, mulaw)


def _start(start: JsonObject, outer_sid: object) -> Start:
    media_format = as_object(start.get("mediaFormat", _FORMAT))
    if any(media_format.get(key) != value for key, value in _FORMAT.items()):
        raise Malformed("unsupported audio format")
    tracks = start.get("tracks", ["inbound"])
    if not isinstance(tracks, list) or not tracks or any(track not in TRACKS for track in tracks):
        raise Malformed("invalid message")
    details = {"call_sid": _sid(start["callSid"])} if "callSid" in start else {}
    parameters = list(as_object(start.get("customParameters") or {}).items())
    for name, value in parameters[:MAX_PARAMETERS]:
        if _NAME.fullmatch(name) and isinstance(value, str) and value.isprintable():
            details[f"parameter_{name}"] = value[:MAX_PARAMETER_CHARACTERS]
    return Start(_sid(start.get("streamSid", outer_sid)), tuple(dict.fromkeys(tracks)), details)


def _sid(value: object) -> str:
    if not isinstance(value, str) or not _NAME.fullmatch(value):
        raise Malformed("invalid message")
    return value
