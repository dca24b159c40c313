"""The wire format: a type byte, a big-endian 16-bit length, and the payload."""

import uuid
from collections.abc import Iterator

from streamkws.daemon.sources.feed import DIGITS
from streamkws.daemon.sources.malformed import Malformed

END, UUID, DTMF, ERROR = 0x00, 0x01, 0x03, 0xFF
SAMPLE_RATES = dict(enumerate((8000, 12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000), start=0x10))
# Asterisk before 20.14 and 22.4 does not notice a connection that merely closes, and reads it without end.
HANG_UP = bytes([END, 0, 0])


class FrameParser:
    def __init__(self) -> None:
        self._rest = b""

    @property
    def is_within_frame(self) -> bool:
        return bool(self._rest)

    def feed(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """The type and payload of each frame that `data` completes."""
        data = self._rest + data
        at, size = 0, len(data)
        while at + 3 <= size and (end := at + 3 + (data[at + 1] << 8 | data[at + 2])) <= size:
            yield data[at], data[at + 3 : end]
            at = end
        self._rest = data[at:]


def read_uuid(payload: bytes) -> str:
    if len(payload) != 16:
        raise Malformed("invalid UUID")
    return str(uuid.UUID(bytes=payload))


def read_digit(payload: bytes) -> str:
    digit = payload.decode("latin-1").upper()
    if len(digit) != 1 or digit not in DIGITS:
        raise Malformed("invalid DTMF")
    return digit
