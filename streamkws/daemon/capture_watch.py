"""Notices a capture thread that hangs, whatever its source, by the way that it watches for the stop."""

import threading

LOOK_S = 0.5
HUNG_S = 5.0
HUNG_WHILE_OPENING_S = 20.0  # a microphone is given 15 s to open


class WatchedStop(threading.Event):
    """The `stopping` of one capture. A thread that neither tests it nor waits for it is stuck elsewhere."""

    def __init__(self) -> None:
        super().__init__()
        self.thread: threading.Thread | None = None  # the capture's; its helpers' looks do not count
        self._unseen_s = 0.0
        self._is_awaited = False

    def is_set(self) -> bool:
        if threading.current_thread() is self.thread:
            self._unseen_s = 0.0
        return super().is_set()

    def wait(self, timeout: float | None = None) -> bool:
        if threading.current_thread() is not self.thread:
            return super().wait(timeout)
        self._is_awaited, self._unseen_s = True, 0.0
        try:
            return super().wait(timeout)
        finally:
            self._is_awaited = False

    def is_hung(self, may_be_opening: bool) -> bool:
        """Call it every `LOOK_S`. It counts these calls, so a suspended process is not taken for a hang."""
        if not self._is_awaited:
            self._unseen_s += LOOK_S
        return self._unseen_s > (HUNG_WHILE_OPENING_S if may_be_opening else HUNG_S)
