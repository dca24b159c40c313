"""Reads the bytes of a file or a pipe, and finds where the files that were joined in it begin and end.

FFmpeg reads one file, and stops without a word where its header says. So it is shown one part at a time, and
the bytes that it leaves are accounted for.
"""

import errno
import os
import re
from typing import Literal

from streamkws.audio import signatures
from streamkws.audio.signatures import HEAD_BYTES

PIPE_READ_BYTES = 1 << 16
PIPE_KEPT_BYTES = 1 << 20

_ID3V2 = re.compile(rb"ID3[\x02-\x04]\0[\0\x10\x40\x80]([\0-\x7f]{4})")
_XING = re.compile(rb"\xff.*(?:Xing|Info)", re.DOTALL)
_ID3V1_BYTES = 128
_APE_HEADER_BYTES = 32
_FIRST_PAGES_BYTES = 512  # in Ogg, each stream of one file begins with a page that looks like a new file


class InputFile:
    """A regular file, read by offset."""

    is_pipe = False

    def __init__(self, name: str, descriptor: int) -> None:
        self.name, self._descriptor = name, descriptor
        self.position = 0  # where the last read ended

    @property
    def size(self) -> int:
        """The number of bytes. Of a pipe, it counts those that have arrived so far."""
        return os.fstat(self._descriptor).st_size

    def read(self, offset: int, least: int, most: int = 0) -> bytes:
        """Gives fewer than `least` bytes only at the end, and up to `most` if they have arrived."""
        os.lseek(self._descriptor, offset, os.SEEK_SET)
        data = os.read(self._descriptor, max(least, most))
        self.position = offset + len(data)
        return data

    def has_header_at(self, offset: int) -> bool:
        return signatures.ALL.begin(self.read(offset, HEAD_BYTES))

    def after_tags(self, offset: int) -> int:
        """Skips ID3 and APE tags, which any program may have put before or after any format."""
        while head := self.read(offset, HEAD_BYTES):
            if tag := _ID3V2.match(head):
                offset += tag.end() + sum(byte << 7 * place for place, byte in enumerate(tag[1][::-1]))
            elif head.startswith(b"APETAGEX"):
                is_footer = head[23:24] in (b"\0", b"\x80")
                offset += _APE_HEADER_BYTES + (0 if is_footer else int.from_bytes(head[12:16], "little"))
            elif head.startswith(b"TAG"):
                offset += _ID3V1_BYTES
            else:
                break
        return offset

    def after_chunks(self, offset: int, byte_order: Literal["little", "big"]) -> int:
        """Skips WAV and AIFF chunks, each a name and a size. One that does not fit into the file is none."""
        while chunk := re.match(rb"\0?[ -~]{4}(....)", self.read(offset, HEAD_BYTES), re.DOTALL):
            end = offset + chunk.end() + int.from_bytes(chunk[1], byte_order)
            if self.has_header_at(offset + chunk.end() - 8) or not self._reaches(offset, end):
                break
            offset = end
        return offset

    def after_boxes(self, offset: int) -> int:
        """Skips MP4 boxes, each a size and a name. A second `ftyp` begins another file."""
        start = offset
        while box := re.match(rb"(....)([ -~]{4})(.{,8})", self.read(offset, HEAD_BYTES), re.DOTALL):
            size = int.from_bytes(box[3] if box[1] == b"\0\0\0\1" else box[1]) or self.size - offset
            fits = 8 <= size <= self.size - offset or box[2] in (b"mdat", b"moof")  # those may be cut short
            if not fits or (box[2] == b"ftyp" and offset > start):
                break
            offset += max(size, 8)
        return offset

    def after_pages(self, offset: int) -> int:
        """Skips Ogg pages. A page's header ends with the number of its segments, whose sizes follow."""
        while page := re.match(rb"OggS.{22}(.)", self.read(offset, HEAD_BYTES), re.DOTALL):
            sizes = self.read(offset + page.end(), ord(page[1]))
            offset += page.end() + len(sizes) + sum(sizes)
        return offset

    def _reaches(self, offset: int, end: int) -> bool:
        return end <= self.size


class InputPipe(InputFile):
    """A pipe, read by offset. It can be read again only a little way back."""

    is_pipe = True

    def __init__(self, name: str, descriptor: int) -> None:
        super().__init__(name, descriptor)
        self._kept, self.kept_from = bytearray(), 0

    @property
    def size(self) -> int:
        return self.kept_from + len(self._kept)

    def read(self, offset: int, least: int, most: int = 0) -> bytes:
        while self.size < offset + least and (arrived := os.read(self._descriptor, PIPE_READ_BYTES)):
            self._kept += arrived
            forgotten = max(min(offset - self.kept_from, len(self._kept)) - PIPE_KEPT_BYTES, 0)
            del self._kept[:forgotten]
            self.kept_from += forgotten
        if (at := offset - self.kept_from) < 0:
            raise OSError(errno.ESPIPE, "a pipe cannot be read twice; save it as a file")
        return bytes(self._kept[at : at + max(least, most)])

    def _reaches(self, offset: int, end: int) -> bool:
        return end - offset < PIPE_KEPT_BYTES and bool(self.read(end - 1, 1))


class InputPart:
    """A file object for FFmpeg, which ends where another file or a tag begins.

    It has no name, so none can be taken for a protocol, a pattern or a format.
    """

    def __init__(self, source: InputFile, start: int) -> None:
        self.source, self.start = source, start
        self.end: int | None = None  # until the next part has been seen
        self._position = start
        self.head = source.read(start, HEAD_BYTES)
        self._endings = signatures.endings_of(self.head)

    def read(self, n_bytes: int) -> bytes:
        position = self._position
        if self.end is not None and (n_bytes := min(n_bytes, self.end - position)) <= 0:
            return b""
        data = self.source.read(position, HEAD_BYTES + 1, n_bytes + HEAD_BYTES)
        if len(data) > HEAD_BYTES:  # the last bytes wait, since they may begin a signature
            n_bytes = min(n_bytes, len(data) - HEAD_BYTES)
        found = self._endings.find(data, self.start + _FIRST_PAGES_BYTES - position)
        if found is not None and found < n_bytes:
            n_bytes, self.end = found, position + found
        self._position += min(n_bytes, len(data))
        return data[:n_bytes]

    def seekable(self) -> bool:
        return not self.source.is_pipe

    def tell(self) -> int:
        return self._position - self.start

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END and _XING.match(self.head):
            return 0  # if FFmpeg saw how much follows an MP3, it would distrust its stated length and padding
        origins = (self.start, self._position, self.end or self.source.size)
        self._position = min(max(origins[whence] + offset, self.start), self.source.size + (1 << 32))
        return self.tell()
