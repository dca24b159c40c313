"""One file's way through the spotter."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from streamkws.arrays import Floats
from streamkws.audio.blocks import reblock
from streamkws.audio.file import AudioFile, open_audio
from streamkws.audio.mix import Likeness, mix_down
from streamkws.audio.pcm import PcmFormat
from streamkws.detection import Detection
from streamkws.errors import InputError
from streamkws.progress import Progress

if TYPE_CHECKING:
    from streamkws.spotter import Stream

log = logging.getLogger(__name__)


class Recording(NamedTuple):
    label: str  # as the output names it
    path: str
    n_bytes: int | None  # None for a pipe


class Find(NamedTuple):
    file: str
    channel: int | None  # from 1; None is the mean of all
    detection: Detection


@dataclass
class FileSearch:
    new_stream: Callable[[int], "Stream"]  # from a sample rate
    progress: Progress
    raw: PcmFormat | None
    channel: int | Literal["each", "mix"] | None  # None mixes too, but says so where that may cost keywords
    block_ms: float | None
    has_warned_of_mixing: bool = False

    def __call__(self, recording: Recording) -> Iterator[list[Find] | list[InputError]]:
        """A batch for each block. An error is the last one, so that it keeps its place among the results."""
        counted = 0
        try:
            with open_audio(recording.path, self.raw) as audio:
                for batch in self._search(audio, recording.label):
                    yield batch
                    if self.progress.is_shown:
                        read = min(audio.bytes_read(), recording.n_bytes or 0)  # the file may be growing
                        self.progress.advance(read - counted)
                        counted = read
        except InputError as error:
            yield [error]
        self.progress.advance((recording.n_bytes or 0) - counted)

    def _search(self, audio: AudioFile, label: str) -> Iterator[list[Find]]:
        from streamkws.spotter import feed_together  # slow to import

        try:
            streams = {self.new_stream(audio.sample_rate): channel for channel in self._channels(audio)}
        except InputError as error:
            raise InputError(f"{audio.name}: {error}") from error

        def merged(found: "dict[Stream, list[Detection]]") -> list[Find]:
            finds = [Find(label, streams[stream], each) for stream in streams for each in found[stream]]
            return sorted(finds, key=lambda find: find.detection.end) if len(streams) > 1 else finds

        damage = None
        try:
            for frames in self._blocks(audio):
                blocks = {
                    stream: frames[:, n - 1] if n else mix_down(frames) for stream, n in streams.items()
                }
                yield merged(feed_together(blocks))
        except InputError as error:  # a keyword may end just before it
            damage = error
        yield merged({stream: stream.finish() for stream in streams})
        if damage:
            raise damage

    def _channels(self, audio: AudioFile) -> list[int | None]:
        if self.channel == "each":
            return [*range(1, audio.channels + 1)]
        if not isinstance(self.channel, int):
            return [None]
        if self.channel > audio.channels:
            raise InputError(f"it has no channel {self.channel}, only {audio.channels}")
        return [self.channel]

    def _blocks(self, audio: AudioFile) -> Iterator[Floats]:
        chunks = self._compared(audio) if self.channel is None and audio.channels > 1 else audio.frames()
        if self.block_ms is None:
            return chunks
        return reblock(chunks, max(1, round(self.block_ms * audio.sample_rate / 1000)))

    def _compared(self, audio: AudioFile) -> Iterator[Floats]:
        likeness = Likeness(audio.channels)
        for frames in audio.frames():
            likeness.add(frames)
            yield frames
        if likeness.channels_differ() and not self.has_warned_of_mixing:
            self.has_warned_of_mixing = True
            log.warning(
                "%s: its channels differ, and their mean may hide keywords; --channel each keeps them apart",
                audio.name,
            )
