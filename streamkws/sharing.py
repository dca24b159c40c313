"""One copy in memory of whatever several spotters load from the same files."""

import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

Loaded = TypeVar("Loaded")

_in_use: weakref.WeakValueDictionary[object, Any] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def stamps(path: Path) -> list[tuple[Path, int, int]]:
    """The name, size and time of a file, or of a folder's files, as they are now."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [(file.absolute(), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]


def shared(load: Callable[[Path], Loaded], path: Path) -> Loaded:
    """`load(path)`, unless its result for this file or folder, as it is now, is still in use."""
    try:
        key = (load, *stamps(path))
    except OSError:
        return load(path)  # which names the cause
    with _lock:
        if (loaded := _in_use.get(key)) is None:
            loaded = _in_use[key] = load(path)
        return cast(Loaded, loaded)
