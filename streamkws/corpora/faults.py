"""Bad rows are gathered, so that one run shows them all."""

import contextlib
import logging
from collections.abc import Iterator

from streamkws.errors import InputError

log = logging.getLogger(__name__)


class BadRows(InputError):
    """The error that follows a list of bad rows. Each of `faults` is one line, and has been logged."""

    def __init__(self, faults: list[str]) -> None:
        super().__init__(f"{len(faults)} bad row{'s' * (len(faults) > 1)}, listed above; nothing was done")
        self.faults = faults


class Faults:
    """Collects the problems of many rows, to report them together in the order of their lines."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, origin: str, problem: object) -> None:
        self._lines.append(f"{origin}: {problem}")

    @contextlib.contextmanager
    def at(self, origin: str) -> Iterator[None]:
        """Notes an InputError, and goes on after the block."""
        try:
            yield
        except InputError as error:
            self.add(origin, error)

    def report(self, *, fatal: bool) -> None:
        lines = sorted(self._lines, key=_place)
        for line in lines:
            log.log(logging.ERROR if fatal else logging.WARNING, "%s", line)
        if lines and fatal:
            raise BadRows(lines)


def _place(line: str) -> tuple[str, int, str]:
    file, _, number = line.partition(": ")[0].rpartition(":")
    return file, len(number), number
