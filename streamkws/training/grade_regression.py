"""The grades' logistic regression of misses, drawn towards the general grading where speech is scarce."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from streamkws.advice.grade import FITTED_BUDGETS, Grader, Grading
from streamkws.arrays import Doubles, Flags
from streamkws.model import Model
from streamkws.training.runs import first_stage_of

WEIGHT_RIDGE, DIFFICULTY_RIDGE = 5.0, 0.7
NEWTON_STEPS = 8


class Tries(NamedTuple):
    """A row for each time that a keyword was said."""

    phrases: np.typing.NDArray[np.str_]
    narrowband: Flags
    fa_per_hour: Doubles  # (rows, stages): the least budget that finds it, without the verifier and with it


class Regression:
    """It has a row for each try, stage and budget, nested in that order."""

    def __init__(self, model: Model, tries: Tries) -> None:
        phrases, keywords = np.unique(tries.phrases, return_inverse=True)
        stage, self._general = first_stage_of(model, phrases.tolist()), Grading.general(model)
        graders = [Grader(stage, self._general, verified=bool(n)) for n in range(tries.fa_per_hour.shape[1])]
        terms = [
            grader.terms(keyword, budget, narrowband)
            for keyword, narrowband in zip(keywords.tolist(), tries.narrowband.tolist(), strict=True)
            for grader, budget in itertools.product(graders, FITTED_BUDGETS)
        ]
        own = [graders[0].states[keyword] for keyword in range(len(phrases))]
        shares = np.array(
            [np.bincount(each, minlength=len(model.typical_logits)) / len(each) for each in own]
        )
        self._rows_per_try = len(graders) * len(FITTED_BUDGETS)
        shares_of_rows = sparse.csr_array(shares)[keywords.repeat(self._rows_per_try)]
        self.design = sparse.hstack([sparse.csr_array(np.array(terms)), shares_of_rows], "csr")
        self.missed = tries.fa_per_hour[..., None] > FITTED_BUDGETS

    def fit(self, counted: Flags | None = None) -> Grading:
        """On all tries, or on those that are `counted`."""
        counted = np.ones(len(self.missed), bool) if counted is None else counted
        design, missed = self.design[counted.repeat(self._rows_per_try)], self.missed[counted].ravel()
        prior, sizes = np.concatenate(self._general), [len(part) for part in self._general]
        # A try counts once, however many rows it has.
        ridge = np.repeat([WEIGHT_RIDGE, DIFFICULTY_RIDGE], sizes) * self._rows_per_try
        fitted = np.zeros_like(prior)  # from further out, Newton's method may overshoot
        for _ in range(NEWTON_STEPS):
            risk = expit(design @ fitted)
            curvature = (design.T @ design.multiply((risk * (1 - risk))[:, None])).toarray() + np.diag(ridge)
            fitted += np.linalg.solve(curvature, design.T @ (missed - risk) - ridge * (fitted - prior))
        return Grading(*np.split(fitted, sizes[:1]))
