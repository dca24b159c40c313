"""Fisher's linear discriminant, which combines command mode's measures."""

import numpy as np
import scipy.optimize

from streamkws.arrays import Doubles, Flags
from streamkws.errors import InputError


def discriminant(measures: Doubles, right: Flags) -> Doubles:
    """The projection that best parts the right rows from the others, scaled to a deviation of 1 in each.

    Every measure rises with the fit, so none is given a negative weight.
    """
    classes = measures[right], measures[~right]
    within = sum(np.cov(each, rowvar=False) for each in classes) / 2
    root, apart = np.linalg.cholesky(within), classes[0].mean(axis=0) - classes[1].mean(axis=0)
    direction = scipy.optimize.nnls(root.T, np.linalg.solve(root, apart))[0]
    if not direction.any():
        raise InputError("commands score no better than other utterances; the model needs more training")
    return np.asarray(direction / np.sqrt(direction @ within @ direction))
