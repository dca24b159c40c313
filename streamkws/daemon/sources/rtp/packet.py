"""Parses the packets of RTP (RFC 3550, 5.1) and its telephone events (RFC 4733)."""

import struct

from streamkws.daemon.sources.playout import DIGITS
from streamkws.daemon.sources.rejections import Malformed

# Payload type, sequence number, timestamp, SSRC, payload. A named tuple would triple the cost of parsing.
Packet = tuple[int, int, int, int, bytes]

MAX_DATAGRAM_BYTES = 8192

_HEADER = struct.Struct("!BBHII")


def parse_packet(datagram: bytes) -> Packet | None:
    """Returns the packet, or None for RTCP, which may share the port (RFC 5761)."""
    size = len(datagram)
    if size < 8 or datagram[0] >> 6 != 2:
        raise Malformed("not RTP")
    if 192 <= datagram[1] <= 223:
        return None
    if size < 12:
        raise Malformed("truncated packet")
    if size > MAX_DATAGRAM_BYTES:
        raise Malformed("oversized packet")
    flags, kind, sequence, timestamp, ssrc = _HEADER.unpack_from(datagram)
    start = 12
    if flags != 0x80:
        start += 4 * (flags & 0x0F)
        if flags & 0x10:
            start += 4 + 4 * int.from_bytes(datagram[start + 2 : start + 4])
        if flags & 0x20:
            size -= datagram[-1]
        if start > size:
            raise Malformed("truncated packet")
    return kind & 0x7F, sequence, timestamp, ssrc, datagram[start:size]


def signed(difference: int, bits: int) -> int:
    """Returns the difference of two counters that wrap, taking the shorter way round."""
    half = 1 << (bits - 1)
    return (difference + half) % (2 * half) - half


class Keypad:
    """Tells one sender's key presses from the many packets that describe each."""

    def __init__(self) -> None:
        self._began: int | None = None
        self._continuation: tuple[int, int] | None = None

    def press(self, timestamp: int, payload: bytes) -> str | None:
        if len(payload) < 4:
            raise Malformed("invalid DTMF")
        event, ended = payload[0], payload[1] & 0x80
        is_new = timestamp != self._began and (event, timestamp) != self._continuation
        self._began = timestamp
        # A key held beyond the 16-bit duration goes on under a new timestamp.
        self._continuation = None if ended else (event, (timestamp + 0xFFFF) & 0xFFFF_FFFF)
        return DIGITS[event] if is_new and event < len(DIGITS) else None
