"""What adaptation hands to the decoder. It never changes, so any thread may read it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from streamkws.adaptation.neighbours import Neighbours
from streamkws.adaptation.spaces import Change
from streamkws.arrays import Floats
from streamkws.judge import Panel, Trial, Verdict, rate


@dataclass(frozen=True)
class Moved:
    """The Gaussians after MLLR and MAP. They serve only the phrases for which they were checked."""

    change: Change
    offsets: Mapping[str, float]  # by which each phrase's scores are lowered: its renewed calibration

    def better(self, panel: Panel, trial: Trial, features: Floats, plain: Verdict) -> Verdict:
        """Never worse than the unadapted verdict: the speaker may be someone else."""
        if (offset := self.offsets.get(panel.phrases[trial.keyword])) is None:
            return plain
        verdict = rate(panel, trial._replace(logits=self.change(features, trial.logits)))
        fa_per_hour = verdict.fa_per_hour * math.exp(min(offset, 50))
        return verdict._replace(fa_per_hour=fa_per_hour) if fa_per_hour < plain.fa_per_hour else plain


@dataclass(frozen=True)
class Adapted:
    moved: Moved | None = None
    neighbours: Neighbours | None = None
    lessons: Mapping[str, int] = field(default_factory=dict)  # how many each phrase has
