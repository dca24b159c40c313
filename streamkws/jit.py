# numba's own classes have no annotations.
# mypy: allow-untyped-calls
"""How every numba kernel is compiled and cached.

numba's cache misses edits to callees in other files, so kernels that call each other share a file.
"""

import contextlib
import functools
import logging
import pickle
import zlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, serialize

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile without the GIL, and cache the result where a cache folder is writable."""
    return _compile(function, set())


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise. Infinities keep their meaning."""
    return _compile(function, {"reassoc", "contract", "nsz"})


def _compile(function: Function, fastmath: set[str]) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with contextlib.suppress(RuntimeError):  # raised when no cache folder is writable
        # `enable_caching` sets the same attribute, to numba's own cache.
        compiled._cache = KernelCache(function)  # type: ignore[attr-defined]
    return cast(Function, compiled)


class _Notice(event.Listener):
    """Explains the wait. numba sends no event for a kernel that it finds in its cache."""

    is_given = False

    def on_start(self, event: event.Event) -> None:
        compiled = event.data["dispatcher"]
        if self.is_given or not compiled.py_func.__module__.startswith("streamkws."):
            return
        self.is_given = True
        if compiled.stats.cache_path:
            log.info("compiling for this processor, which can take 20 s; later starts will not need to")
        else:
            log.warning("compiling, as every start must until NUMBA_CACHE_DIR names a writable folder")

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


class KernelCache(caching.FunctionCache):
    """numba's cache, made so that damage or a full disk only means compiling again.

    Making one raises RuntimeError if no cache folder is writable.
    """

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
