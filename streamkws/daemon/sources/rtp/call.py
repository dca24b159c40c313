"""Places one sender's packets on one stream by their timestamps."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from streamkws.audio.pcm import Decode
from streamkws.daemon.sources import listening, rejections
from streamkws.daemon.sources.playout import STEADY, Playout, RateCheck
from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.rtp.packet import Keypad, Packet, signed
from streamkws.daemon.sources.rtp.payloads import COMFORT_NOISE, EVENTS, SLIN, Codec
from streamkws.daemon.sources.rtp.reorder import ReorderBuffer
from streamkws.daemon.sources.source import Ending, Refused, Sender, Sink

RETRY_S = 5.0  # RTP has no way to turn a sender away, and one that never hangs up must get in some time
MAX_FORMAT_CHANGES = 8  # after these, one every RETRY_S
LONGEST_GAP_S = 60.0  # a timestamp that jumps by more than this and `idle_s` is a new clock

_ROUNDING_S = 0.001
_UNNOTICED_S = 0.2
_LONGEST_BURST_GAP_S = 0.75  # ffmpeg sends up to half a second at a time
_LONGEST_MISFIT_S = 3.0  # longer than it takes to notice slin, whose packets may be misfits until then


@dataclass(frozen=True)
class PortContext:
    """The sink and the settings that all the calls on a port share."""

    sink: Sink
    types: Mapping[int, Codec]
    reorder_s: float
    idle_s: float
    unknown_type: Callable[[int], None]


class RtpCall:
    """Reorders and decodes one sender's packets, and tells lost audio from silence."""

    def __init__(self, context: PortContext, sender: Sender, first: Packet, now_s: float) -> None:
        self.heard_s = now_s
        self.packets = 0
        self._context, self._sender = context, sender
        self._playout: Playout | None = None
        self._streams = 0
        self._retry_s = 0.0
        self._audio: list[bytes] = []  # decoded together, on the tick
        self._audio_s = now_s  # when audio last came
        self._decode: Decode | None = None
        self._tick_bytes = 1
        self._last_ticks = 0
        self._types = context.types
        self._is_reported = False  # for a clock that contradicts its payload type
        self._begin(first)

    def push(self, packet: Packet, now_s: float) -> None:
        self.heard_s = now_s
        self.packets += 1
        self._reorder.push(packet, now_s)

    def change_ssrc(self, first: Packet, waited_s: float, now_s: float) -> None:
        """Carries the stream on under a new SSRC, whose counters have nothing to do with the old ones."""
        self._reorder.drain(now_s)
        self._flush(now_s)
        self._audio_s += waited_s  # its probation is no silence of the sender's
        self._begin(first)

    def tick(self, now_s: float) -> None:
        self._reorder.expire(now_s)
        self._flush(now_s)
        if self._playout:
            self._playout.settle_if_quiet(now_s)
            self._check_clock()

    def end(self, reason: Ending, now_s: float) -> None:
        self._reorder.drain(now_s)
        self._flush(now_s)
        if self._playout:
            self._playout.stream.close(reason)

    def _begin(self, first: Packet) -> None:
        self.ssrc = first[3]
        self._reorder = ReorderBuffer(first[1], self._context.reorder_s, self._take)
        self._keypad = Keypad()
        self._type: int | None = None  # of the audio that `_decode` is for
        self._timestamp: int | None = None  # of the audio that should come next
        self._missing = 0  # packets, since the last audio
        self._rate_check, self._origin = RateCheck(_LONGEST_BURST_GAP_S), first[2]
        # The latest unbroken run of packets that are not as long as their timestamps say.
        self._misfit_sequence, self._misfit_since_s, self._misfit_s = -1, 0.0, 0.0

    def _check_clock(self) -> None:
        """Notices a sender that means another rate or layout by a payload type, as none is negotiated."""
        if self._type is None or self._timestamp is None:
            return
        codec = self._types[self._type]
        position_s = ((self._timestamp - self._origin) & 0xFFFF_FFFF) / codec.clock_rate
        speed = self._rate_check.wrong_speed(position_s, self._audio_s) or 0.0
        if codec.may_be_slin and math.isclose(speed * codec.clock_rate, SLIN.clock_rate, rel_tol=STEADY):
            self._types, self._type = {**self._types, self._type: SLIN}, None
            self._context.sink.rejected(rejections.ASTERISK_SLIN, self._sender)
        elif (speed or self._misfit_s > _LONGEST_MISFIT_S) and not self._is_reported:
            self._is_reported = True
            self._context.sink.rejected(rejections.WRONG_CLOCK, self._sender)

    def _take(self, packet: Packet, missing: int, now_s: float) -> None:
        kind, _, timestamp, _, payload = packet
        if missing:
            self._missing += missing
            self._context.sink.rejected("packets missing")
        if kind != self._type or timestamp != self._timestamp or len(payload) % self._tick_bytes:
            try:
                if not self._prepare_for(packet, now_s):
                    return
            except Malformed as error:
                self._context.sink.rejected(str(error))
                return
        if payload and self._timestamp is not None:
            self._audio.append(payload)
            self._last_ticks = len(payload) // self._tick_bytes
            self._timestamp = (self._timestamp + self._last_ticks) & 0xFFFF_FFFF
            self._audio_s, self._missing = now_s, 0

    def _prepare_for(self, packet: Packet, now_s: float) -> bool:
        """Deals with a packet that does not simply continue the audio, and tells whether to hear it."""
        kind, sequence, timestamp, _, payload = packet
        if not payload:  # a keep-alive, of any type
            return False
        codec = self._types.get(kind)
        if codec is None:
            self._context.unknown_type(kind)
            return False
        self._flush(now_s)
        if codec.name == EVENTS:
            if (digit := self._keypad.press(timestamp, payload)) and self._playout:
                self._playout.stream.dtmf(digit)
            return False
        if codec.name == COMFORT_NOISE:
            return False
        if len(payload) % codec.tick_bytes:
            raise Malformed("partial sample")
        playout = self._playout
        if playout is None or playout.sample_rate != codec.sample_rate:
            if not self._open(codec, now_s):
                return False
            self._timestamp = timestamp
        else:
            self._note_misfit(sequence, timestamp, now_s)
            self._bridge(playout, codec, timestamp, now_s)
        if kind != self._type:
            self._type, self._decode, self._tick_bytes = kind, codec.decoder(), codec.tick_bytes
        return True

    def _note_misfit(self, sequence: int, timestamp: int, now_s: float) -> None:
        """Times a run of packets that misfit their timestamps. Real silence does not follow every one."""
        if self._timestamp is None or 4 * abs(signed(timestamp - self._timestamp, 32)) <= self._last_ticks:
            return
        if sequence != (self._misfit_sequence + 1) & 0xFFFF or now_s - self._audio_s > _UNNOTICED_S:
            self._misfit_since_s = now_s
        self._misfit_sequence, self._misfit_s = sequence, now_s - self._misfit_since_s

    def _bridge(self, playout: Playout, codec: Codec, timestamp: int, now_s: float) -> None:
        """Accounts for the time between the last audio and this."""
        gap = None if self._timestamp is None else signed(timestamp - self._timestamp, 32)
        if gap is not None and abs(gap) <= _ROUNDING_S * codec.clock_rate:
            return
        self._timestamp = timestamp
        if gap is not None and 0 < gap <= max(LONGEST_GAP_S, self._context.idle_s) * codec.clock_rate:
            was_sent = gap <= 2 * self._missing * self._last_ticks
            (playout.loss if was_sent else playout.silence)(gap * codec.sample_rate // codec.clock_rate)
        elif (absent_s := now_s - self._audio_s) > _UNNOTICED_S:  # only the wall clock relates the two
            playout.silence(round(absent_s * codec.sample_rate))

    def _open(self, codec: Codec, now_s: float) -> bool:
        if now_s < self._retry_s:
            return False
        if self._playout:
            self._playout.stream.close(Ending.FORMAT_CHANGED)
        self._playout = self._type = None
        details = {"sender": listening.show(self._sender), "ssrc": f"{self.ssrc:08x}", "codec": codec.name}
        try:
            stream = self._context.sink.open(codec.sample_rate, details=details)
        except Refused:
            self._retry_s = now_s + RETRY_S
            return False
        self._playout = Playout(stream, codec.sample_rate)
        self._streams += 1
        if self._streams > MAX_FORMAT_CHANGES:
            self._retry_s = now_s + RETRY_S
        return True

    def _flush(self, now_s: float) -> None:
        if self._audio and self._playout and self._decode:
            self._playout.write(self._decode(b"".join(self._audio)), now_s)
            self._audio.clear()
