"""Places a scored candidate on its stream's clock, as the detection that users get."""

from dataclasses import dataclass

import numpy as np

from streamkws.acoustic.features import RATE
from streamkws.acoustic.window import Window
from streamkws.arrays import Doubles
from streamkws.confidence.calibration import confidence_of
from streamkws.detection import Alternative, Detection, Phone
from streamkws.pipeline.scoring import Pipeline, ScoredCandidate


@dataclass
class Timeline:
    """Where a run of unbroken audio lies on its stream's clock."""

    origin_s: float
    frame_s: float
    n_samples: int = 0  # at the model's rate, without the silence that is added to settle the run

    def seconds(self, frames: np.typing.ArrayLike) -> Doubles:
        return np.asarray(
            self.origin_s + np.minimum(np.asarray(frames) * self.frame_s, self.n_samples / RATE)
        )


def detection_of(
    pipeline: Pipeline, timeline: Timeline, window: Window, scored: ScoredCandidate
) -> Detection:
    features, names = scored.features, pipeline.first_stage.model.states.phones
    times = timeline.seconds(window.first + np.array([features.starts, features.stops]))
    columns = zip(features.phones, *times.tolist(), np.exp(features.state_scores).tolist(), strict=True)
    phones = tuple(Phone(names[phone], start, end, score) for phone, start, end, score in columns)
    return Detection(
        keyword=pipeline.phrases[scored.keyword],
        start=phones[0].start,
        end=phones[-1].end,
        decided=phones[-1].end,
        confidence=confidence_of(scored.fa_per_hour),
        fa_per_hour=scored.fa_per_hour,
        phones=phones,
        accepted=scored.fa_per_hour <= pipeline.budgets[scored.keyword],
        n_best=tuple(Alternative(pipeline.phrases[number], log_odds) for number, log_odds in scored.n_best),
        example=scored.example,
    )
