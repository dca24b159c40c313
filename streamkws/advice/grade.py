"""How often a keyword will be missed, foretold from what the model knows of its sounds."""

import bisect
import math
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.states import PAUSE
from streamkws.arrays import Doubles, Floats, Longs
from streamkws.first_stage import FirstStage
from streamkws.model import CONFIDENCE_FILE, VERIFIER_CONFIDENCE_FILE, Confidence, Model, read_arrays

GRADING_FILE = "grading.npz"
GRADES = ("excellent", "good", "fair", "poor")
RISK_LIMITS = (0.1, 0.2, 0.35)  # between the grades
FITTED_BUDGETS = (0.05, 0.2, 1, 5)  # a larger one brings few more hits


class Terms(NamedTuple):
    """None depends on a model's own scale of scores, so general weights can serve any model."""

    constant: float
    verified: float
    narrowband: float
    log_budget: float
    leniency: float  # the log of the false alarms that the average keyword has at this one's threshold
    length: float  # the log of its phones over six
    clarity: float  # how surely the model knows its states, in standard deviations of all speech
    commonness: float  # how much of all speech is in those states, likewise
    several_words: float


# Fitted on the English model's held-out speech. A model's own fit starts from them.
GENERAL_WEIGHTS = Terms(-1.98, -0.65, 0.38, -0.39, -0.15, -2.21, -0.63, 0.75, 0.38)
_NOTABLE = 0.35  # in log odds
_WEAKNESSES = {
    "length": "it is short",
    "clarity": "its sounds are easily taken for others",
    "commonness": "its sounds are common in other speech",
}


class Grading(NamedTuple):
    """The log odds of a miss are the weighted `Terms`, plus the mean difficulty of the keyword's states."""

    weights: Doubles
    difficulty: Doubles  # (states,)

    @classmethod
    def general(cls, model: Model) -> "Grading":
        return cls(np.array(GENERAL_WEIGHTS), np.zeros(len(model.typical_logits)))

    @classmethod
    def of(cls, model: Model) -> "Grading":
        path = model.folder / GRADING_FILE
        return read_arrays(path, cls) if path.exists() else cls.general(model)


class Grade(NamedTuple):
    name: str
    risk: float  # the share that would be missed in the held-out speech
    weaknesses: tuple[str, ...]


class Grader:
    def __init__(self, stage: FirstStage, grading: Grading, *, verified: bool) -> None:
        self._stage, self._grading, self._verified = stage, grading, verified
        model = stage.model
        deciding = model.folder / (VERIFIER_CONFIDENCE_FILE if verified else CONFIDENCE_FILE)
        self._calibration = read_arrays(deciding, Confidence).calibration
        every = np.arange(len(model.typical_logits), dtype=np.int32)
        clarity = stage.examiner.scorer.log_posteriors(model.typical_logits, every)[0]
        shares = np.exp(model.states.log_prior) * (every != PAUSE)
        self._clarity = _standardised(clarity, shares)
        self._commonness = _standardised(model.states.log_prior, shares)
        self.states: dict[int, Longs] = {  # of each keyword's usual pronunciation
            keyword: np.concatenate([word for (word,) in way]) for keyword, way in stage.phrases[::-1]
        }

    def terms(self, keyword: int, budget: float, narrowband: bool) -> Terms:
        calibration, states = self._calibration, self.states[keyword]
        traits = self._stage.traits(keyword, narrowband)
        curve = calibration.curve(traits)
        threshold = np.interp(-math.log(budget), -curve.log_rates, curve.scores)
        _, length, *_, several_words, _ = traits.tolist()
        return Terms(
            constant=1.0,
            verified=self._verified,
            narrowband=narrowband,
            log_budget=math.log(min(budget, FITTED_BUDGETS[-1])),
            leniency=float(np.interp(threshold, calibration.scores, calibration.pooled)),
            length=length,
            clarity=float(self._clarity[states].mean()),
            commonness=float(self._commonness[states].mean()),
            several_words=several_words,
        )

    def grade(self, keyword: int, budget: float, narrowband: bool = False) -> Grade:
        weights, difficulty = self._grading
        parts = Terms(*(weights * self.terms(keyword, budget, narrowband)).tolist())
        parts = parts._replace(clarity=parts.clarity + float(difficulty[self.states[keyword]].mean()))
        risk = (1 + math.tanh(sum(parts) / 2)) / 2
        rank = bisect.bisect(RISK_LIMITS, risk)
        weaknesses = (text for term, text in _WEAKNESSES.items() if rank and getattr(parts, term) > _NOTABLE)
        return Grade(GRADES[rank], risk, tuple(weaknesses))


def _standardised(values: Floats, shares: Floats) -> Doubles:
    centred = np.asarray(values, np.float64) - np.average(values, weights=shares)
    return np.asarray(centred / (np.sqrt(np.average(centred**2, weights=shares)) + 1e-9))
