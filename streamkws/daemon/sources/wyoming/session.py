"""Serves one Wyoming client, whose requests are taken strictly in turn."""

from collections import deque
from collections.abc import Collection, Iterator

from streamkws.audio.pcm import PcmFormat
from streamkws.daemon.sources import rejections
from streamkws.daemon.sources.playout import FULL_BACKLOG_S, Playout
from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.session import JsonObject, Session
from streamkws.daemon.sources.source import Ending, Sink
from streamkws.daemon.sources.tcp import MAX_UNSENT_BYTES
from streamkws.daemon.sources.wyoming import messages
from streamkws.daemon.sources.wyoming.messages import describe, encode
from streamkws.detection import Detection


class WakeRequest:
    """One request to listen for wake words, from its first chunk of audio until its last reply."""

    def __init__(
        self,
        sink: Sink,
        sender: str,
        pcm: PcmFormat,
        names: frozenset[str],
        echo: JsonObject,
        origin_ms: int,
    ) -> None:
        self.format = pcm
        self.closed = False  # no more audio will come
        self.answered = False  # and no more replies
        self._names, self._echo, self._origin_ms = names, echo, origin_ms
        self._found: deque[Detection | None] = deque()  # a decoding thread appends
        self._fired = False
        self._audio = bytearray()
        stream = sink.open(pcm.sample_rate, details={"sender": sender}, reply=self._found.append)
        self.playout = Playout(stream, pcm.sample_rate)

    def add(self, payload: bytes) -> None:
        self._audio += payload

    def has_audio(self) -> bool:
        return len(self._audio) >= self.format.frame_bytes

    def flush(self, now_s: float) -> None:
        """Hands over what the decoder has room for: one chunk may hold more audio than the daemon buffers."""
        frame_bytes = self.format.frame_bytes
        while self.has_audio() and not self.playout.should_wait(now_s):
            size = frame_bytes * min(
                len(self._audio) // frame_bytes, int(FULL_BACKLOG_S * self.format.sample_rate)
            )
            self.playout.write(self.format.decode(bytes(self._audio[:size])), now_s)
            del self._audio[:size]

    def close(self, reason: Ending) -> None:
        if not self.closed:
            self.closed = True
            self.playout.stream.close(reason)

    def replies(self) -> Iterator[bytes]:
        while self._found:
            found = self._found.popleft()
            if found is None:
                self.answered = True
                if not self._fired:
                    yield encode("not-detected", self._echo)
            elif not self._names or found.keyword in self._names:
                self._fired = True
                timestamp = self._origin_ms + round(1000 * found.end)
                yield encode("detection", {"name": found.keyword, "timestamp": timestamp, **self._echo})


class WyomingSession(Session):
    """Answers one connection's messages, with at most one `WakeRequest` open at a time."""

    def __init__(self, sink: Sink, sender: str, languages: tuple[str, ...]) -> None:
        super().__init__()
        self._sink, self._sender, self._languages = sink, sender, languages
        self._parser = messages.MessageParser()
        self._next: messages.Message | None = None  # waits for the search before it to be answered
        self._request: WakeRequest | None = None
        self._names: frozenset[str] = frozenset()
        self._echo: JsonObject = {}
        self._start_ms: int | None = None

    def receive(self, data: bytes, now_s: float) -> None:
        self._parser.feed(data)
        self._advance(now_s)

    def playouts(self) -> Collection[Playout]:
        return (self._request.playout,) if self._request and not self._request.closed else ()

    def should_wait(self, now_s: float) -> bool:
        """Also stops reading while a reply is due, so that a client that half-closes still gets it."""
        request = self._request
        return bool(request and (request.closed or request.has_audio())) or super().should_wait(now_s)

    def tick(self, now_s: float) -> None:
        if request := self._request:
            for reply in request.replies():
                self.outgoing += reply
            if request.answered:
                self.finished = not request.closed  # the daemon ended it, and silence would leave it deaf
                request.close(Ending.STOPPED)
                self._request = None
            if not self.finished:
                self._advance(now_s)
        super().tick(now_s)

    def _advance(self, now_s: float) -> None:
        try:
            while message := self._next or self._parser.next():
                self.heard_s = now_s
                self._next = None if self._handle(message, now_s) else message
                if self._next:
                    return
                if len(self.outgoing) > MAX_UNSENT_BYTES:
                    raise Malformed("client does not read")
        finally:
            if self._request:
                self._request.flush(now_s)

    def _handle(self, message: messages.Message, now_s: float) -> bool:
        """Acts on a message, or returns False if that must wait for the open request."""
        request, data = self._request, message.data
        if request and request.closed:
            return False
        if message.type == "audio-chunk":
            pcm = messages.read_format(data)
            if request and request.format != pcm:
                raise Malformed("format changed within a stream")
            if not request:
                origin_ms = messages.read_timestamp(data) or self._start_ms or 0
                request = WakeRequest(self._sink, self._sender, pcm, self._names, self._echo, origin_ms)
                self._request = request
            request.add(message.payload)
        elif request and message.type in ("detect", "audio-start", "audio-stop"):
            request.flush(now_s)
            if request.has_audio():
                return False
            request.close(Ending.FINISHED)
            return message.type == "audio-stop"
        elif message.type == "detect":
            self._choose(data)
        elif message.type == "audio-start":
            self._start_ms = messages.read_timestamp(data)
        elif message.type == "audio-stop":
            self.outgoing += messages.encode("not-detected", self._echo)
        elif message.type == "describe":
            self.outgoing += describe(tuple(self._sink.phrases()), self._languages)
        elif message.type == "ping":
            text = data.get("text")
            self.outgoing += messages.encode("pong", {"text": text if isinstance(text, str) else None})
        return True

    def _choose(self, data: JsonObject) -> None:
        self._names = messages.read_names(data)
        if not self._names.issubset(self._sink.phrases()):
            self._sink.rejected(rejections.UNKNOWN_WAKE_WORD)
        self._echo = messages.read_context(data)
