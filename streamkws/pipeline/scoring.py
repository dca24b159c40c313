"""How a candidate is scored: by a cascade of stages, and then by any rescorers that the stream has.

A stage pairs a `WindowModel`, which gives logits for the candidate's window, with a `CandidateScorer`, which
turns them into a rate of false alarms. A further network is one new `WindowModel`, and a grammar is one new
`CandidateScorer`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from streamkws.acoustic.stream import AcousticModel
from streamkws.acoustic.window import Span, Window
from streamkws.arrays import Floats
from streamkws.confidence.features import ConfidenceFeatures
from streamkws.confidence.rivals import TwinWeights
from streamkws.confidence.weights import CommandConfidence, Confidence
from streamkws.detection import Detection
from streamkws.model.folder import StageFiles
from streamkws.pipeline.first_stage import FirstStage

DOUBT_FA_PER_HOUR = 50.0  # a candidate goes on to the next stage only if it is rated better than this
NEAR_MISS_FA_PER_HOUR = 20.0


class Candidate(NamedTuple):
    """A keyword that may have been said, with one stage's logits for its window."""

    keyword: int | None  # None leaves the choice to the scorer
    logits: Floats
    span: Span  # in rows of the logits
    narrowband: bool
    earlier_scores: tuple[float, ...] = ()  # by the stages before this one


class ScoredCandidate(NamedTuple):
    """What a scorer made of a candidate."""

    candidate: Candidate
    keyword: int
    features: ConfidenceFeatures
    score: float
    fa_per_hour: float
    n_best: Sequence[tuple[int, float]] = ()  # commands and their log odds
    least_fa_per_hour: float = 0.0  # that the test against rivals allows, if the scorer made it
    example: int | None = None  # its number in the profile of a stream that adapts


class CandidateScorer(Protocol):
    """Rates candidates by their logits. It has no state, so all streams share it."""

    @property
    def confidence(self) -> Confidence | CommandConfidence: ...

    def score(self, candidate: Candidate) -> ScoredCandidate | None:
        """Returns None if the candidate names no keyword, and none fits its window."""


class WindowModel(Protocol):
    """The network behind a stage. Adaptation stores its embeddings, and makes logits from them again."""

    @property
    def width(self) -> int:
        """The length of a row of embeddings, which begins with those of the stages before."""

    def logits(self, window: Window) -> Floats: ...

    def embeddings(self, window: Window) -> Floats: ...

    def logits_from(self, embeddings: Floats) -> Floats: ...


class Stage(NamedTuple):
    """One step of the cascade."""

    network: WindowModel
    scorer: CandidateScorer
    twin_weights: TwinWeights
    files: StageFiles


@dataclass(frozen=True)
class StreamingModel:
    """The first stage's `WindowModel`. The stream has computed its logits already."""

    acoustics: AcousticModel

    @property
    def width(self) -> int:
        return self.acoustics.width

    def logits(self, window: Window) -> Floats:
        return window.logits

    def embeddings(self, window: Window) -> Floats:
        return window.embeddings

    def logits_from(self, embeddings: Floats) -> Floats:
        return self.acoustics.logits(np.ascontiguousarray(embeddings))


@dataclass(frozen=True)
class Pipeline:
    """All that the streams of one spotter share. Keywords are known by their places in `phrases`."""

    phrases: Sequence[str]
    budgets: Sequence[float]
    longer: Sequence[list[int]]  # for each keyword, the others that contain it
    near_misses: bool  # whether they are reported
    commands: bool  # whether each utterance is scored as a whole
    first_stage: FirstStage
    stages: Sequence[Stage]

    @property
    def deciding(self) -> Stage:
        """The last stage, whose score is reported."""
        return self.stages[-1]

    def score(self, keyword: int | None, window: Window) -> ScoredCandidate | None:
        """Takes a candidate through the cascade. Returns None if it is too poor to reach the last stage."""
        scored: ScoredCandidate | None = None
        earlier: tuple[float, ...] = ()
        for stage in self.stages:
            if scored and scored.fa_per_hour > DOUBT_FA_PER_HOUR:
                return None
            candidate = Candidate(
                keyword, stage.network.logits(window), window.rows, window.narrowband, earlier
            )
            if (scored := stage.scorer.score(candidate)) is None:
                return None
            earlier = (*earlier, scored.score)
        return scored

    def score_stored(self, keyword: int, embeddings: Floats, span: Span, narrowband: bool) -> ScoredCandidate:
        """Takes a window that was stored as its embeddings through every stage."""
        earlier: tuple[float, ...] = ()
        for network, scorer, *_ in self.stages:
            logits = network.logits_from(embeddings[:, : network.width])
            scored = scorer.score(Candidate(keyword, logits, span, narrowband, earlier))
            assert scored
            earlier = (*earlier, scored.score)
        assert scored
        return scored

    def score_again(
        self, scored: ScoredCandidate, logits: Floats, keyword: int | None = None
    ) -> ScoredCandidate:
        """Repeats the last stage with other logits, and with another keyword if one is given."""
        keyword = scored.keyword if keyword is None else keyword
        again = self.deciding.scorer.score(scored.candidate._replace(keyword=keyword, logits=logits))
        assert again
        return again

    def twin_log_odds(self, scored: ScoredCandidate) -> float:
        """Returns the result of the test against rivals, which a keyword fails above 0."""
        scores = self.first_stage.extractor.scaled_scores(scored.candidate.logits)
        contest = self.first_stage.contest(scored.keyword, scores, scored.features, alone=self.commands)
        return self.deciding.twin_weights.log_odds(contest)

    def scores_like(self, other: "Pipeline") -> bool:
        """Whether the two differ in no more than their keywords and budgets."""
        same_model = self.first_stage.model is other.first_stage.model and self.commands == other.commands
        return same_model and self.deciding.network.width == other.deciding.network.width


class Rescorer(Protocol):
    """A step after the cascade that belongs to one stream and may keep state, as adaptation does."""

    def rescore(self, pipeline: Pipeline, window: Window, scored: ScoredCandidate) -> ScoredCandidate: ...

    def reported(self, detections: Sequence[Detection], *, is_last: bool) -> None:
        """Learns which accepted candidates became events. After the last, no other is still waiting."""
