"""Decodes one audio track, from the first byte of its input to the last."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import av

from streamkws.arrays import Floats
from streamkws.audio.decoder import Gap, decode
from streamkws.audio.demuxer import LEAST_AUDIO_BYTES, SIZED, Demuxer
from streamkws.audio.parts import InputFile, InputPart
from streamkws.audio.samples import Chunker
from streamkws.errors import InputError

log = logging.getLogger(__name__)

RAW_ADVICE = "describe its samples, as in streamkws spot --raw s16le:16000"
_NOT_FOR_PIPES = "it is damaged, or its index is at its end, where a pipe cannot go; name the file"


class Damage(NamedTuple):
    """A stretch of a track that could not be decoded."""

    start_s: float
    seconds: float


class AudioTrack:
    """One track of an input. Files that were joined in it share one clock, at the first one's rate.

    `frames` gives silence in place of damage, and notes it in `damage`. It raises InputError if it cannot
    reach the input's end.
    """

    def __init__(
        self, source: InputFile, number: int, damage: list[Damage], sample_rate: int | None = None
    ) -> None:
        self._source, self._number, self._damage = source, number, damage
        has_header = source.has_header_at(0)
        try:
            self._demuxer = self._open(source.after_tags(0))
        except av.FFmpegError as error:
            raise InputError(f"cannot read it as audio ({_why_unreadable(source, has_header)})") from error
        codec = self._demuxer.stream.cctx
        self.sample_rate, self.channels = sample_rate or codec.sample_rate, codec.channels
        self.format, self.duration_s = self._demuxer.format, self._demuxer.duration_s
        self.n_tracks = len(self._demuxer.tracks)

    def close(self) -> None:
        self._demuxer.container.close()

    def frames(self) -> Iterator[Floats]:
        chunker = Chunker(self.sample_rate, self.channels, is_live=self._source.is_pipe)
        try:
            while True:
                yield from self._decoded(chunker)
                if not self._go_on(chunker.seconds):
                    break
        except (InputError, OSError):  # what came before is still audio
            yield from chunker.flush()
            raise
        yield from chunker.flush()

    def _open(self, start: int) -> Demuxer:
        demuxer = Demuxer(InputPart(self._source, start), self._number)
        if len(demuxer.tracks) <= self._number:
            raise InputError("it has no audio track")
        codec = demuxer.stream.cctx
        if codec is None or not (codec.sample_rate > 0 and codec.channels > 0):
            raise InputError("cannot read it as audio: its codec is unknown, or its header is damaged")
        return demuxer

    def _decoded(self, chunker: Chunker) -> Iterator[Floats]:
        began_s = chunker.seconds
        for piece in decode(self._demuxer):
            if isinstance(piece, Gap):
                if piece.is_damage:
                    self._damage.append(Damage(chunker.seconds, piece.seconds))
                yield from chunker.silence(piece.seconds)
            elif ready := chunker.add(piece):
                yield from ready
        if chunker.seconds > began_s and self._demuxer.is_cut_short(chunker.seconds - began_s):
            if self._demuxer.format not in SIZED:
                missing_s = self._demuxer.duration_s - (chunker.seconds - began_s)
                self._damage.append(Damage(chunker.seconds, missing_s))
            else:  # every byte was audio, so nothing was passed over
                log.warning("%s: cut short; searched the %.2f s it holds", self._source.name, chunker.seconds)

    def _go_on(self, done_s: float) -> bool:
        """Opens the next part, if there is one. Anything else that is left must be tags or padding."""
        source, part = self._source, self._demuxer.part
        if source.is_pipe and self._demuxer.format == "mov" and not done_s:
            raise InputError(_NOT_FOR_PIPES)
        start = source.after_tags(max(self._demuxer.leaves_off_at(), part.start + 1))
        if len(source.read(start, LEAST_AUDIO_BYTES)) < LEAST_AUDIO_BYTES and not source.has_header_at(start):
            return False
        rest = "the rest" if source.is_pipe else f"its last {source.size - start:,} of {source.size:,} bytes"
        try:
            following = self._open(start)
        except (av.FFmpegError, InputError) as error:
            raise InputError(f"cannot read {rest}, after {done_s:.2f} s of audio") from error
        self.close()
        self._demuxer = following
        if len(following.tracks) > self.n_tracks:
            raise InputError(f"after {done_s:.2f} s another file begins, with more tracks; name each alone")
        return True


def _why_unreadable(source: InputFile, has_header: bool) -> str:
    if has_header and source.is_pipe:
        return _NOT_FOR_PIPES
    if has_header:
        return "it is damaged, or its recording was never finished"
    return f"its format is unknown; convert it to WAV or, if it has no header, {RAW_ADVICE}"
