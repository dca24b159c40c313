"""From frames and scores to what the user is told."""

from dataclasses import dataclass

import numpy as np

from streamkws.acoustic.features import RATE
from streamkws.arrays import Doubles
from streamkws.confidence.calibration import confidence_of
from streamkws.detection import Detection, Phone
from streamkws.judge import Panel, Verdict


@dataclass
class Timeline:
    """Where a run of unbroken audio lies on its stream's clock."""

    origin_s: float
    frame_s: float
    heard: int = 0  # samples at the model's rate, without the silence that is added to settle the run

    def seconds(self, frames: np.typing.ArrayLike) -> Doubles:
        return np.asarray(self.origin_s + np.minimum(np.asarray(frames) * self.frame_s, self.heard / RATE))


def detection_of(panel: Panel, timeline: Timeline, keyword: int, verdict: Verdict) -> Detection:
    evidence, names = verdict.evidence, panel.first_stage.model.states.phones
    times = timeline.seconds(verdict.first + np.array([evidence.starts, evidence.stops]))
    columns = zip(evidence.phones, *times.tolist(), np.exp(evidence.state_scores).tolist(), strict=True)
    phones = tuple(Phone(names[phone], start, end, score) for phone, start, end, score in columns)
    return Detection(
        keyword=panel.phrases[keyword],
        start=phones[0].start,
        end=phones[-1].end,
        decided=phones[-1].end,
        confidence=confidence_of(verdict.fa_per_hour),
        fa_per_hour=verdict.fa_per_hour,
        phones=phones,
        accepted=verdict.fa_per_hour <= panel.budgets[keyword],
    )
