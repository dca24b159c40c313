"""The hash at the end of a converted encoder. A file with zeroed blocks would load, and score wrongly."""

import hashlib
from pathlib import Path

# In protobuf a field may be appended to a message, so the file stays valid ONNX: this begins its doc_string.
_FIELD = bytes([6 << 3 | 2, 64])
_SEAL_BYTES = len(_FIELD) + 64


def sealed(graph: bytes, name: str) -> bytes:
    """The hash covers the file's name too, which says what it was converted from."""
    return graph + _seal(graph, name)


def is_intact(path: Path) -> bool:
    try:
        data = memoryview(path.read_bytes())
    except OSError:
        return False
    return data[-_SEAL_BYTES:] == _seal(data[:-_SEAL_BYTES], path.name)


def _seal(graph: bytes | memoryview, name: str) -> bytes:
    digest = hashlib.sha256(graph)
    digest.update(name.encode())
    return _FIELD + digest.hexdigest().encode()
