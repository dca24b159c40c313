"""The papers' acoustic model: a mixture of diagonal Gaussians for each tied state, on cepstra."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.cepstra import FEATURES, CepstrumStream, FrontEnd
from streamkws.acoustic.features import BANDS, HOP, SPECTRA_PER_STEP
from streamkws.acoustic.lanes import LANES, score_lanes
from streamkws.arrays import Floats, Ints
from streamkws.jit import kernel, summing_kernel


class Mixtures(NamedTuple):
    """An `AcousticModel`. Nothing is derived from the means ahead, so `_replace(means=...)` is enough."""

    front_end: FrontEnd
    means: Floats  # (states, gaussians, FEATURES)
    precisions: Floats  # the inverse variances
    log_weights: Floats  # (states, gaussians): of each one's share, times its density at its mean
    log_prior: Floats  # (states,)
    scale: Floats  # a scalar, for the log likelihoods: frames are far from independent

    @property
    def frame(self) -> int:
        return HOP

    @property
    def width(self) -> int:
        return FEATURES

    @property
    def n_states(self) -> int:
        return len(self.means)

    @property
    def is_neural(self) -> bool:
        return False

    @property
    def is_slow_to_score(self) -> bool:
        return True

    def memory(self) -> CepstrumStream:
        return CepstrumStream(self.front_end)

    def embed(self, memories: Sequence[CepstrumStream], inputs: Floats, steps: Sequence[int]) -> list[Floats]:
        spans = itertools.pairwise([0, *itertools.accumulate(steps)])
        spectra = inputs.reshape(-1, SPECTRA_PER_STEP, BANDS)
        return [
            memory.advance(spectra[start:stop].reshape(-1, BANDS))
            for memory, (start, stop) in zip(memories, spans, strict=True)
        ]

    def logits(self, embeddings: Floats) -> Floats:
        """The softmax of a row is the posterior in equation 1 of the AUC paper."""
        logits = self.log_likelihoods(embeddings, np.arange(len(self.means), dtype=np.int32))
        logits *= self.scale
        logits += self.log_prior
        return logits

    def log_likelihoods(self, features: Floats, states: Ints) -> Floats:
        """Returns the log likelihood of every frame in each of these states (frames, states)."""
        return _log_likelihoods(self.means, self.precisions, self.log_weights, features, states)

    def by_gaussian(self, features: Floats, states: Ints) -> Floats:
        """Returns the weighted log likelihoods (frames, gaussians) of each frame in its own state."""
        return _by_gaussian(self.means, self.precisions, self.log_weights, features, states)


@kernel
def _log_likelihoods(
    means: Floats, precisions: Floats, log_weights: Floats, features: Floats, states: Ints
) -> Floats:
    tiles = np.zeros((-(-len(features) // LANES), FEATURES, LANES), np.float32)
    for frame in range(len(features)):
        for i in range(FEATURES):
            tiles[frame // LANES, i, frame % LANES] = features[frame, i]
    result, lanes = np.empty((len(features), len(states)), np.float32), np.empty(LANES, np.float32)
    for tile in range(len(tiles)):
        rows = result[tile * LANES : (tile + 1) * LANES]
        for column, state in enumerate(states):
            score_lanes(means[state], precisions[state], log_weights[state], tiles[tile], lanes)
            for row in range(len(rows)):
                rows[row, column] = lanes[row]
    return result


@summing_kernel
def _by_gaussian(
    means: Floats, precisions: Floats, log_weights: Floats, features: Floats, states: Ints
) -> Floats:
    result = np.empty((len(features), means.shape[1]), np.float32)
    for frame, state in enumerate(states):
        for gaussian in range(means.shape[1]):
            distance = np.float32(0)
            for i in range(FEATURES):
                gap = features[frame, i] - means[state, gaussian, i]
                distance += gap * gap * precisions[state, gaussian, i]
            result[frame, gaussian] = log_weights[state, gaussian] - distance / 2
    return result
