"""Several channels to one."""

import numpy as np

from streamkws.arrays import Floats

SILENT_SHARE = 1e-3  # of the loudest channel's energy
LEAST_CORRELATION = 0.2


def mix_down(frames: Floats) -> Floats:
    """The mean of the channels: (frames, channels) -> (frames,)."""
    n_channels = frames.shape[1]
    if n_channels == 1:
        return frames[:, 0]
    # A product is several times faster than mean() along so short an axis. The spotter repairs NaN and inf.
    with np.errstate(invalid="ignore", over="ignore"):
        return frames @ np.full(n_channels, 1 / n_channels, np.float32)


class Likeness:
    """Whether channels hold one sound, as a stereo microphone's do, or several, as a call's two sides do."""

    def __init__(self, n_channels: int) -> None:
        self._products = np.zeros((n_channels, n_channels))

    def add(self, frames: Floats) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            products = frames.T @ frames
        if np.isfinite(products).all():
            self._products += products

    def channels_differ(self) -> bool:
        """A nearly silent channel does not count: it only lowers the mean's level."""
        energies = self._products.diagonal()
        loud = energies > SILENT_SHARE * energies.max()
        alike = LEAST_CORRELATION * np.sqrt(np.outer(energies, energies))
        return bool((self._products < alike)[np.ix_(loud, loud)].any())
