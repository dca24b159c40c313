"""Trains the confidence weights by generalised probabilistic descent: the AUC paper's sections 3.2 and 3.3.

The parameters are one vector: log alpha, beta, the word's weights, and MCE's threshold. Each step sees a
random sample of the pairs of equation 8.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.optimize
from scipy.special import expit

from streamkws.arrays import Doubles, Flags, Longs
from streamkws.confidence.weights import FIT_SIGNS, Weights
from streamkws.errors import InputError
from streamkws.training.confidence.trials import Trials

SLOPE = 2.0  # gamma of equation 6
SAMPLE = 512  # hits, and as many false alarms, in a step
RANKING_STEPS = 50  # between two rankings of the false alarms, for a partial AUC


@dataclass(frozen=True)
class WeightMethod:
    """One way to train the weights, as `--weights` names it."""

    criterion: Literal["average", "mce", "auc"]
    word_terms: bool = False
    up_to_fa_per_hour: float = np.inf  # false alarms beyond this rate are left out: a partial AUC
    steps: int = 2000
    decay: float = 0.003  # draws each phone's weights towards their start, since some phones are rare
    is_monotonic: bool = False  # no term may then raise the score as the fit gets worse


METHODS = {
    "average": WeightMethod("average", steps=0),
    "mce": WeightMethod("mce"),
    "auc": WeightMethod("auc"),
    "partial-auc": WeightMethod("auc", up_to_fa_per_hour=10.0),
    "full": WeightMethod("auc", word_terms=True, up_to_fa_per_hour=10.0),
}


def weights_of(parameters: Doubles, phones: int) -> Weights:
    return Weights(np.exp(parameters[:phones]), parameters[phones : 2 * phones], parameters[2 * phones : -1])


def objective(parameters: Doubles, hits: Trials, alarms: Trials, criterion: str) -> tuple[float, Doubles]:
    """Returns the smoothed AUC less its constant factor, or minus MCE's loss, and the gradient of that."""
    weights = weights_of(parameters, hits.phone_scores.shape[1])
    right, wrong = hits.scores(weights), alarms.scores(weights)
    if criterion == "auc":
        ordered = expit(SLOPE * (right[:, None] - wrong))  # equations 8 and 9
        slope = SLOPE * ordered * (1 - ordered) / ordered.size  # equation 14
        value, by_right, by_wrong = ordered.mean(), slope.sum(axis=1), -slope.sum(axis=0)
    else:
        missed, passed = expit(SLOPE * (parameters[-1] - right)), expit(SLOPE * (wrong - parameters[-1]))
        value = -missed.mean() - passed.mean()
        by_right = SLOPE * missed * (1 - missed) / len(right)
        by_wrong = -SLOPE * passed * (1 - passed) / len(wrong)

    def through(trials: Trials, by_score: Doubles) -> Doubles:  # equations 15 to 20
        by_alpha, by_beta = by_score @ trials.phone_scores * weights.alpha, by_score @ trials.phone_shares
        return np.concatenate([by_alpha, by_beta, by_score @ trials.word, [-by_score.sum()]])

    return float(value), through(hits, by_right) + through(alarms, by_wrong)


def bounds_of(signs: Sequence[int]) -> tuple[Doubles, Doubles]:
    """Returns the least and the greatest values of weights with these signs. A sign of 0 is free."""
    return np.where(np.greater(signs, 0), 0, -np.inf), np.where(np.less(signs, 0), 0, np.inf)


def _whitening(word: Doubles) -> Doubles:
    """Returns a matrix that decorrelates and scales the word's terms, or the descent would stall."""
    deviation = word.std(axis=0) + 1e-6
    values, vectors = np.linalg.eigh(np.cov(word / deviation, rowvar=False))
    whitening: Doubles = vectors / np.sqrt(values + 0.01) / deviation[:, None]
    return whitening


def train_weights(
    trials: Trials, keyword_hours: float, method: WeightMethod, start: Weights | None = None
) -> Weights:
    """Trains the weights, beginning with the plain average or with `start`."""
    phones, rng = trials.phone_scores.shape[1], np.random.default_rng(0)
    whitening = _whitening(trials.word) if method.word_terms else np.eye(trials.word.shape[1])
    trials = trials._replace(word=trials.word @ whitening)
    origin = np.zeros(2 * phones + len(whitening) + 1)
    if start:
        origin[:-1] = np.r_[np.log(start.alpha), start.beta, np.linalg.solve(whitening, start.word)]
    parameters = origin.copy()
    parameters[-1] = np.median(trials.scores(weights_of(parameters, phones))[trials.hit])
    bounds = bounds_of((*FIT_SIGNS, *[0] * len(whitening))[: len(whitening)])
    unwhitening = np.linalg.inv(whitening)

    def sample(rows: Longs) -> Trials:
        return trials.where(rng.choice(rows, SAMPLE, p=trials.weight[rows] / trials.weight[rows].sum()))

    for step in range(method.steps):
        if step % RANKING_STEPS == 0:
            seen = trials.best_of_events(trials.scores(weights_of(parameters, phones)))
            hits, alarms = seen[trials.hit[seen]], seen[~trials.hit[seen]]
            within = trials.weight[alarms].cumsum().searchsorted(method.up_to_fa_per_hour * keyword_hours)
            alarms = alarms[: within + 1]
        _, gradient = objective(parameters, sample(hits), sample(alarms), method.criterion)
        gradient[: 2 * phones] -= method.decay * (parameters - origin)[: 2 * phones]
        gradient[2 * phones : -1] *= method.word_terms
        parameters += 0.5 * (1 - step / method.steps) * gradient  # equations 10 and 11
        if method.is_monotonic:  # the nearest weights that are allowed
            word = parameters[2 * phones : -1]
            word[:] = unwhitening @ scipy.optimize.lsq_linear(unwhitening, word, bounds, "bvls").x
    weights = weights_of(parameters, phones)
    word = whitening @ weights.word
    return weights._replace(word=word.clip(*bounds) if method.is_monotonic else word)


def discriminant(measures: Doubles, right: Flags) -> Doubles:
    """Returns Fisher's projection that parts the right rows from the others, at a deviation of 1 in each.

    Every measure rises with the fit, so none is given a negative weight.
    """
    classes = measures[right], measures[~right]
    within = sum(np.cov(each, rowvar=False) for each in classes) / 2
    root, apart = np.linalg.cholesky(within), classes[0].mean(axis=0) - classes[1].mean(axis=0)
    direction = scipy.optimize.nnls(root.T, np.linalg.solve(root, apart))[0]
    if not direction.any():
        raise InputError("commands score no better than other utterances; the model needs more training")
    return np.asarray(direction / np.sqrt(direction @ within @ direction))
