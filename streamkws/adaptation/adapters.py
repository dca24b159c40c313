"""The rescorers by which a stream uses its profile's adapted model, and gives the profile new examples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from streamkws.acoustic.features import HOP
from streamkws.acoustic.window import Span, Window
from streamkws.adaptation.examples import POSITIVE_FA_PER_HOUR, Example, score_of
from streamkws.adaptation.profile import Profile
from streamkws.adaptation.propagation import UNRANKED, contour_of
from streamkws.arrays import Floats
from streamkws.confidence.calibration import rate_of
from streamkws.confidence.rivals import least_rate
from streamkws.detection import Detection
from streamkws.pipeline.scoring import NEAR_MISS_FA_PER_HOUR, Pipeline, ScoredCandidate

RIVAL_SLOPE = 0.15  # of a command's score against its log odds
TWIN_FACTOR = 1.25  # times its budget: the best rate to which propagation can lift what may be a twin
VOUCHED_MARGIN = 1.0  # in score, below a rejection that the user has called right
_NO_CONTOUR = np.empty(0, np.float32)


class KeywordAdapter:
    """Adapts keyword mode, for one run of unbroken audio."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._near_misses: dict[str, tuple[Span, Example]] = {}  # each phrase's latest
        self._accepted: dict[int, tuple[Example, int | None]] = {}  # with the near miss that each replaces

    def rescore(self, pipeline: Pipeline, window: Window, scored: ScoredCandidate) -> ScoredCandidate:
        """What may be a near twin is remembered with a twin's score, so that it is never learned from."""
        gaussians, embeddings = self._profile.adapted.gaussians, pipeline.deciding.network.embeddings(window)
        phrase, fa_per_hour = pipeline.phrases[scored.keyword], scored.fa_per_hour
        if fa_per_hour < POSITIVE_FA_PER_HOUR:
            fa_per_hour = max(fa_per_hour, least_rate(pipeline.twin_log_odds(scored)))
        scores = {phrase: score_of(fa_per_hour)}
        example = _example(self._profile, phrase, scored, embeddings, scores, _NO_CONTOUR)
        scored = gaussians.rescore(pipeline, scored, embeddings) if gaussians else scored
        self._remember(example, window.span, accepted=scored.fa_per_hour <= pipeline.budgets[scored.keyword])
        return scored._replace(example=example.number)

    def reported(self, detections: Sequence[Detection], *, is_last: bool) -> None:
        """An accepted example that is never reported has lost its audio to another keyword."""
        for example, beaten in (self._accepted.pop(each.example) for each in detections if each.example):
            self._profile.add(example, in_place_of=beaten)
        if is_last:
            self._accepted.clear()

    def _remember(self, example: Example, span: Span, *, accepted: bool) -> None:
        """A keyword can be a candidate several times as it is said. Only the best of those is kept."""
        before, earlier = self._near_misses.pop(example.phrase, (span, None))
        beaten = earlier.number if earlier and before.stop > span.start else None
        if accepted:
            self._accepted[example.number] = example, beaten
        elif earlier and beaten and earlier.score >= example.score:
            self._near_misses[example.phrase] = before, earlier
        else:
            self._near_misses[example.phrase] = span, example
            self._profile.add(example, in_place_of=beaten)


class CommandAdapter:
    """Adapts command mode. Label propagation may find that an utterance is another command."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    def rescore(self, pipeline: Pipeline, window: Window, scored: ScoredCandidate) -> ScoredCandidate:
        adapted, embeddings = self._profile.adapted, pipeline.deciding.network.embeddings(window)
        best, best_odds = score_of(scored.fa_per_hour), scored.n_best[0][1]
        numbers = {pipeline.phrases[number]: number for number, _ in scored.n_best}
        scores = {
            pipeline.phrases[number]: max(best + RIVAL_SLOPE * (odds - best_odds), min(best, UNRANKED))
            for number, odds in scored.n_best
        }
        per_frame = pipeline.first_stage.model.acoustics.frame // HOP
        spectra = window.spectra[per_frame * (window.first - window.first_spectrum) :]
        contour = contour_of(spectra[: per_frame * len(embeddings)], len(embeddings))
        example = _example(
            self._profile, pipeline.phrases[scored.keyword], scored, embeddings, scores, contour
        )
        pooled = adapted.propagation.rescored(example) if adapted.propagation else scores
        phrase = max(pooled, key=pooled.__getitem__)
        if phrase != example.phrase:
            scored = pipeline.score_again(scored, scored.candidate.logits, numbers[phrase])
            aligned = scored.features
            example = replace(example, phrase=phrase, start=int(aligned.starts[0]), states=aligned.states)
        plain = scored
        if adapted.gaussians and pooled[phrase] >= score_of(NEAR_MISS_FA_PER_HOUR):
            scored = adapted.gaussians.rescore(pipeline, plain, embeddings)
        self._profile.add(example)
        fa_per_hour = rate_of(-(pooled[phrase] + score_of(scored.fa_per_hour) - score_of(plain.fa_per_hour)))
        budget, vouched = pipeline.budgets[scored.keyword], adapted.vouched.get(phrase, math.inf)
        is_vouched = vouched < score_of(budget) and example.score > vouched - VOUCHED_MARGIN
        if scored.least_fa_per_hour > budget and not is_vouched:  # a twin lies among its command's neighbours
            fa_per_hour = max(fa_per_hour, min(scored.least_fa_per_hour, TWIN_FACTOR * budget))
        return scored._replace(fa_per_hour=fa_per_hour, example=example.number)

    def reported(self, detections: Sequence[Detection], *, is_last: bool) -> None:
        """Every utterance became an example at once, so there is nothing to learn from this."""


def _example(
    profile: Profile,
    phrase: str,
    scored: ScoredCandidate,
    embeddings: Floats,
    scores: Mapping[str, float],
    contour: Floats,
) -> Example:
    states, start = scored.features.states, int(scored.features.starts[0])
    # The verifier's logits reach a little further than the embeddings, whose last row stands for the rest.
    rows = np.minimum(np.arange(max(len(embeddings), start + len(states))), len(embeddings) - 1)
    stored, narrowband = embeddings[rows].astype(np.float16), scored.candidate.narrowband
    return Example(profile.take_number(), phrase, stored, start, states, narrowband, scores, contour)
