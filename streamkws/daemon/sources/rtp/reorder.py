"""Puts one sender's packets back in order, within the bounds of RFC 3550, A.1."""

from collections.abc import Callable

from streamkws.daemon.sources.rtp.packet import Packet

MAX_AHEAD, MAX_BEHIND = 3000, 100
MAX_HELD = 64


class ReorderBuffer:
    """Calls `deliver` with each packet in turn, and how many are missing before it.

    A packet in order is not delayed. One that is early waits up to `wait_s` for those before it.
    """

    def __init__(self, first: int, wait_s: float, deliver: Callable[[Packet, int, float], None]) -> None:
        self._expected, self._wait_s, self._deliver = first, wait_s, deliver
        self._held: dict[int, tuple[Packet, float]] = {}  # in order of arrival
        self._stray: Packet | None = None

    def push(self, packet: Packet, now_s: float) -> None:
        sequence = packet[1]
        if sequence == self._expected:
            self._expected = (sequence + 1) & 0xFFFF
            self._deliver(packet, 0, now_s)
            if self._held:
                self._release(now_s)
            return
        ahead = (sequence - self._expected) & 0xFFFF
        if ahead < MAX_AHEAD:
            self._held.setdefault(sequence, (packet, now_s))
            if len(self._held) > MAX_HELD:
                self._skip(now_s)
        elif ahead < 0x10000 - MAX_BEHIND:
            self._jump(packet, now_s)

    def expire(self, now_s: float) -> None:
        while self._held and now_s - next(iter(self._held.values()))[1] >= self._wait_s:
            self._skip(now_s)

    def drain(self, now_s: float) -> None:
        while self._held:
            self._skip(now_s)

    def _skip(self, now_s: float) -> None:
        missing = min((sequence - self._expected) & 0xFFFF for sequence in self._held)
        self._expected = (self._expected + missing) & 0xFFFF
        self._release(now_s, missing)

    def _release(self, now_s: float, missing: int = 0) -> None:
        while held := self._held.pop(self._expected, None):
            self._expected = (self._expected + 1) & 0xFFFF
            self._deliver(held[0], missing, now_s)
            missing = 0

    def _jump(self, packet: Packet, now_s: float) -> None:
        """Takes a far jump in the sequence for a restart, but only if the next packet agrees."""
        stray, self._stray = self._stray, packet
        if stray and packet[1] == (stray[1] + 1) & 0xFFFF:
            self.drain(now_s)
            self._expected, self._stray = stray[1], None
            self.push(stray, now_s)
            self.push(packet, now_s)
