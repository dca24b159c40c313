"""Decodes one file's packets into frames of samples, and the gaps that keep them at a player's times."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import av
import av.logging

from streamkws.audio.demuxer import LEAST_AUDIO_BYTES, SIZED, Demuxer, Packet

JITTER_S = 0.1  # by which timestamps may run ahead of the samples, with no gap
LONGEST_GAP_S = 3600.0  # past the stated duration; a greater leap is a bad timestamp
LONGEST_BROADCAST_GAP_S = 10.0  # MPEG's streams reset their clocks, and players pass over that
LONGEST_PAGE_S = 10.0  # in Ogg

_BARE = ("mp3", "aac", "ac3", "eac3")  # frames without a container
_IN_BLOCKS = (*SIZED, "amr", "gsm")
_SILENCE_BYTES = 6  # the largest packet by which AMR says that nobody speaks; FFmpeg cannot decode those
_ROUNDING_S = 0.002


class Gap(NamedTuple):
    """A stretch of time for which the file has no samples."""

    seconds: float
    is_damage: bool  # or else silence that the recorder left out


def decode(demuxer: Demuxer) -> Iterator[av.AudioFrame | Gap]:
    codec = demuxer.stream.cctx
    codec.thread_count = 1
    if codec.codec.lossless:
        codec.options = {"err_detect": "crccheck+explode"}
    is_unstamped = demuxer.format in _BARE or (demuxer.format in ("wav", "avi") and "mp3" in codec.name)
    clock = _ByteClock(demuxer) if is_unstamped else _StampClock(demuxer)
    for packet in itertools.chain(demuxer.packets(), [None]):
        try:
            with av.logging.Capture():
                frames = codec.decode(packet)
        except av.FFmpegError:
            frames = None
        if packet is not None and (gap := clock.note(packet, is_lost=frames is None)):
            yield gap
        for frame in frames or ():
            if gap := clock.gap_before(frame):
                yield gap
            yield frame
    if clock.ends_in_damage():
        yield Gap(0, is_damage=True)


class _StampClock:
    """Follows the timestamps. A leap backwards is passed over, so that no audio is dropped."""

    def __init__(self, demuxer: Demuxer) -> None:
        self._demuxer, container = demuxer, demuxer.container
        self._tick_s = float(demuxer.stream.time_base or 0)
        self._due_s = (container.start_time or 0) / av.time_base
        if demuxer.complained_at_start and demuxer.format == "ogg" and self._due_s < LONGEST_PAGE_S:
            self._due_s = 0.0  # its first page was lost
        self._stated_end_s = self._due_s + (container.duration or 0) / av.time_base
        self._lost_bytes = 0
        self._n_explained = -1 if demuxer.complained_at_start else 0  # of the demuxer's complaints

    def note(self, packet: Packet, *, is_lost: bool) -> Gap | None:
        if not is_lost:
            return None
        if packet.size > _SILENCE_BYTES:
            self._lost_bytes += packet.size
            return None
        seconds = (packet.duration or 0) * self._tick_s
        self._due_s += seconds
        return Gap(seconds, is_damage=False)

    def gap_before(self, frame: av.AudioFrame) -> Gap | None:
        late_s = 0 if (ticks := frame.pts) is None else ticks * self._tick_s - self._due_s
        gap = self._gap(late_s) if late_s > _ROUNDING_S or self._lost_bytes else None
        self._due_s += frame.samples / frame.sample_rate + (gap.seconds if gap else 0)
        return gap

    def ends_in_damage(self) -> bool:
        if self._demuxer.format in _IN_BLOCKS:  # a recording's last block is seldom whole
            return self._lost_bytes >= LEAST_AUDIO_BYTES
        return self._lost_bytes > 0 or self._demuxer.n_complaints > max(self._n_explained, 0)

    def _gap(self, late_s: float) -> Gap | None:
        demuxer = self._demuxer
        seconds = late_s if 0 < late_s <= self._longest_gap_s() else 0
        is_sure = self._lost_bytes > 0 or demuxer.format == "flac"  # whose frames are numbered
        is_likely = demuxer.n_complaints > self._n_explained or demuxer.format in SIZED
        if seconds < JITTER_S and not is_sure:
            return None
        self._lost_bytes, self._n_explained = 0, demuxer.n_complaints
        return Gap(seconds, is_sure or is_likely)

    def _longest_gap_s(self) -> float:
        if self._demuxer.format in ("mpeg", "mpegts"):
            return LONGEST_BROADCAST_GAP_S
        return max(LONGEST_GAP_S, self._stated_end_s - self._due_s)


class _ByteClock:
    """Keeps time without timestamps, by taking lost bytes to have lasted as long as the others did."""

    def __init__(self, demuxer: Demuxer) -> None:
        self._is_bare = demuxer.format in _BARE
        self._good_s, self._good_bytes, self._lost_bytes = 0.0, 0, 0
        self._reach: int | None = None
        self._last_size = 0

    def note(self, packet: Packet, *, is_lost: bool) -> None:
        size = self._last_size = packet.size
        good_bytes = 0 if is_lost else len(bytes(packet).lstrip(b"\0"))  # MP3's decoder skips zeros unasked
        self._good_bytes += good_bytes
        self._lost_bytes += size - good_bytes
        if self._is_bare and (position := packet.pos) is not None:  # and AAC's demuxer skips anything
            self._lost_bytes += max(position - (self._reach or position), 0)
            self._reach = position + size

    def gap_before(self, frame: av.AudioFrame) -> Gap | None:
        """Returns the gap that lost bytes left. A stream may begin within a frame, which is no damage."""
        lost_bytes, self._lost_bytes = self._lost_bytes if self._good_s else 0, 0
        self._good_s += frame.samples / frame.sample_rate
        return Gap(lost_bytes * self._good_s / self._good_bytes, is_damage=True) if lost_bytes else None

    def ends_in_damage(self) -> bool:
        """Leaves out the last packet, which holds whatever followed the frames. The demuxer checks that."""
        return self._lost_bytes - self._last_size >= LEAST_AUDIO_BYTES
