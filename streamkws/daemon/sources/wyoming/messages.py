"""Reads and writes messages: a line of JSON, then as many bytes of data and payload as it announces."""

import functools
import json
from dataclasses import dataclass

from streamkws.audio.pcm import PcmFormat
from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.session import JsonObject, as_object, load_object
from streamkws.daemon.sources.source import HIGHEST_RATE, LOWEST_RATE

MAX_JSON_BYTES = 65536  # for the line, and again for the data
MAX_PAYLOAD_BYTES = 1 << 20
MAX_CHANNELS = 8
MAX_CONTEXT_DEPTH = 32

_ENCODINGS = {2: "s16le", 3: "s24le", 4: "s32le"}


@dataclass(slots=True)
class Message:
    """One message from a client, with the data of its line and of its body joined."""

    type: str
    data: JsonObject
    payload: bytes = b""


class MessageParser:
    """Cuts a connection's bytes into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._header: tuple[Message, int, int] | None = None  # with the lengths of data and payload

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def next(self) -> Message | None:
        """Returns the next message, or None until it is whole."""
        if self._header is None:
            end = self._buffer.find(b"\n", 0, MAX_JSON_BYTES)
            if end < 0:
                if len(self._buffer) >= MAX_JSON_BYTES:
                    raise Malformed("oversized message")
                return None
            self._header = _read_header(load_object(self._buffer[:end]))
            del self._buffer[: end + 1]
        message, data_length, payload_length = self._header
        if len(self._buffer) < (length := data_length + payload_length):
            return None
        if data_length:
            message.data |= load_object(self._buffer[:data_length])
        message.payload = bytes(self._buffer[data_length:length])
        del self._buffer[:length]
        self._header = None
        return message


def encode(kind: str, data: JsonObject) -> bytes:
    """Returns a message's bytes. The data follows the line, since clients limit a line's length."""
    body = json.dumps(data).encode()
    return json.dumps({"type": kind, "data_length": len(body)}).encode() + b"\n" + body


def read_format(data: JsonObject) -> PcmFormat:
    rate, width, channels = data.get("rate"), data.get("width"), data.get("channels")
    if (
        type(rate) is int
        and type(width) is int
        and type(channels) is int
        and LOWEST_RATE <= rate <= HIGHEST_RATE
        and width in _ENCODINGS
        and 1 <= channels <= MAX_CHANNELS
    ):
        return PcmFormat(_ENCODINGS[width], rate, channels)
    raise Malformed("unsupported audio format")


def read_timestamp(data: JsonObject) -> int | None:
    timestamp = data.get("timestamp")
    return timestamp if type(timestamp) is int and abs(timestamp) < 1 << 63 else None


def read_names(data: JsonObject) -> frozenset[str]:
    """Returns the wake words that a client asks for, which are none if any will do."""
    names = data.get("names") or []
    if not isinstance(names, list) or not all(name is None or isinstance(name, str) for name in names):
        raise Malformed("invalid message")
    return frozenset(filter(None, names))


def read_context(data: JsonObject) -> JsonObject:
    """Returns the fields that replies must echo."""
    if data.get("context") is None:
        return {}
    context = as_object(data["context"])
    level: list[object] = [context]
    for _ in range(MAX_CONTEXT_DEPTH):  # what only just parsed could overflow the stack when it is written
        level = [
            inner
            for each in level
            if isinstance(each, dict | list)
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    if level:
        raise Malformed("oversized message")
    return {"context": context}


def _read_header(header: JsonObject) -> tuple[Message, int, int]:
    if not isinstance(kind := header.get("type"), str):
        raise Malformed("invalid message")
    return (
        Message(kind, as_object(header.get("data") or {})),
        _length(header.get("data_length"), MAX_JSON_BYTES),
        _length(header.get("payload_length"), MAX_PAYLOAD_BYTES),
    )


def _length(value: object, limit: int) -> int:
    if value is None:
        return 0
    if type(value) is not int or value < 0:
        raise Malformed("invalid message")
    if value > limit:
        raise Malformed("oversized message")
    return value


@functools.lru_cache(maxsize=16)
def describe(phrases: tuple[str, ...], languages: tuple[str, ...]) -> bytes:
    about = {"attribution": {"name": "streamkws", "url": ""}, "installed": True, "version": None}
    models = [
        {"name": phrase, "description": phrase, "phrase": phrase, "languages": languages, **about}
        for phrase in phrases
    ]
    program = {"name": "streamkws", "description": "Typed wake words", "models": models, **about}
    return encode("info", {"wake": [program]})
