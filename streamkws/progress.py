"""A progress bar that shares a terminal with results and messages."""

import contextlib
import logging
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Never

if TYPE_CHECKING:
    from tqdm import tqdm

_SHAPE = "{desc}: {percentage:3.0f}% {bar} {elapsed}, {remaining} to go"
_lock = threading.RLock()


class Progress:
    """Counts in the unit of its total. Any thread may advance it."""

    def __init__(self, bar: "tqdm[Never] | None") -> None:
        self._bar = bar

    @property
    def is_shown(self) -> bool:
        return self._bar is not None

    def advance(self, amount: float) -> None:
        if self._bar is not None:
            with _lock:
                left = (self._bar.total or 0) - self._bar.n  # tqdm warns past its total
                self._bar.update(min(amount, left))

    def hidden(self) -> contextlib.AbstractContextManager[object]:
        """For writing to standard output."""
        return contextlib.nullcontext() if self._bar is None else self._bar.external_write_mode()


@contextlib.contextmanager
def showing_progress(title: str, total: float) -> Iterator[Progress]:
    """There is no bar without a terminal, or without a total."""
    if not total or not sys.stderr.isatty():
        yield Progress(None)
        return
    from tqdm import tqdm  # slow to import
    from tqdm.contrib.logging import logging_redirect_tqdm

    tqdm.set_lock(_lock)  # its own is a named semaphore on macOS, which Ctrl-C would leak
    with (
        tqdm(desc=title, total=total, bar_format=_SHAPE, leave=False, dynamic_ncols=True) as bar,
        logging_redirect_tqdm([logging.getLogger("streamkws")]),
    ):
        yield Progress(bar)
