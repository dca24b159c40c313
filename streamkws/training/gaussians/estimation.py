"""Estimates each state's mixture by expectation and maximisation, given the state of every frame."""

from typing import NamedTuple

import numpy as np

from streamkws.acoustic.cepstra import FEATURES
from streamkws.acoustic.mixtures import Mixtures
from streamkws.arrays import Doubles, Floats, Ints
from streamkws.jit import summing_kernel

PRIOR_FRAMES = 10.0  # of its state's variance, which keep a rare Gaussian wide
LEAST_VARIANCE = 0.02  # of that of all frames; digital silence has none of its own
SPLIT_DEVIATIONS = 0.35
NEGLIGIBLE = -7.0  # a log occupancy


class Accumulators(NamedTuple):
    """Each Gaussian's occupancy, and the sums of its frames and of their squares."""

    frames: Doubles  # (states, gaussians)
    sums: Doubles  # (states, gaussians, FEATURES)
    squares: Doubles

    @classmethod
    def none(cls, states: int, gaussians: int) -> "Accumulators":
        return cls(np.zeros((states, gaussians)), *np.zeros((2, states, gaussians, FEATURES)))

    def pooled(self, axis: int) -> "Accumulators":
        return Accumulators._make(part.sum(axis=axis, keepdims=True) for part in self)

    def fit(self, prior_mean: Doubles | float, prior_variance: Doubles | float) -> tuple[Doubles, Doubles]:
        """Estimates the means and variances. Without frames they are the prior's."""
        frames = self.frames[..., None]
        means = (self.sums + 1e-3 * prior_mean) / (frames + 1e-3)
        scatter = self.squares - 2 * means * self.sums + frames * means**2
        return means, (scatter + PRIOR_FRAMES * prior_variance) / (frames + PRIOR_FRAMES)


@summing_kernel
def accumulate(totals: Accumulators, features: Floats, states: Ints, by_gaussian: Floats) -> float:
    """Shares each frame among its state's Gaussians. Returns the frames' log likelihood."""
    shares, log_likelihood = np.empty(by_gaussian.shape[1], np.float32), 0.0
    for frame, state in enumerate(states):
        best = by_gaussian[frame].max()
        for gaussian in range(len(shares)):
            gap = by_gaussian[frame, gaussian] - best
            shares[gaussian] = np.exp(gap) if gap > NEGLIGIBLE else 0
        total, row = shares.sum(), features[frame]
        log_likelihood += best + np.log(total)
        for gaussian in range(len(shares)):
            if shares[gaussian]:
                share = shares[gaussian] / total
                sums, squares = totals.sums[state, gaussian], totals.squares[state, gaussian]
                totals.frames[state, gaussian] += share
                for i in range(len(row)):
                    sums[i] += share * row[i]
                for i in range(len(row)):
                    squares[i] += share * row[i] * row[i]
    return log_likelihood


def maximised(mixtures: Mixtures, totals: Accumulators) -> Mixtures:
    """Estimates new mixtures, with as many states and Gaussians as the accumulators have."""
    of_states = totals.pooled(1)
    mean, variance = of_states.pooled(0).fit(0.0, 1.0)
    means, variances = totals.fit(*of_states.fit(mean, variance))
    precisions = 1 / np.maximum(variances, LEAST_VARIANCE * variance)
    frames = totals.frames + 1e-3
    log_weights = np.log(frames / frames.sum(axis=1, keepdims=True))
    log_weights += np.log(precisions / (2 * np.pi)).sum(axis=2) / 2
    state_frames = of_states.frames[:, 0] + 1
    return mixtures._replace(
        means=means.astype(np.float32),
        precisions=precisions.astype(np.float32),
        log_weights=log_weights.astype(np.float32),
        log_prior=np.log(state_frames / state_frames.sum()).astype(np.float32),
    )


def doubled(mixtures: Mixtures) -> Mixtures:
    """Splits every Gaussian into two that lie a little apart."""
    signs = np.random.default_rng(0).choice([-1, 1], mixtures.means.shape)
    step = (SPLIT_DEVIATIONS * signs / np.sqrt(mixtures.precisions)).astype(np.float32)
    return mixtures._replace(
        means=np.concatenate([mixtures.means - step, mixtures.means + step], axis=1),
        precisions=np.tile(mixtures.precisions, (1, 2, 1)),
        log_weights=np.tile(mixtures.log_weights - np.float32(np.log(2)), (1, 2)),
    )
