"""Keeps file descriptors in reserve, so that no crowd of clients can take those that the daemon needs.

The system gives out the lowest free number. A client that would get one of the highest is therefore refused.
"""

import contextlib
import enum
import os
import resource

LARGEST_SHARE = 64


class Rank(enum.IntEnum):
    """How many shares of the descriptors a client must leave free. The last share is the daemon's own."""

    OWNER = 1
    SUBSCRIBER = 2
    SENDER = 3


def share() -> int:
    """Returns a sixteenth of the descriptors that this process may have."""
    return _limit() // 16


def has_room_for(rank: Rank, n_needed: int = 1) -> bool:
    with contextlib.ExitStack() as probes:
        try:
            for _ in range(n_needed):
                probes.callback(os.close, highest := os.open(os.devnull, os.O_RDONLY))
        except OSError:
            return False
    return highest < _limit() - rank * min(share(), LARGEST_SHARE)


def _limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
