"""One side of a call, placed by its timestamps."""

from streamkws.audio.pcm import ENCODINGS
from streamkws.daemon.sources.feed import Feed
from streamkws.daemon.sources.twilio.messages import SAMPLE_RATE, Media

JITTER_SAMPLES = SAMPLE_RATE * 30 // 1000  # a timestamp this far off is not yet taken for a gap

_decode = ENCODINGS["mulaw"][1]


class Track:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self._next_sample: int | None = None  # on Twilio's clock
        self._audio: list[bytes] = []

    def add(self, media: Media, now_s: float) -> None:
        sample = media.timestamp_ms * SAMPLE_RATE // 1000
        if self._next_sample is None:
            self._next_sample = sample
        elif (gap := sample - self._next_sample) > JITTER_SAMPLES:
            self.flush(now_s)
            self.feed.loss(gap)
            self._next_sample = sample
        self._audio.append(media.mulaw)
        self._next_sample += len(media.mulaw)

    def flush(self, now_s: float) -> None:
        if self._audio:
            self.feed.write(_decode(b"".join(self._audio)), now_s)
            self._audio.clear()
