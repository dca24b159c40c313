"""How often a keyword will be missed, foretold from what the model knows of its sounds."""

import bisect
import math
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Doubles, Floats
from streamkws.confidence.calibration import Calibration
from streamkws.first_stage import FirstStage

GRADES = ("excellent", "good", "fair", "poor")
RISK_LIMITS = (0.1, 0.2, 0.35)  # between the grades


class Terms(NamedTuple):
    """None depends on a model's own scale of scores, so one set of weights serves every model."""

    constant: float
    verified: float
    narrowband: float
    log_budget: float
    leniency: float  # the log of the false alarms that the average keyword has at this one's threshold
    length: float  # the log of its phones over six
    clarity: float  # how surely the model knows its states, in standard deviations of all speech
    commonness: float  # how much of all speech is in those states, likewise
    several_words: float


# A logistic regression of the misses on held-out speech: `python benchmarks/grades.py fit`.
WEIGHTS = Terms(-1.98, -0.65, 0.38, -0.39, -0.15, -2.21, -0.63, 0.75, 0.38)
_NOTABLE = 0.35  # in log odds
_WEAKNESSES = {
    "length": "it is short",
    "clarity": "its sounds are easily taken for others",
    "commonness": "its sounds are common in other speech",
}


class Grade(NamedTuple):
    name: str
    risk: float  # the share that the English model would miss, in held-out speech
    weaknesses: tuple[str, ...]


class Grader:
    """`calibration` is that of the stage that decides."""

    def __init__(self, stage: FirstStage, calibration: Calibration, *, verified: bool) -> None:
        self._stage, self._calibration, self._verified = stage, calibration, verified
        model = stage.model
        spoken = np.arange(1, len(model.typical_logits), dtype=np.int32)
        log_prior = model.states.log_prior[spoken]
        clarity = stage.examiner.scorer.log_posteriors(model.typical_logits[spoken], spoken)[0]
        self._clarity, self._commonness = (_standardised(each, log_prior) for each in (clarity, log_prior))
        self._states = {  # of each keyword's usual pronunciation
            keyword: np.concatenate([word for (word,) in way]) - 1 for keyword, way in stage.phrases[::-1]
        }

    def terms(self, keyword: int, budget: float, narrowband: bool) -> Terms:
        calibration, states = self._calibration, self._states[keyword]
        traits = self._stage.traits(keyword, narrowband)
        curve = calibration.curve(traits)
        threshold = np.interp(-math.log(budget), -curve.log_rates, curve.scores)
        _, length, *_, several_words, _ = traits.tolist()
        return Terms(
            constant=1.0,
            verified=self._verified,
            narrowband=narrowband,
            log_budget=math.log(min(budget, math.exp(calibration.pooled[0]))),  # more brings no more hits
            leniency=float(np.interp(threshold, calibration.scores, calibration.pooled)),
            length=length,
            clarity=float(self._clarity[states].mean()),
            commonness=float(self._commonness[states].mean()),
            several_words=several_words,
        )

    def grade(self, keyword: int, budget: float, narrowband: bool = False) -> Grade:
        parts = Terms(*np.multiply(WEIGHTS, self.terms(keyword, budget, narrowband)).tolist())
        risk = (1 + math.tanh(sum(parts) / 2)) / 2
        rank = bisect.bisect(RISK_LIMITS, risk)
        weaknesses = (text for term, text in _WEAKNESSES.items() if rank and getattr(parts, term) > _NOTABLE)
        return Grade(GRADES[rank], risk, tuple(weaknesses))


def _standardised(values: Floats, log_prior: Floats) -> Doubles:
    shares = np.exp(log_prior)
    centred = np.asarray(values, np.float64) - np.average(values, weights=shares)
    return np.asarray(centred / (np.sqrt(np.average(centred**2, weights=shares)) + 1e-9))
