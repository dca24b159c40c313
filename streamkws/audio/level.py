"""Scales whatever numbers a caller gives into samples at a full scale of 1."""

import logging

import numpy as np

from streamkws.arrays import Doubles, Floats
from streamkws.jit import kernel

log = logging.getLogger(__name__)

INT16_SCALE = 32768.0
LOUDEST = 8.0  # times full scale; float audio may exceed 1, but not by this much
GREATEST_UNSCALED = 2.0**31  # floats between the two are integers that nobody divided by their full scale
HEADROOM = 32.0  # over the peak of those that are not whole numbers, and so may have any scale
UNSCALED_SAMPLES = 4  # in a row show that; fewer are a click
HOLD_S = 10.0  # of fractions within full scale, after which that counts again
BROKEN_S = 1.0  # of nothing but NaN and infinity, which is then mentioned


class Level:
    """Tracks one stream's full scale. It goes sample by sample, so the size of blocks plays no part."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._state = np.array([1.0, 0.0, 0.0, 0.0])  # what `_scale` unpacks
        self.n_samples = self.n_broken = 0
        self._has_warned = False

    def scaled(self, block: np.typing.NDArray[np.generic]) -> Floats:
        """Returns a scaled copy, in which NaN and infinity are silence before they can poison a filter."""
        with np.errstate(over="ignore"):
            samples = np.array(block, np.float32)
        self.n_samples += len(samples)
        if block.dtype == np.int16:
            samples *= np.float32(1 / INT16_SCALE)
            return samples
        rate = self._sample_rate
        self.n_broken += _scale(samples, self._state, HOLD_S * rate)
        if self.n_broken == self.n_samples >= BROKEN_S * rate and not self._has_warned:
            self._has_warned = True
            log.warning("a stream's samples are all NaN or infinite, so nothing can be heard")
        return samples


@kernel
def _scale(samples: Floats, state: Doubles, longest_hold: float) -> int:
    """Scales the samples in place, and returns the number that were NaN or infinite."""
    full_scale, hold, n_large, last_size, n_broken = state[0], state[1], state[2], state[3], 0
    for i in range(len(samples)):
        size = abs(samples[i])
        if not size < np.inf:
            samples[i], n_broken = 0, n_broken + 1
            continue
        is_large = LOUDEST < size <= GREATEST_UNSCALED and size != last_size  # a stuck value is no sound
        n_large = n_large + 1 if is_large else 0
        if n_large >= UNSCALED_SAMPLES:
            is_whole = size % 1 == 0 and last_size % 1 == 0
            full_scale = max(full_scale, size, INT16_SCALE if is_whole else min(HEADROOM * size, INT16_SCALE))
            hold = longest_hold
        if hold > 0:
            samples[i] /= full_scale
            hold -= 0 < size < 1  # digital silence and dither are whole numbers, which tell nothing
            full_scale = full_scale if hold > 0 else 1.0
        samples[i], last_size = min(max(samples[i], -LOUDEST), LOUDEST), size
    state[0], state[1], state[2], state[3] = full_scale, hold, n_large, last_size
    return n_broken
