"""Several channels to one."""

from collections.abc import Iterable, Iterator

import numpy as np

from streamkws.arrays import Floats
from streamkws.errors import InputError

OPPOSITE_CORRELATION = -0.5


def check_channel(channel: int, n_channels: int) -> None:
    if channel > n_channels:
        raise InputError(f"it has no channel {channel}, only {n_channels}")


def mix_down(frames: Floats) -> Floats:
    """The mean of the channels: (frames, channels) -> (frames,)."""
    n_channels = frames.shape[1]
    if n_channels == 1:
        return frames[:, 0]
    # A product is several times faster than mean() along so short an axis. The spotter repairs NaN and inf.
    with np.errstate(invalid="ignore", over="ignore"):
        return frames @ np.full(n_channels, 1 / n_channels, np.float32)


def in_phase_means(chunks: Iterable[Floats]) -> Iterator[Floats]:
    """As `mix_down`, but a channel that has so far been the opposite of the first is turned over first."""
    products = np.zeros((1, 1))
    for frames in chunks:
        if (n_channels := frames.shape[1]) > 1:
            precise = frames.astype(np.float64)
            products = np.pad(products, (0, n_channels - len(products))) + precise.T @ precise
            energies = products.diagonal()
            limits = OPPOSITE_CORRELATION * np.sqrt(energies * energies[0])
            frames = frames * np.where(products[0] < limits, -1, 1).astype(np.float32)
        yield mix_down(frames)
