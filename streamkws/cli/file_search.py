"""Takes one file through the spotter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from streamkws.arrays import Floats
from streamkws.audio.blocks import check_channel, mix_down, reblock
from streamkws.audio.file import AudioFile, open_audio
from streamkws.audio.pcm import PcmFormat
from streamkws.detection import Detection
from streamkws.errors import InputError, located_at
from streamkws.progress import Progress

if TYPE_CHECKING:
    from streamkws.spotter import Stream


class ListedFile(NamedTuple):
    """A file or a pipe that `spot` is to search."""

    label: str  # as the output names it
    path: str
    n_bytes: int | None  # None for a pipe


class FileDetection(NamedTuple):
    """A detection, with the file and the channel that it was found in."""

    file: str
    channel: int  # from 1
    detection: Detection


@dataclass
class FileSearch:
    """Searches files with the options of `spot`. Several threads may call it at once."""

    new_stream: Callable[[int], "Stream"]  # from a sample rate
    progress: Progress
    raw: PcmFormat | None
    channel: int | Literal["any", "each", "mix"]
    block_ms: float | None

    def __call__(self, file: ListedFile) -> Iterator[list[FileDetection] | list[InputError]]:
        """Yields a batch for each block. An error comes as the last, so that it keeps its place."""
        counted = 0
        try:
            with open_audio(file.path, self.raw) as audio:
                for batch in self._search(audio, file.label):
                    yield batch
                    if self.progress.is_shown:
                        read = min(audio.bytes_read(), file.n_bytes or 0)  # the file may be growing
                        self.progress.advance(read - counted)
                        counted = read
        except InputError as error:
            yield [error]
        self.progress.advance((file.n_bytes or 0) - counted)

    def _search(self, audio: AudioFile, label: str) -> Iterator[list[FileDetection]]:
        from streamkws.channels import AnyChannel, ChannelDetection, EachChannel  # slow to import

        only = self.channel if isinstance(self.channel, int) else None
        with located_at(audio.name):
            kind = AnyChannel if self.channel == "any" else EachChannel
            search = kind(self.new_stream, audio.sample_rate)
            if only:
                check_channel(only, audio.channels)

        def finds(found: list[ChannelDetection]) -> list[FileDetection]:
            return [FileDetection(label, only or number, each) for number, each in found]

        damage = None
        try:
            for frames in self._blocks(audio):
                yield finds(search.feed(frames))
        except InputError as error:  # a keyword may end just before it
            damage = error
        yield finds(search.finish())
        if damage:
            raise damage

    def _blocks(self, audio: AudioFile) -> Iterator[Floats]:
        chunks = audio.frames()
        if self.channel == "mix":
            chunks = (mix_down(frames)[:, None] for frames in chunks)
        elif isinstance(channel := self.channel, int):
            chunks = (frames[:, channel - 1 : channel] for frames in chunks)
        if self.block_ms is None:
            return chunks
        return reblock(chunks, max(1, round(self.block_ms * audio.sample_rate / 1000)))
