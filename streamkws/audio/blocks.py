"""Cutting audio into blocks of one size."""

from collections.abc import Iterable, Iterator

import numpy as np

from streamkws.arrays import Floats
from streamkws.errors import InputError


def widened(frames: Floats, channels: int) -> Floats:
    """The last channel stands in for those that are missing, as mono sounds from both of two speakers."""
    if frames.shape[1] >= channels:
        return frames
    return frames[:, np.minimum(np.arange(channels), frames.shape[1] - 1)]


def reblock(chunks: Iterable[Floats], block_samples: int) -> Iterator[Floats]:
    """The same samples in blocks of `block_samples` along the first axis; only the last may be shorter."""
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
