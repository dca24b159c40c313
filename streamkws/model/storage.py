"""Reads and writes a model's arrays, and keeps one copy in memory of what several spotters load."""

import threading
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np

from streamkws.errors import InputError
from streamkws.files import replacing

UNREADABLE = (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error)  # from np.load
Record = TypeVar("Record")

_in_use: weakref.WeakValueDictionary[object, Any] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def write_arrays(path: Path, record: Any, *, compress: bool = True) -> None:
    """Writes a named tuple of arrays, or of such tuples, as an .npz file whose names are dotted paths."""

    def flattened(record: Any, prefix: str) -> dict[str, Any]:
        if not hasattr(record, "_fields"):
            return {prefix.rstrip("."): record}
        parts = (flattened(value, f"{prefix}{name}.") for name, value in record._asdict().items())
        return {name: array for part in parts for name, array in part.items()}

    with replacing(path) as unfinished:
        (np.savez_compressed if compress else np.savez)(unfinished, **flattened(record, ""))


@contextmanager
def arrays_in(path: Path) -> Iterator[Mapping[str, Any]]:
    """Opens an .npz file. Arrays are read only when asked for, so damage may show at any time."""
    try:
        with np.load(path) as arrays:
            yield arrays
    except UNREADABLE as error:
        raise InputError(f"{path}: cannot read this part of the model ({error})") from error


def read_arrays(path: Path, kind: type[Record]) -> Record:
    """Reads what `write_arrays` wrote, as a named tuple of this kind."""

    def built(kind: Any, arrays: Mapping[str, Any], prefix: str) -> Any:
        if not hasattr(kind, "_fields"):
            return np.asarray(arrays[prefix.rstrip(".")], order="C")
        return kind(*(built(part, arrays, f"{prefix}{name}.") for name, part in get_type_hints(kind).items()))

    with arrays_in(path) as arrays:
        record: Record = built(kind, arrays, "")
    return record


def stamps(path: Path) -> list[tuple[Path, int, int]]:
    """Returns the name, size and time of a file, or of a folder's files, as they are now."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [(file.absolute(), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]


def shared(load: Callable[[Path], Record], path: Path) -> Record:
    """Calls `load(path)`, unless its result for this file or folder, as it is now, is still in use."""
    try:
        key = (load, *stamps(path))
    except OSError:
        return load(path)  # which names the cause
    with _lock:
        if (loaded := _in_use.get(key)) is None:
            loaded = _in_use[key] = load(path)
        return cast(Record, loaded)
