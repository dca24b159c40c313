"""Reads one file's packets with FFmpeg's libraries, through PyAV, and tracks where in the input they end."""

import re
import warnings
from collections.abc import Iterator
from typing import TypeAlias, cast

import av
import av.logging
from av.stream import Discard

from streamkws.audio.parts import InputPart
from streamkws.audio.signatures import HEAD_BYTES

Packet: TypeAlias = "av.Packet[av.AudioStream]"

# By FFmpeg's names. No format is here that names other files, as playlists and scripts do.
SIZED = ("wav", "w64", "aiff", "au", "caf", "nistsphere")  # a header that gives a size, and then the audio
FRAMED = ("flac", "ogg", "mp3", "aac", "ac3", "eac3", "amr", "gsm")  # frames, up to the end
OTHERS = ("mov", "matroska", "asf", "avi", "flv", "mpeg", "mpegts", "wv", "ape", "tta", "voc", "ircam")

LEAST_AUDIO_BYTES = 4096  # fewer, after the end of a file, are padding
_LARGEST_PACKET_BYTES = 1 << 18
_READ_BYTES = 1 << 17
_PLACEHOLDER_BYTES = 0x7FFF_0000  # a writer that cannot go back to its header leaves this size, or more
_BLOCK_CODECS = ("pcm_", "adpcm_", "gsm", "g72")  # need no table of their packets
_STATING = ("flac", "mov", "avi", "wv", "ape", "tta")  # their duration
_SLACK_S = 0.3
_INDEX_BYTES, _INDEX_BYTES_PER_PACKET = 1 << 14, 8  # that may follow the last packet
_ADTS = re.compile(rb"\xff[\xf0\xf1\xf8\xf9]")  # AAC without a container
_M4A, _LONG_M4A_BYTES = re.compile(rb"....ftypM4[AB] ", re.DOTALL), 1 << 25
_MOST_FAILURES = 1000  # in a row
_LEAST_OGG_GAP_S = 0.05  # Vorbis's timestamps waver by less

# A demuxer that skips damage says so only in its log.
av.logging.set_level(av.logging.ERROR)
av.logging.set_skip_repeated(False)
# The options are given before the format is known, and some are for WAV alone.
warnings.filterwarnings("ignore", category=av.UnusedOptionWarning, module=__name__)


class Demuxer:
    """Reads one audio track of one part. Opening it raises `av.FFmpegError` if the part is not audio."""

    def __init__(self, part: InputPart, track: int) -> None:
        self.part = part
        with av.logging.Capture() as logs:
            self.container = av.open(part, "r", container_options=_options(part), buffer_size=_READ_BYTES)
        self.format = self.container.format.name.partition(",")[0]
        self.complained_at_start = self._count_complaints(logs) > 0
        self.n_complaints = 0
        self.tracks = self.container.streams.audio
        self._track = track
        self._last_position = self._reach = 0  # in the part: the last packet's start and end
        self._n_packets = self._last_size = self._largest_earlier = 0
        self._wav_bytes: int | None = None  # where the header says that the audio ends

    @property
    def stream(self) -> av.AudioStream:
        return self.tracks[self._track]

    @property
    def duration_s(self) -> float:
        """The duration that the header states, or else an estimate, or else 0."""
        if self.stream.duration and self.stream.time_base:
            return float(self.stream.duration * self.stream.time_base)
        return (self.container.duration or 0) / av.time_base

    def packets(self) -> Iterator[Packet]:
        packets = self._demuxed()
        if self.format == "ogg":
            return self._timed_by_page(packets)
        if self.format in SIZED and self.stream.cctx.name.startswith(_BLOCK_CODECS):
            return self._outrunning(packets)
        return packets

    def is_cut_short(self, decoded_s: float) -> bool:
        """Tells, after the last packet, whether the header promised more. An estimate is no promise."""
        if self._wav_bytes is not None:
            return self._reach + LEAST_AUDIO_BYTES < self._wav_bytes
        if self.format == "mov" and self._n_packets >= len(self.stream.index_entries):
            return False
        is_stated = self.format in _STATING or (self.format in SIZED and "pcm_" in self.stream.cctx.name)
        return is_stated and self.stream.duration is not None and decoded_s + _SLACK_S < self.duration_s

    def leaves_off_at(self) -> int:
        """Returns, after the last packet, the offset in the input of the first byte that nothing explains."""
        offset, end = self._after_structure(), self.part.end
        offset = self.part.source.after_chunks(offset, "big" if self.format == "aiff" else "little")
        return end if end is not None and offset + LEAST_AUDIO_BYTES > end else offset

    def _after_structure(self) -> int:
        part, source = self.part, self.part.source
        if self.format == "mov" and not source.is_pipe:
            return source.after_boxes(part.start)
        if self.format == "ogg":
            return source.after_pages(part.start + self._last_position)
        end = part.start + self._reach
        if self.format in OTHERS:
            index_bytes = _INDEX_BYTES + _INDEX_BYTES_PER_PACKET * self._n_packets
            is_explained = len(self.container.streams) > 1 or part.tell() < self._reach + index_bytes
            return part.start + part.tell() if is_explained else end
        if self.format in FRAMED and self._last_size > LEAST_AUDIO_BYTES + 4 * self._largest_earlier:
            return end - self._last_size if self._largest_earlier else end  # a parser took it all for a frame
        return end

    def _demuxed(self) -> Iterator[Packet]:
        """Yields the track's packets, and goes on after damage."""
        stream = self.stream
        for other in self.container.streams:
            other.discard = Discard.default if other is stream else Discard.all
        packets, n_failures = self.container.demux(stream), 0
        while n_failures < _MOST_FAILURES:
            try:
                with av.logging.Capture() as logs:
                    packet = next(packets, None)
            except av.FFmpegError:
                packets, n_failures = self.container.demux(stream), n_failures + 1
                self.n_complaints += 1
                continue
            if logs:
                self.n_complaints += self._count_complaints(logs)
            if packet is None or (packet.pos is None and not packet.size):  # PyAV ends with empty ones
                return
            if size := packet.size:
                self._n_packets += 1
                self._largest_earlier, self._last_size = max(self._largest_earlier, self._last_size), size
                if (position := packet.pos) is not None and position != self._last_position:
                    self._reach = self._last_position = position
                self._reach += size
                n_failures = 0
                yield packet

    def _count_complaints(self, logs: list[tuple[int, str, str]]) -> int:
        return sum(name == self.container.format.name for _, name, _ in logs)

    def _timed_by_page(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Mends the times. An Ogg page is stamped with its end, so FFmpeg shows a gap one page late."""
        rate = 1 / (self.stream.time_base or 1)
        held: list[Packet] = []
        for packet in packets:
            if held and packet.pos != held[0].pos:
                yield from _ending_at(held, packet.pts, _LEAST_OGG_GAP_S * rate)
                held = []
            if self.part.source.is_pipe and not (self.n_complaints or self.complained_at_start):
                yield packet  # live audio should not wait for the next page
            else:
                held.append(packet)
        is_damaged = self.n_complaints and self.leaves_off_at() == self.part.source.size
        end = (self.stream.start_time or 0) + (self.stream.duration or 0) if is_damaged else None
        yield from _ending_at(held, end, _LEAST_OGG_GAP_S * rate)

    def _outrunning(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Also yields the audio beyond the size that the header gives, as a recorder's crash leaves it."""
        if (first := next(packets, None)) is None:
            return
        self._note_wav_size(first_byte := first.pos or 0)
        yield first
        yield from packets
        part, source = self.part, self.part.source
        end = part.start + self._reach
        is_explained = source.after_tags(self.leaves_off_at()) != end or source.has_header_at(end)
        if is_explained or len(source.read(end, HEAD_BYTES)) < HEAD_BYTES:
            return
        part.seek(self._reach)
        for data in _in_multiples(part, first.size):
            packet = cast(Packet, av.Packet(data))
            packet.pts = (self._reach - first_byte) * (first.duration or 0) // first.size
            self._reach += len(data)
            yield packet

    def _note_wav_size(self, first_byte: int) -> None:
        """Reads the size from the header itself, since FFmpeg silently replaces one that is too large."""
        if self.format in ("wav", "w64"):
            head = self.part.head
            before = self.part.source.read(self.part.start + first_byte - 8, 8)
            field = head[28:36] if head.startswith(b"RF64") else before.removeprefix(b"data")
            size = int.from_bytes(field, "little")
            self._wav_bytes = first_byte + size if size < _PLACEHOLDER_BYTES else 0


def _options(part: InputPart) -> dict[str, str]:
    """Returns FFmpeg's options. They allow no protocol, so that nothing but the part can be opened."""
    options = {
        "format_whitelist": ",".join((*SIZED, *FRAMED, *OTHERS)),
        "protocol_whitelist": "none",
        "max_probe_packets": "1",  # WAV's samples would be searched for other formats, at length
    }
    if _ADTS.match(part.head):  # the parser would hide the bytes that were skipped
        options["fflags"] = "+noparse+nofillin"
    if _M4A.match(part.head) and part.source.size > _LONG_M4A_BYTES:
        options["advanced_editlist"] = "0"  # its index would be copied for the edit list
    if part.source.is_pipe:  # WAV's demuxer would swallow whatever follows the size that its header gives
        return options | {"ignore_length": "1", "analyzeduration": "1"}
    return options | {"max_size": str(min(max(part.source.size // 16, 4096), _LARGEST_PACKET_BYTES))}


def _ending_at(packets: list[Packet], end: int | None, least_shift: float) -> list[Packet]:
    if packets and end is not None and (last := packets[-1]).pts is not None:
        shift = end - last.pts - (last.duration or 0)
        for packet in packets if shift > least_shift else ():
            packet.pts = (packet.pts or 0) + shift
    return packets


def _in_multiples(part: InputPart, block_bytes: int) -> Iterator[bytes]:
    """Yields the rest of the part in whole blocks, and then what is left over."""
    pending = b""
    while arrived := part.read(_LARGEST_PACKET_BYTES):
        pending += arrived
        if whole := len(pending) - len(pending) % block_bytes:
            yield pending[:whole]
            pending = pending[whole:]
    if pending:
        yield pending
