"""A Gaussian for each state in a network's bottleneck: its own mean, and a covariance that all share."""

import numpy as np

from streamkws.arrays import Doubles, Floats, Ints

VARIANCE_FLOOR = 0.02  # of the mean variance, in every direction


def class_means(
    features: Floats | Doubles, classes: Ints, prior: Floats | Doubles, prior_frames: int
) -> Doubles:
    """`prior` has a row for each class, on which a rare one leans."""
    sums = prior_frames * prior
    np.add.at(sums, classes, features)
    return np.asarray(sums / (prior_frames + np.bincount(classes, minlength=len(prior)))[:, None])


def whitening_of(residuals: Doubles) -> Doubles:
    """The projection after which the frames have about unit covariance around their means."""
    variances, directions = np.linalg.eigh(np.cov(residuals, rowvar=False))
    return np.asarray(directions / np.sqrt(variances + VARIANCE_FLOOR * variances.mean()))
