# numba's own classes have no annotations.
# mypy: allow-untyped-calls
"""numba's cache of compiled kernels, made so that damage or a full disk only means compiling again."""

import contextlib
import functools
import logging
import pickle
import zlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core import caching, serialize

log = logging.getLogger(__name__)


class KernelCache(caching.FunctionCache):
    """Making one raises RuntimeError if no cache folder is writable."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            _warn_once("the cache of compiled code is damaged or out of date, so it is made anew")
            with contextlib.suppress(OSError):
                self.flush()  # saving would read a damaged index again
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else "its index is damaged"
            _warn_once(f"cannot keep compiled code ({cause}); make room, or set NUMBA_CACHE_DIR")


class _CheckedFiles(caching.IndexDataCacheFile):
    """Each entry has a checksum, since zeroed machine code would load and then crash or compute nonsense.

    It also says what it is for. numba writes the index first, so after a failed save that names an old file.
    """

    def save(self, key: Any, data: Any) -> None:
        entry = serialize.dumps((self._label(key), data))
        super().save(key, (zlib.crc32(entry), entry))

    def load(self, key: Any) -> Any:
        if (stored := super().load(key)) is None:
            return None
        checksum, entry = stored
        if zlib.crc32(entry) != checksum:
            raise ValueError("wrong checksum")
        label, data = pickle.loads(entry)
        return data if label == self._label(key) else None

    def _label(self, key: Any) -> object:
        return numba.__version__, self._source_stamp, key


@functools.cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
