"""Notices a source that cannot hear and does not say so: its input is silent, or its thread hangs."""

import enum
import threading

import numpy as np

from streamkws.arrays import Floats

SILENT_S = 20.0  # of audio. A headset's noise gate gives zeros too, and should not be reported at every pause

LOOK_S = 0.5
HUNG_S = 5.0
HUNG_WHILE_OPENING_S = 20.0  # a microphone is given 15 s to open


class Fault(enum.Enum):
    """Why a source may be unable to hear. Of several, the first is given as the cause."""

    HANG = enum.auto()
    OWN = enum.auto()  # the source has said so itself
    SILENCE = enum.auto()


class SilenceWatch:
    """Notices samples that keep one value, as no room gives. It need not be zero, which A-law lacks."""

    def __init__(self) -> None:
        self._value = 0.0
        self._silent_s = 0.0

    def cause_after(self, samples: Floats, sample_rate: int) -> str | None:
        """Takes the next samples, and says what is wrong if the input is now without sound."""
        lowest, highest = np.fmin.reduce(samples, initial=np.inf), np.fmax.reduce(samples, initial=-np.inf)
        if lowest < self._value or highest > self._value:  # NaN is no sound either
            self._value, self._silent_s = float(highest), 0.0
        else:
            self._silent_s += len(samples) / sample_rate
        if self._silent_s < SILENT_S:
            return None
        return f"only digital silence came for {SILENT_S:g} s; the input may be muted or switched off"


class WatchedStop(threading.Event):
    """A capture's `stopping` event, which notices when its thread neither tests it nor waits for it."""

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
        """Tells whether the thread hangs. It counts calls, one each `LOOK_S`, so a suspension is no hang."""
        if not self._is_awaited:
            self._unseen_s += LOOK_S
        return self._unseen_s > (HUNG_WHILE_OPENING_S if may_be_opening else HUNG_S)
