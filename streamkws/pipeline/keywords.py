"""Keyword mode, which spots keywords anywhere in a stream's speech."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamkws.acoustic.stream import AcousticStream
from streamkws.acoustic.window import Window
from streamkws.arrays import Floats
from streamkws.confidence.weights import Confidence
from streamkws.detection import Detection
from streamkws.pipeline.first_stage import HOLD_S, CandidateSearch, FirstStage
from streamkws.pipeline.scoring import (
    NEAR_MISS_FA_PER_HOUR,
    Candidate,
    Pipeline,
    Rescorer,
    ScoredCandidate,
)
from streamkws.pipeline.timeline import Timeline, detection_of
from streamkws.search.arbiter import SLACK_S, Arbiter, Claim
from streamkws.search.decoder import Hypothesis


@dataclass(frozen=True)
class KeywordScorer:
    """A `CandidateScorer` that aligns the keyword between real words, and weighs its phones' confidences."""

    first_stage: FirstStage
    confidence: Confidence

    def score(self, candidate: Candidate) -> ScoredCandidate:
        keyword, (weights, calibration) = candidate.keyword, self.confidence
        assert keyword is not None
        features = self.first_stage.features(keyword, candidate.logits, candidate.span)
        traits = self.first_stage.traits(keyword, candidate.narrowband)
        score = weights.score(features, np.append(traits, candidate.earlier_scores))
        return ScoredCandidate(
            candidate, keyword, features, score, calibration.curve(traits).fa_per_hour(score)
        )


class KeywordDetector:
    """Turns one stream's acoustic scores into detections, one for each spoken keyword."""

    settling_s = 2 * HOLD_S  # of silence, after which nothing is pending

    def __init__(
        self, pipeline: Pipeline, acoustic: AcousticStream, timeline: Timeline, rescorers: Sequence[Rescorer]
    ) -> None:
        self._acoustic, self._timeline, self._rescorers = acoustic, timeline, rescorers
        self._begin(pipeline)

    def decode(self, scores: Floats) -> list[Detection]:
        found = []
        while len(scores):
            if self._arbiter.waiting:  # it must be asked after every frame
                hypotheses, scores = self._search.advance(scores[:1])[0], scores[1:]
            else:
                hypotheses, scores = self._search.advance(scores)
            for hypothesis, window in hypotheses:
                found += self._consider(hypothesis, window)
            if self._arbiter.waiting:
                found += self._reported(self._arbiter.release())
        return found

    def finish(self) -> list[Detection]:
        return self._reported(self._arbiter.release(finished=True))

    def switch(self, pipeline: Pipeline) -> list[Detection]:
        """Goes on with other keywords, and returns the waiting detections of those that are gone."""
        number_of = {phrase: number for number, phrase in enumerate(pipeline.phrases)}
        numbers = {
            old: number_of[phrase] for old, phrase in enumerate(self._pipeline.phrases) if phrase in number_of
        }
        earlier = self._arbiter
        self._begin(pipeline)
        return self._reported(self._arbiter.take_over(earlier, numbers))

    def _begin(self, pipeline: Pipeline) -> None:
        self._pipeline, self._search = pipeline, CandidateSearch(pipeline.first_stage, self._acoustic)
        self._arbiter: Arbiter = Arbiter(
            pipeline.longer, self._search.decoder, self._acoustic.frames(SLACK_S)
        )

    def _consider(self, hypothesis: Hypothesis, window: Window) -> list[Detection]:
        """Hands an accepted candidate to the arbiter. Returns a near miss, if those are wanted."""
        pipeline, keyword = self._pipeline, hypothesis.keyword
        if self._arbiter.is_taken(keyword, window.span) or not (scored := pipeline.score(keyword, window)):
            return []
        if scored.fa_per_hour > max(NEAR_MISS_FA_PER_HOUR, pipeline.budgets[keyword]):
            return []
        for rescorer in self._rescorers:
            scored = rescorer.rescore(pipeline, window, scored)
        found = detection_of(pipeline, self._timeline, window, scored)
        if found.accepted:
            self._arbiter.accept(
                Claim(keyword, window.span, hypothesis.score, scored.features.log_odds, found)
            )
        return [found] if pipeline.near_misses and not found.accepted else []

    def _reported(self, found: list[Detection]) -> list[Detection]:
        for rescorer in self._rescorers:
            rescorer.reported(found, is_last=not self._arbiter.waiting)
        return found
