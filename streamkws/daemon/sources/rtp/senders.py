"""Tells apart the senders on one port."""

from collections.abc import Callable
from dataclasses import dataclass, field

from streamkws.daemon.sources import rejections
from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.rtp.call import PortContext, RtpCall
from streamkws.daemon.sources.rtp.packet import Packet, parse_packet, signed
from streamkws.daemon.sources.source import Ending, Sender

MAX_NEWCOMERS = 1024
PROBATION_PACKETS = 5
PROBATION_S = 0.1
_FORGOTTEN_S = 1.0


@dataclass
class _Newcomer:
    """An SSRC on probation. Its packets are kept, so the start of a call is not lost."""

    since_s: float
    predecessor: RtpCall | None  # the only call from the same address, if there is one
    predecessor_packets: int
    packets: list[Packet] = field(default_factory=list)

    def in_order(self) -> list[Packet] | None:
        """Returns its packets in order, or None until two are in sequence, as noise hardly ever is."""
        offsets = {signed(packet[1] - self.packets[0][1], 16): packet for packet in self.packets}
        paired = [offset for offset in offsets if offset + 1 in offsets]
        if not paired:
            return None
        return [offsets[offset] for offset in sorted(offsets) if offset >= min(paired) - PROBATION_PACKETS]

    def replaces(self) -> RtpCall | None:
        """Returns the call that this SSRC continues, unless the old SSRC has gone on sending too."""
        call = self.predecessor
        return call if call and call.packets - self.predecessor_packets < 2 else None


class Senders:
    """Sorts a port's datagrams into calls, and ends the idle ones. It needs no socket and no clock."""

    def __init__(self, context: PortContext, allows: Callable[[str], bool], max_senders: int) -> None:
        self._context, self._allows, self._max_senders = context, allows, max_senders
        self._calls: dict[Sender, dict[int, RtpCall]] = {}
        self._count = 0
        self._newcomers: dict[tuple[Sender, int], _Newcomer] = {}

    def __len__(self) -> int:
        return self._count

    def receive(self, datagram: bytes, address: Sender, now_s: float) -> None:
        calls = self._calls.get(address)
        try:
            if calls is None and not self._allows(address[0]):
                raise Malformed(rejections.NOT_ALLOWED)
            packet = parse_packet(datagram)
        except Malformed as error:
            self._context.sink.rejected(str(error), address)
            return
        if packet is None:
            return
        if calls and (call := calls.get(packet[3])):
            call.push(packet, now_s)
        else:
            self._probe(packet, address, now_s)

    def tick(self, now_s: float) -> None:
        for key, newcomer in list(self._newcomers.items()):
            waited_s = now_s - newcomer.since_s
            if waited_s > PROBATION_S and not self._admit(key, now_s) and waited_s > _FORGOTTEN_S:
                del self._newcomers[key]
        idle = []
        for address, calls in self._calls.items():
            for call in calls.values():
                call.tick(now_s)
                if now_s - call.heard_s > self._context.idle_s:
                    idle.append((address, call))
        for address, call in idle:
            call.end(Ending.IDLE, now_s)
            self._count -= 1
            del self._calls[address][call.ssrc]
            if not self._calls[address]:
                del self._calls[address]

    def end(self, now_s: float) -> None:
        for calls in self._calls.values():
            for call in calls.values():
                call.end(Ending.STOPPED, now_s)

    def _probe(self, packet: Packet, address: Sender, now_s: float) -> None:
        key = address, packet[3]
        if key not in self._newcomers:
            if len(self._newcomers) >= MAX_NEWCOMERS:
                del self._newcomers[next(iter(self._newcomers))]
            calls = self._calls.get(address, {})
            only = next(iter(calls.values())) if len(calls) == 1 else None
            self._newcomers[key] = _Newcomer(now_s, only, only.packets if only else 0)
        packets = self._newcomers[key].packets
        packets.append(packet)
        if len(packets) >= PROBATION_PACKETS and not self._admit(key, now_s):
            del packets[0]

    def _admit(self, key: tuple[Sender, int], now_s: float) -> bool:
        """Ends a newcomer's probation, or returns False if that must go on."""
        packets = self._newcomers[key].in_order()
        if packets is None:
            return False
        address, ssrc = key
        calls = self._calls.get(address, {})
        newcomer = self._newcomers.pop(key)
        call = newcomer.replaces()
        if call and calls.get(call.ssrc) is call:
            del calls[call.ssrc]
            call.change_ssrc(packets[0], now_s - newcomer.since_s, now_s)
        elif self._count < self._max_senders:
            call = RtpCall(self._context, address, packets[0], now_s)
            self._count += 1
        else:
            self._context.sink.rejected(rejections.TOO_MANY_SENDERS, address)
            return True
        calls[ssrc] = call
        self._calls[address] = calls
        for packet in packets:
            call.push(packet, now_s)
        return True
