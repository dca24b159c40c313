"""Whether a new stream may begin."""

import threading
from typing import TYPE_CHECKING

from streamkws.daemon.line import LiveLine
from streamkws.daemon.pool import Pool

if TYPE_CHECKING:
    from streamkws.daemon.intake import SourceIntake

# The causes of a refusal, as events and metrics name them, and what the log says of each.
REFUSALS = {
    "source_limit": 'the source is at its "max_streams"',
    "daemon_limit": 'the daemon is at its "max_streams"',
    "capacity": "there is no CPU time for more; add cores or another daemon",
}


class Admission:
    """Counts a stream from `admit` to `release`, which is when its sender leaves, not when it is decoded."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._lock = threading.Lock()
        self._open: dict[SourceIntake, int] = {}

    def n_open(self, intake: "SourceIntake") -> int:
        return self._open.get(intake, 0)

    def admit(self, intake: "SourceIntake", line: LiveLine) -> str | None:
        """Announces the line and has it decoded, or returns the cause of its refusal."""
        pool = self._pool
        with self._lock:
            if self.n_open(intake) >= intake.max_streams:
                return "source_limit"
            if sum(self._open.values()) >= pool.limits.max_streams:
                return "daemon_limit"
            # A source's only stream always has room, or a busy exchange would keep a microphone shut.
            if intake.lines and pool.n_lines >= pool.room():
                return "capacity"
            self._open[intake] = self.n_open(intake) + 1
            intake.enlist(line)
            pool.take(line)
        return None

    def release(self, intake: "SourceIntake") -> None:
        with self._lock:
            self._open[intake] -= 1
            if not self._open[intake]:
                del self._open[intake]
