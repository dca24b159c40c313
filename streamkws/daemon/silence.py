"""Notices an input that delivers samples but no sound, as a microphone does when the system mutes it."""

import numpy as np

from streamkws.arrays import Floats

SILENT_S = 20.0  # of audio. A headset's noise gate gives zeros too, and should not be reported at every pause


class SilenceWatch:
    """No room gives one value for long. That need not be zero: A-law has none, and a converter may stick."""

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
