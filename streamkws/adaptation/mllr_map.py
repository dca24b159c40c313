"""MLLR and MAP, for any Gaussians: a mixture's, or the one for each state in a network's bottleneck."""

from typing import NamedTuple

import numpy as np

from streamkws.arrays import Floats, Ints, Longs

BIAS_PRIOR_FRAMES = 200.0
MATRIX_PRIOR_FRAMES = 15.0  # for each dimension
MEAN_PRIOR_FRAMES = 30.0  # the paper's N_prior
VARIANCE_PRIOR_FRAMES = 100.0
LEAST_FRAMES = 50.0  # for a class to have a transform of its own


class Gaussians(NamedTuple):
    """The diagonal Gaussians of every state."""

    means: Floats  # (states, gaussians, dimensions)
    variances: Floats  # the same shape; or with one dimension, which stands for all


class Statistics(NamedTuple):
    """Each Gaussian's occupancy, and the first and second moments of the frames that it was given."""

    frames: Floats  # (states, gaussians, 1)
    sums: Floats  # (states, gaussians, dimensions)
    squares: Floats

    @classmethod
    def of(cls, prior: Gaussians, points: Floats, states: Ints, occupancies: Floats) -> "Statistics":
        """`occupancies` (frames, gaussians) share each point among its state's Gaussians."""
        totals = cls(*(np.zeros_like(like) for like in (prior.means[..., :1], prior.means, prior.means)))
        for state in np.unique(states):
            shares, own = occupancies[states == state].T, points[states == state]
            totals.frames[state, :, 0] = shares.sum(axis=1)
            totals.sums[state], totals.squares[state] = shares @ own, shares @ own**2
        return totals


def mllr(prior: Gaussians, heard: Statistics, classes: Longs) -> Gaussians:
    """Equation 15: one transform of all means, then one more for each class of states that has the data.

    States that were never heard move too, so the filler keeps up with the keywords.
    """
    means = prior.means.copy()
    for members in (np.ones(len(classes), bool), *(classes == each for each in np.unique(classes))):
        if heard.frames[members].sum() >= LEAST_FRAMES:
            arrays = (means, prior.variances, heard.frames, heard.sums)
            shift = _shift(*(each[members].reshape(-1, each.shape[2]) for each in arrays))
            means[members] += shift.reshape(-1, *means.shape[1:])
    return prior._replace(means=means)


def _shift(means: Floats, variances: Floats, frames: Floats, sums: Floats) -> Floats:
    """Returns the likeliest (A - I) mean + b, drawn towards zero. It is b alone while few means have data."""
    heard, dimensions = frames[:, 0] > 0, means.shape[1]
    inputs, priors = np.ones((len(means), 1), np.float32), [BIAS_PRIOR_FRAMES]
    if (frames >= 1).sum() > 2 * dimensions:
        inputs = np.hstack([inputs, (means - means.mean(axis=0)) / (means.std(axis=0) + 1e-6)])
        priors += [MATRIX_PRIOR_FRAMES * dimensions] * dimensions
    precisions = 1 / variances[heard]
    precisions /= precisions.mean(axis=0)
    known = inputs[heard]
    grams = (known.T * (frames[heard] * precisions).T[:, None]) @ known + np.diag(priors)
    targets = ((sums[heard] - frames[heard] * means[heard]) * precisions).T @ known
    rows = np.linalg.solve(grams, targets.reshape(len(grams), -1, len(priors)).mT).mT
    return np.asarray(inputs @ rows.reshape(dimensions, -1).T.astype(np.float32))


def map_estimate(prior: Gaussians, heard: Statistics) -> Gaussians:
    """Equations 12 and 13. A variance that stands for all dimensions stays."""
    means = (MEAN_PRIOR_FRAMES * prior.means + heard.sums) / (MEAN_PRIOR_FRAMES + heard.frames)
    if prior.variances.shape != means.shape:
        return prior._replace(means=means)
    scatter = np.maximum(heard.squares - 2 * means * heard.sums + heard.frames * means**2, 0)
    believed = VARIANCE_PRIOR_FRAMES * prior.variances + MEAN_PRIOR_FRAMES * (means - prior.means) ** 2
    return Gaussians(means, (believed + scatter) / (VARIANCE_PRIOR_FRAMES + heard.frames))
