"""Files that misstate their length, or state none. libsndfile would stop early in them, without a word.

Each function takes the descriptor of a regular file.
"""

import mmap
import os
import re

_LONGEST_HEADER_BYTES = 1 << 16
_LONGEST_OGG_PAGE_BYTES = 1 << 16
_LEAST_AUDIO_BYTES = 4096  # fewer, after the stated end, are padding or a tag
_ID3V1_BYTES = 128
_MOST_BITRATE_RATIO = 64  # between two frames of an MP3 file


def unread_bytes(descriptor: int) -> int:
    return os.fstat(descriptor).st_size - os.lseek(descriptor, 0, os.SEEK_CUR)


def _peek(descriptor: int, offset: int, n_bytes: int) -> bytes:
    """`offset` is from the present position, which stays."""
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    os.lseek(descriptor, offset, os.SEEK_CUR)
    data = os.read(descriptor, n_bytes)
    os.lseek(descriptor, position, os.SEEK_SET)
    return data


def wav_outruns_its_header(descriptor: int, data_bytes: int) -> bool:
    """As after a crash, between two updates of the header. The descriptor is at the first sample."""
    if (extra_bytes := unread_bytes(descriptor) - data_bytes) < _LEAST_AUDIO_BYTES:
        return False
    after = _peek(descriptor, data_bytes, 9).removeprefix(b"\0" * (data_bytes % 2))
    is_chunk = re.match(rb"[ -~]{4}", after) and int.from_bytes(after[4:8], "little") <= extra_bytes
    return not (is_chunk or after.startswith((b"ID3", b"TAG", b"APETAGEX")))


def unsized_wav(descriptor: int) -> mmap.mmap:
    """A private view of a WAV file, in which a data size of 0 has become all that follows."""
    view = mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY)
    if (at := view.find(b"data\0\0\0\0", 0, _LONGEST_HEADER_BYTES)) >= 0:
        size = min(len(view) - at - 8, 0xFFFF_FFFF) & ~1  # after an odd one, libsndfile seeks past the end
        view[at + 4 : at + 8] = size.to_bytes(4, "little")
    return view


def mp3_states_its_length(descriptor: int) -> bool:
    """It does so in a first frame without sound, after any ID3 tag."""
    start = -os.lseek(descriptor, 0, os.SEEK_CUR)
    if (tag := _peek(descriptor, start, 10)).startswith(b"ID3"):
        start += len(tag) + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
    return bool(re.search(b"Xing|Info", _peek(descriptor, start, 64)))


class OverstatedMp3:
    """A view that claims to be far longer, because the length is guessed from the first frame's bit rate."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._claimed_bytes = _MOST_BITRATE_RATIO * os.fstat(descriptor).st_size + _ID3V1_BYTES
        self._position = 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        self._position = offset + (0, self._position, self._claimed_bytes)[whence]

    def read(self, n_bytes: int) -> bytes:
        if self._position >= self._claimed_bytes - _ID3V1_BYTES:  # the decoder looks there for a tag
            return bytes(n_bytes)
        os.lseek(self._descriptor, self._position, os.SEEK_SET)
        data = os.read(self._descriptor, n_bytes)
        self._position += len(data)
        return data


def more_audio_follows(descriptor: int, *, is_mpeg: bool) -> bool:
    """For MPEG audio or Ogg, once the decoder has stopped."""
    rest = _peek(descriptor, 0, _LONGEST_OGG_PAGE_BYTES)
    beginning = rb"\A(TAG.{125})?(ID3|\xff[\xe0-\xff])" if is_mpeg else rb"OggS\0"
    return len(rest) >= _LEAST_AUDIO_BYTES and bool(re.search(beginning, rest, re.DOTALL))
