"""The `audiosocket` source takes Asterisk's calls, each on a TCP connection of its own.

A frame is a type byte, a big-endian 16-bit length, and the payload.
"""

import uuid
from collections.abc import Collection, Iterator

from streamkws.audio.pcm import ENCODINGS
from streamkws.daemon.sources import rejections, tcp
from streamkws.daemon.sources.playout import DIGITS, Playout, RateCheck
from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.session import Session
from streamkws.daemon.sources.source import Ending, Sink
from streamkws.settings import values

END, UUID, DTMF, ERROR = 0x00, 0x01, 0x03, 0xFF
SAMPLE_RATES = dict(enumerate((8000, 12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000), start=0x10))
# Asterisk before 20.14 and 22.4 does not notice a connection that merely closes, and reads it without end.
HANG_UP = bytes([END, 0, 0])

MAX_FORMAT_CHANGES = 8

_PAUSE_S = 0.2  # frames have no timestamps, so silence that is left out would look like a slow clock
_decode = ENCODINGS["s16le"][1]

KEYS = tcp.KEYS
REQUIRED = ()


class FrameParser:
    """Cuts a connection's bytes into frames."""

    def __init__(self) -> None:
        self._rest = b""

    @property
    def is_within_frame(self) -> bool:
        return bool(self._rest)

    def feed(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Yields the type and payload of each frame that `data` completes."""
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


class AudioSocketSession(Session):
    """Follows one call: its UUID, and then audio and digits until it ends."""

    def __init__(self, sink: Sink, sender: str) -> None:
        super().__init__()
        self._sink, self._sender = sink, sender
        self._parser = FrameParser()
        self._uuid: str | None = None
        self._playout: Playout | None = None
        self._audio_type: int | None = None
        self._audio: list[bytes] = []
        self._streams = 0
        self._rate_check: RateCheck | None = RateCheck(_PAUSE_S)  # until it has found the rate wrong
        self._received_s = 0.0

    def receive(self, data: bytes, now_s: float) -> None:
        try:
            for kind, payload in self._parser.feed(data):
                if kind == self._audio_type and not len(payload) & 1:
                    self._audio.append(payload)
                else:
                    self._flush(now_s)
                    self._handle(kind, payload)
                    if self.finished:
                        return
                self.heard_s = now_s
        finally:
            self._flush(now_s)

    def playouts(self) -> Collection[Playout]:
        return (self._playout,) if self._playout else ()

    def ending_at_close(self) -> Ending:
        """Takes a close between frames for a hang-up, since Asterisk sends no frame for one."""
        return Ending.DISCONNECTED if self._parser.is_within_frame else Ending.FINISHED

    def _handle(self, kind: int, payload: bytes) -> None:
        if kind == END:
            self.finished = True
        elif kind == ERROR:
            raise Malformed("sender reported an error")
        elif kind == UUID:
            identity = read_uuid(payload)
            if self._uuid not in (None, identity):
                raise Malformed("second UUID")
            self._uuid = identity
        elif self._uuid is None:
            raise Malformed("no UUID")
        elif kind == DTMF:
            self._dial(payload)
        elif kind in SAMPLE_RATES:
            if len(payload) & 1:
                raise Malformed("partial sample")
            self._open(kind)
            self._audio.append(payload)
        else:  # a later Asterisk may add types, and closing would hang up on the caller
            self._sink.rejected("unknown frame type")

    def _dial(self, payload: bytes) -> None:
        try:
            digit = read_digit(payload)
        except Malformed as error:  # such as a hook flash, which is no reason to hang up
            self._sink.rejected(str(error))
            return
        if self._playout:
            self._playout.stream.dtmf(digit)

    def _open(self, audio_type: int) -> None:
        if self._streams > MAX_FORMAT_CHANGES:
            raise Malformed("too many format changes")
        if self._playout:
            self._playout.stream.close(Ending.FORMAT_CHANGED)
            self._playout = None
        sample_rate = SAMPLE_RATES[audio_type]
        stream = self._sink.open(sample_rate, identity=self._uuid, details={"sender": self._sender})
        self._playout, self._audio_type = Playout(stream, sample_rate), audio_type
        self._streams += 1

    def _flush(self, now_s: float) -> None:
        if self._audio and self._playout:
            self._playout.write(samples := _decode(b"".join(self._audio)), now_s)
            self._audio.clear()
            self._received_s += len(samples) / self._playout.sample_rate
            # Asterisk labels every codec that AudioSocket has no type for as 8 kHz linear.
            if self._rate_check and self._rate_check.wrong_speed(self._received_s, now_s):
                self._rate_check = None
                self._sink.rejected(rejections.WRONG_RATE)


class AudioSocketSource(tcp.TcpSource):
    """The settings of an `audiosocket` source."""

    def prepare(self) -> tcp.TcpServer:
        self.server.listening.warn_if_open(self.name)
        return tcp.TcpServer(self, AudioSocketSession, hang_up=HANG_UP)


def parse(name: str, fields: values.Fields) -> AudioSocketSource:
    return AudioSocketSource(name, tcp.parse(fields, default_port=9092))
