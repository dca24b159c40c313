"""The adapted model that an update hands to the streams. It never changes, so any thread may read it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from streamkws.adaptation.propagation import LabelPropagation
from streamkws.adaptation.spaces import LogitTransform
from streamkws.arrays import Floats
from streamkws.pipeline.scoring import Pipeline, ScoredCandidate

TWIN_MARGIN = 1.25  # in log odds, to overturn a rejection; the adapted model is surer of twins too


@dataclass(frozen=True)
class AdaptedGaussians:
    """The Gaussians after MLLR and MAP. They serve only the phrases for which they were validated."""

    transform: LogitTransform
    offsets: Mapping[str, float]  # by which each phrase's scores are lowered: its renewed calibration

    def rescore(self, pipeline: Pipeline, plain: ScoredCandidate, embeddings: Floats) -> ScoredCandidate:
        """Returns the adapted result if it is the better one, since the speaker may be someone else.

        A near twin gains from every sound that it shares with the keyword, so the gain counts only if each
        word beats its rivals under the adapted model too.
        """
        if (offset := self.offsets.get(pipeline.phrases[plain.keyword])) is None:
            return plain
        adapted = pipeline.score_again(plain, self.transform(embeddings, plain.candidate.logits))
        fa_per_hour = adapted.fa_per_hour * math.exp(min(offset, 50))
        if fa_per_hour >= plain.fa_per_hour:
            return plain
        features = adapted.features
        if np.array_equal(features.phones, plain.features.phones):  # an absent phone must not gain
            features = features._replace(phone_scores=plain.features.phone_scores)
        margin = TWIN_MARGIN if plain.fa_per_hour > pipeline.budgets[plain.keyword] else 0
        is_twin = pipeline.twin_log_odds(adapted._replace(features=features)) > -margin
        return plain if is_twin else adapted._replace(fa_per_hour=fa_per_hour)


@dataclass(frozen=True)
class AdaptedModel:
    """All that a profile's latest update has made of its examples."""

    gaussians: AdaptedGaussians | None = None
    propagation: LabelPropagation | None = None
    n_positives: Mapping[str, int] = field(default_factory=dict)  # for each phrase
    vouched: Mapping[str, float] = field(default_factory=dict)  # the lowest score that was called right
