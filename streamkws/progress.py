"""Draws progress bars, which share a terminal with results and messages. A log file gets none."""

import contextlib
import logging
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import rich.progress

Item = TypeVar("Item")


class Progress:
    """A bar that counts in the unit of its total. Any thread may advance it."""

    def __init__(self, bar: "rich.progress.Progress | None") -> None:
        self._bar, self.is_shown = bar, bar is not None

    def advance(self, amount: float) -> None:
        if self._bar:
            self._bar.advance(self._bar.task_ids[0], amount)

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """Clears the bar's line while something is written to standard output."""
        if self._bar:
            self._bar.update(self._bar.task_ids[0], visible=False, refresh=True)
        yield
        if self._bar:
            self._bar.update(self._bar.task_ids[0], visible=True)


@contextlib.contextmanager
def showing_progress(title: str, total: float, done: int = 0) -> Iterator[Progress]:
    """Shows a bar on standard error, if that is a terminal and there is a total. The log goes above it."""
    if not total or not (terminal := sys.stderr).isatty():
        yield Progress(None)
        return
    from rich import console, progress  # slow to import

    class KeepingCursor(console.Console):
        def show_cursor(self, show: bool = True) -> bool:
            return False  # Ctrl-C ends the process at once, and would leave the cursor hidden

    columns = (
        "{task.description}: {task.percentage:3.0f}%",
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
    )
    bar = progress.Progress(
        *(*columns, "elapsed,", progress.TimeRemainingColumn(), "to go"),
        console=KeepingCursor(file=terminal, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,  # a shard or a training pass can take minutes
    )
    bar.add_task(title, total=total, completed=done)
    with bar:
        redirect_log(terminal, above_bar := sys.stderr)  # which rich has replaced
        try:
            yield Progress(bar)
        finally:
            redirect_log(above_bar, terminal)


def redirect_log(old: object, new: object) -> None:
    """Makes the log follow standard error to another stream, since its handler keeps the one that it had."""
    for handler in logging.getLogger("streamkws").handlers:
        if isinstance(handler, logging.StreamHandler) and handler.stream is old:
            handler.setStream(new)


def with_progress(title: str, items: Iterable[Item], total: int, done: int = 0) -> Iterator[Item]:
    """Yields the items under a bar. `done` of the total were finished by an earlier run."""
    with showing_progress(title, total, done) as progress:
        for item in items:
            yield item
            progress.advance(1)
