"""One search for wake words: from the first chunk of audio until its last reply."""

from collections import deque
from collections.abc import Iterator

from streamkws.audio.pcm import PcmFormat
from streamkws.daemon.sources.feed import BACKLOG_S, Feed
from streamkws.daemon.sources.json_input import JsonObject
from streamkws.daemon.sources.source import Intake
from streamkws.daemon.sources.wyoming.messages import encode
from streamkws.detection import Detection


class Search:
    def __init__(
        self,
        intake: Intake,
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
        line = intake.open(pcm.sample_rate, details={"sender": sender}, reply=self._found.append)
        self.feed = Feed(line, pcm.sample_rate)

    def add(self, payload: bytes) -> None:
        self._audio += payload

    def has_audio(self) -> bool:
        return len(self._audio) >= self.format.frame_bytes

    def flush(self, now_s: float) -> None:
        """Hands over what the decoder has room for: one chunk may hold more audio than the daemon buffers."""
        frame_bytes = self.format.frame_bytes
        while self.has_audio() and not self.feed.should_wait(now_s):
            size = frame_bytes * min(
                len(self._audio) // frame_bytes, int(BACKLOG_S * self.format.sample_rate)
            )
            self.feed.write(self.format.decode(bytes(self._audio[:size])), now_s)
            del self._audio[:size]

    def close(self, reason: str) -> None:
        if not self.closed:
            self.closed = True
            self.feed.close(reason)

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
