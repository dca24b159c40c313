"""How every numba kernel is compiled.

numba's cache misses edits to callees in other files, so kernels that call each other share a file.
"""

import contextlib
import logging
from collections.abc import Callable
from typing import TypeVar, cast

import numba
from numba.core import event

from streamkws.kernel_cache import KernelCache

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


event.register("numba:compile", _Notice())  # type: ignore[no-untyped-call]
