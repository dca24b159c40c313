"""What adaptation hands to the decoder. It never changes, so any thread may read it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from streamkws.adaptation.neighbours import Neighbours
from streamkws.adaptation.spaces import Change
from streamkws.arrays import Floats
from streamkws.judge import Panel, Trial, Verdict, rate, twin_log_odds

TWIN_MARGIN = 1.25  # in log odds, to overturn a rejection; the adapted model is surer of twins too


@dataclass(frozen=True)
class Moved:
    """The Gaussians after MLLR and MAP. They serve only the phrases for which they were checked."""

    change: Change
    offsets: Mapping[str, float]  # by which each phrase's scores are lowered: its renewed calibration

    def better(self, panel: Panel, trial: Trial, features: Floats, plain: Verdict) -> Verdict:
        """Never worse than the unadapted verdict: the speaker may be someone else.

        A near twin gains from every sound that it shares with the keyword, so the gain counts only if
        each word beats its rivals under the adapted model too.
        """
        if (offset := self.offsets.get(panel.phrases[trial.keyword])) is None:
            return plain
        verdict = rate(panel, adapted := trial._replace(logits=self.change(features, trial.logits)))
        fa_per_hour = verdict.fa_per_hour * math.exp(min(offset, 50))
        if fa_per_hour >= plain.fa_per_hour:
            return plain
        evidence = verdict.evidence
        if np.array_equal(evidence.phones, plain.evidence.phones):  # an absent phone must not gain
            evidence = evidence._replace(phone_scores=plain.evidence.phone_scores)
        margin = TWIN_MARGIN if plain.fa_per_hour > panel.budgets[trial.keyword] else 0
        is_twin = twin_log_odds(panel, adapted, evidence) > -margin
        return plain if is_twin else verdict._replace(fa_per_hour=fa_per_hour)


@dataclass(frozen=True)
class Adapted:
    moved: Moved | None = None
    neighbours: Neighbours | None = None
    lessons: Mapping[str, int] = field(default_factory=dict)  # how many each phrase has
    vouched: Mapping[str, float] = field(default_factory=dict)  # the lowest score that was called right
