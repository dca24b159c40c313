"""Knows how files and tags begin, and searches quickly for those beginnings among the bytes of audio."""

import re

import numpy as np

HEAD_BYTES = 64  # hold any signature

# Each is four bytes that are searched for, and what follows them. None is so short as to occur by chance.
_WRAPPERS = {  # these may hold tags, and FLAC's header, anywhere
    b"ftyp": rb"(?:M4[ABV] |iso.|mp4.|3g..|qt  |dash)",
    b"\x1aE\xdf\xa3": rb".{1,40}(?:webm|matroska)",
}
_CONTAINERS = {
    b"0&\xb2\x75": rb"\x8e\x66\xcf\x11",  # ASF, which holds WMA
    b"FLV\x01": rb".\0\0\0\x09",
    b"RIFF": rb"....(?:WAVE|AVI )",
    b"RF64": rb"....WAVE",
    b"riff": rb"\x2e\x91\xcf\x11",  # Wave64
    b"FORM": rb"....AIF[FC]",
    b".snd": rb"\0\0......\0\0\0",
    b"caff": rb"\0\x01\0\0",
    b"NIST": rb"_1A\n",
    b"OggS": rb"\0\x02\0{8}",
    b"#!AM": rb"R(?:-WB)?\n",
}
_ID3 = rb"(?<!id3 ....ID3.)(?<!ID3 ....ID3.)\0[\0\x10\x40\x80][\0-\x7f]{4}"  # unless it fills a chunk
_WRAPPED = {
    b"fLaC": rb"[\0\x80]\0\0\x22",
    b"APET": rb"AGEX",
    **{b"ID3" + bytes([version]): _ID3 for version in (2, 3, 4)},
}
_BOX_SIZE_BYTES = 4  # stand before `ftyp`


class Signatures:
    """A set of the byte patterns with which files and tags begin."""

    def __init__(self, known: dict[bytes, bytes]) -> None:
        self._pattern = re.compile(
            b"|".join(re.escape(word) + rest for word, rest in known.items()), re.DOTALL
        )
        # Wherever a word lies, its first or its second pair of bytes is at an even offset.
        self._is_pair = np.zeros(1 << 16, bool)
        self._is_pair[np.frombuffer(b"".join(word[:2] + word[1:3] for word in known), np.uint16)] = True

    def begin(self, head: bytes) -> bool:
        return bool(self._pattern.match(head, _BOX_SIZE_BYTES * head.startswith(b"ftyp", _BOX_SIZE_BYTES)))

    def find(self, data: bytes, start: int) -> int | None:
        """Returns the offset of the first from `start` on. A plain search would be slower than decoding."""
        pairs = np.frombuffer(data, np.uint16, len(data) // 2)
        for even in (2 * np.flatnonzero(self._is_pair.take(pairs))).tolist():
            found = self._pattern.match(data, even) or self._pattern.match(data, even - 1)
            if found and found.start() >= start:
                return max(found.start() - _BOX_SIZE_BYTES * found[0].startswith(b"ftyp"), 0)
        return None


ALL = Signatures(_WRAPPERS | _CONTAINERS | _WRAPPED)
_OF_WRAPPERS, _UNWRAPPED = Signatures(_WRAPPERS), Signatures(_WRAPPERS | _CONTAINERS)


def endings_of(head: bytes) -> Signatures:
    """Returns the signatures that cannot lie inside the file that begins with `head`, and so end it."""
    is_broadcast = b"G" in head[:5:4]  # MPEG-TS has only this byte to be known by
    return _UNWRAPPED if is_broadcast or _OF_WRAPPERS.begin(head) else ALL
