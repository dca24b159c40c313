"""Fits the calibration: a regression of each keyword's false alarms above each of a few scores.

The counts are taken as negative binomial. As Poisson counts, the few keywords that have a near twin in
the speech would decide the fit.
"""

import numpy as np
import scipy.optimize

from streamkws.arrays import Doubles
from streamkws.confidence.calibration import Calibration
from streamkws.training.confidence.trials import Trials

RATES = np.array([40, 15, 6, 2, 0.6, 0.2, 0.06, 0.02])  # pooled false alarms an hour, at which knots are put
FEWEST_ALARMS = 30  # above the last knot
DISPERSION = 1.0
RIDGE = 20.0


def fit_calibration(trials: Trials, scores: Doubles, traits: Doubles, hours: float) -> Calibration:
    """Fits it. `traits` has a row for each keyword that was searched for `hours`, with alarms or not.

    `trials.keyword` holds row numbers of it. The knots have their own intercepts; the traits' effects
    change smoothly from knot to knot.
    """
    seen = trials.best_of_events(scores)
    alarms = seen[~trials.hit[seen]]
    keyword_hours = hours * len(traits)
    passed = trials.weight[alarms].cumsum()
    wanted = RATES * keyword_hours
    wanted = wanted[(wanted >= FEWEST_ALARMS) & (wanted < passed[-1] * 0.7)]
    if len(wanted) < 2:
        wanted = passed[-1] / np.array([2, 4])
    knots = scores[alarms[passed.searchsorted(wanted)]]
    above = (alarms[scores[alarms] >= knot] for knot in knots)
    counts = np.array([np.bincount(trials.keyword[rows], trials.weight[rows], len(traits)) for rows in above])

    mean, deviation = traits.mean(axis=0), traits.std(axis=0) + 1e-6
    standard = (traits - mean) / deviation
    basis = np.vander((knots - knots.mean()) / knots.std(), 3)
    pooled = np.log(wanted / keyword_hours)

    def loss(parameters: Doubles) -> tuple[float, Doubles]:
        intercepts, effects = parameters[: len(knots)], parameters[len(knots) :].reshape(3, -1)
        log_expected = intercepts[:, None] + basis @ effects @ standard.T + np.log(hours)
        log_total = np.logaddexp(log_expected, np.log(DISPERSION))
        misfit = ((counts + DISPERSION) * log_total - counts * log_expected).sum()
        value = misfit + RIDGE * (effects**2).sum() / 2
        excess = (counts + DISPERSION) * np.exp(log_expected - log_total) - counts
        return value, np.append(excess.sum(axis=1), basis.T @ excess @ standard + RIDGE * effects)

    start = np.append(pooled, np.zeros(3 * traits.shape[1]))
    fitted = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x
    effects = basis @ fitted[len(knots) :].reshape(3, -1) / deviation
    coefficients = np.column_stack([fitted[: len(knots)] - effects @ mean, effects])
    return Calibration(knots, coefficients, pooled, np.array(keyword_hours))
