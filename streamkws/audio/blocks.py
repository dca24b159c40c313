"""Cuts audio into blocks of one size, and mixes or repeats its channels."""

from collections.abc import Iterable, Iterator

import numpy as np

from streamkws.arrays import Floats
from streamkws.errors import InputError

OPPOSITE_CORRELATION = -0.5


def widened(frames: Floats, channels: int) -> Floats:
    """Repeats the last channel for those that are missing, as mono sounds from both of two speakers."""
    if frames.shape[1] >= channels:
        return frames
    return frames[:, np.minimum(np.arange(channels), frames.shape[1] - 1)]


def reblock(chunks: Iterable[Floats], block_samples: int) -> Iterator[Floats]:
    """Yields the same samples in blocks of `block_samples` along the first axis. The last may be shorter."""
    rest: Floats = np.empty(0, np.float32)
    damage = None
    try:
        for chunk in chunks:
            if len(rest) and chunk.ndim > 1:
                rest = widened(rest, chunk.shape[1])
            samples = np.concatenate((rest, chunk)) if len(rest) else chunk
            whole = len(samples) - len(samples) % block_samples
            yield from samples[:whole].reshape(-1, block_samples, *chunk.shape[1:])
            rest = samples[whole:]
    except InputError as error:  # what came before the damage is still audio
        damage = error
    if len(rest):
        yield rest
    if damage:
        raise damage


def check_channel(channel: int, n_channels: int) -> None:
    if channel > n_channels:
        raise InputError(f"it has no channel {channel}, only {n_channels}")


def mix_down(frames: Floats) -> Floats:
    """Returns the mean of the channels, from (frames, channels) to (frames,)."""
    n_channels = frames.shape[1]
    if n_channels == 1:
        return frames[:, 0]
    # A product is several times faster than mean() along so short an axis. The spotter repairs NaN and inf.
    with np.errstate(invalid="ignore", over="ignore"):
        return frames @ np.full(n_channels, 1 / n_channels, np.float32)


def in_phase_means(chunks: Iterable[Floats]) -> Iterator[Floats]:
    """Mixes each chunk down, after inverting any channel that has so far been the opposite of the first."""
    products = np.zeros((1, 1))
    for frames in chunks:
        if (n_channels := frames.shape[1]) > 1:
            precise = frames.astype(np.float64)
            products = np.pad(products, (0, n_channels - len(products))) + precise.T @ precise
            energies = products.diagonal()
            limits = OPPOSITE_CORRELATION * np.sqrt(energies * energies[0])
            frames = frames * np.where(products[0] < limits, -1, 1).astype(np.float32)
        yield mix_down(frames)
