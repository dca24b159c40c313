"""From frames and scores to what the user is told."""

from dataclasses import dataclass

import numpy as np

from streamkws.acoustic.features import RATE
from streamkws.arrays import Doubles
from streamkws.confidence.calibration import confidence_of
from streamkws.detection import Alternative, Detection, Phone
from streamkws.judge import Panel, Verdict


@dataclass
class Timeline:
    """Where a run of unbroken audio lies on its stream's clock."""

    origin_s: float
    frame_s: float
    heard: int = 0  # samples at the model's rate, without the silence that is added to settle the run

    def seconds(self, frames: np.typing.ArrayLike) -> Doubles:
        return np.asarray(self.origin_s + np.minimum(np.asarray(frames) * self.frame_s, self.heard / RATE))


def detection_of(
    panel: Panel, timeline: Timeline, first: int, verdict: Verdict, example: int | None
) -> Detection:
    """`first` is the frame of the run from which the verdict's evidence counts its own."""
    evidence, names = verdict.evidence, panel.first_stage.model.states.phones
    times = timeline.seconds(first + np.array([evidence.starts, evidence.stops]))
    columns = zip(evidence.phones, *times.tolist(), np.exp(evidence.state_scores).tolist(), strict=True)
    phones = tuple(Phone(names[phone], start, end, score) for phone, start, end, score in columns)
    return Detection(
        keyword=panel.phrases[verdict.keyword],
        start=phones[0].start,
        end=phones[-1].end,
        decided=phones[-1].end,
        confidence=confidence_of(verdict.fa_per_hour),
        fa_per_hour=verdict.fa_per_hour,
        phones=phones,
        accepted=verdict.fa_per_hour <= panel.budgets[verdict.keyword],
        n_best=tuple(Alternative(panel.phrases[number], log_odds) for number, log_odds in verdict.ranking),
        example=example,
    )
