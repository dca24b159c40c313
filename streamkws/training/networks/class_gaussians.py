"""Estimates a Gaussian for each class of a network's features, with one covariance that all classes share."""

import numpy as np
import scipy.sparse

from streamkws.arrays import Doubles, Floats, Ints
from streamkws.training.data.transcripts import UNKNOWN

VARIANCE_FLOOR = 0.02  # of the mean variance, in every direction


def class_totals(features: Floats | Doubles, labels: Ints, classes: int) -> tuple[Doubles, Doubles]:
    """Returns each class's number of frames, and their sum. Frames whose label is UNKNOWN are left out."""
    known = np.flatnonzero(labels != UNKNOWN)
    member = (np.ones(len(known), np.float32), (labels[known], known))
    sums = scipy.sparse.csr_array(member, (classes, len(labels))) @ features
    return np.bincount(labels[known], minlength=classes).astype(np.float64), sums.astype(np.float64)


def class_means(
    features: Floats | Doubles, labels: Ints, prior: Floats | Doubles, prior_frames: int
) -> Doubles:
    """Returns each class's mean, drawn towards its row of `prior` as if by so many more frames."""
    counts, sums = class_totals(features, labels, len(prior))
    return np.asarray((sums + prior_frames * prior) / (counts + prior_frames)[:, None])


def whitening_of(residuals: Doubles) -> Doubles:
    """Returns the projection after which the frames have about unit covariance around their means."""
    variances, directions = np.linalg.eigh(np.cov(residuals, rowvar=False))
    return np.asarray(directions / np.sqrt(variances + VARIANCE_FLOOR * variances.mean()))
