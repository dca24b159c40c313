"""Follows one Media Stream, from its handshake to `stop`."""

from collections.abc import Callable, Collection

from websockets.frames import CloseCode

from streamkws.audio.pcm import ENCODINGS
from streamkws.daemon.sources.playout import Playout
from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.session import Session
from streamkws.daemon.sources.source import Ending, Sink
from streamkws.daemon.sources.twilio.messages import SAMPLE_RATE, Dtmf, Media, Start, Stop, parse_message
from streamkws.daemon.sources.twilio.websocket import WebSocket

JITTER_SAMPLES = SAMPLE_RATE * 30 // 1000  # a timestamp this far off is not yet taken for a gap

_decode = ENCODINGS["mulaw"][1]

_CLOSE_CODES = {
    Ending.FINISHED: CloseCode.NORMAL_CLOSURE,
    Ending.MALFORMED: CloseCode.POLICY_VIOLATION,
    Ending.REFUSED: CloseCode.TRY_AGAIN_LATER,
}


class TwilioTrack:
    """Places the audio of one side of a call by its timestamps."""

    def __init__(self, playout: Playout) -> None:
        self.playout = playout
        self._next_sample: int | None = None  # on Twilio's clock
        self._audio: list[bytes] = []

    def add(self, media: Media, now_s: float) -> None:
        sample = media.timestamp_ms * SAMPLE_RATE // 1000
        if self._next_sample is None:
            self._next_sample = sample
        elif (gap := sample - self._next_sample) > JITTER_SAMPLES:
            self.flush(now_s)
            self.playout.loss(gap)
            self._next_sample = sample
        self._audio.append(media.mulaw)
        self._next_sample += len(media.mulaw)

    def flush(self, now_s: float) -> None:
        if self._audio:
            self.playout.write(_decode(b"".join(self._audio)), now_s)
            self._audio.clear()


class TwilioSession(Session):
    """Reads one call's messages, and opens a stream for each of its tracks."""

    def __init__(self, sink: Sink, sender: str, is_signed: Callable[[str], bool]) -> None:
        super().__init__()
        self._sink, self._sender = sink, sender
        self._socket = WebSocket(is_signed)
        self._tracks: dict[str, TwilioTrack] = {}
        self._playouts: list[Playout] = []

    def receive(self, data: bytes, now_s: float) -> None:
        try:
            for text in self._socket.feed(data):
                self.heard_s = now_s
                self._handle(parse_message(text), now_s)
                if self.finished:
                    return
        finally:
            self._flush(now_s)
        if self._socket.opened and self.heard_s is None:
            self.heard_s = now_s
        self.finished = self._socket.closed
        self.outgoing += self._socket.to_send()

    def playouts(self) -> Collection[Playout]:
        return self._playouts

    def end(self, reason: Ending) -> None:
        super().end(reason)
        self._socket.close(_CLOSE_CODES.get(reason, CloseCode.GOING_AWAY))
        self.outgoing += self._socket.to_send()

    def _handle(self, message: Start | Media | Dtmf | Stop | None, now_s: float) -> None:
        if isinstance(message, Media):
            if message.track not in self._tracks:
                raise Malformed("media for a track that did not start")
            self._tracks[message.track].add(message, now_s)
        elif isinstance(message, Start):
            self._start(message)
        elif isinstance(message, Dtmf) and "inbound" in self._tracks:
            self._flush(now_s)
            self._tracks["inbound"].playout.stream.dtmf(message.digit)
        elif isinstance(message, Stop):
            self.finished = True

    def _start(self, start: Start) -> None:
        if self._tracks:
            raise Malformed("second start")
        for name in start.tracks:
            details = {"sender": self._sender, "track": name, **start.details}
            stream = self._sink.open(SAMPLE_RATE, identity=f"{start.stream_sid}-{name}", details=details)
            self._playouts.append(Playout(stream, SAMPLE_RATE))
            self._tracks[name] = TwilioTrack(self._playouts[-1])

    def _flush(self, now_s: float) -> None:
        for track in self._tracks.values():
            track.flush(now_s)
