"""Decides how likely each candidate is to be a false alarm, with the verifier if there is one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Floats
from streamkws.commands.confidence import CommandConfidence
from streamkws.commands.recogniser import Recogniser, Recognition
from streamkws.confidence.evidence import Evidence
from streamkws.confidence.rivals import TwinWeights, contest_of, least_rate
from streamkws.first_stage import Candidate, Excerpt, FirstStage
from streamkws.model import Confidence
from streamkws.search.arbiter import Span
from streamkws.verifier.stage import SecondHearing, Verifier

DOUBT_FA_PER_HOUR = 50.0  # the verifier hears every candidate that the first stage rates better than this
NEAR_MISS_FA_PER_HOUR = 20.0


@dataclass(frozen=True)
class Panel:
    """What the streams of one spotter share. Keywords are known by their place in `phrases`."""

    phrases: Sequence[str]
    budgets: Sequence[float]
    longer: Sequence[list[int]]
    near_misses: bool
    first_stage: FirstStage
    confidence: Confidence
    second_stage: tuple[Verifier, Confidence] | None
    commands: tuple[Recogniser, CommandConfidence] | None
    twin_weights: TwinWeights  # of the stage that decides

    @property
    def width(self) -> int:
        """Of features: each frame's embeddings by the first stage, then by the verifier."""
        return self.first_stage.model.acoustics.width + (
            self.second_stage[0].head.width if self.second_stage else 0
        )

    def logits(self, features: Floats, *, verified: bool = True) -> Floats:
        acoustics = self.first_stage.model.acoustics
        own, verifiers = map(np.ascontiguousarray, np.hsplit(features, [acoustics.width]))
        logits = acoustics.logits(own)
        return self.second_stage[0].mixed(verifiers, logits) if self.second_stage and verified else logits

    def scores_like(self, other: "Panel") -> bool:
        """Whether the two differ in no more than their keywords and budgets."""
        same_model = self.first_stage.model is other.first_stage.model
        return same_model and self.width == other.width and bool(self.commands) == bool(other.commands)


class Trial(NamedTuple):
    """A keyword in a window, as the stage whose score decides has it."""

    keyword: int
    logits: Floats
    span: Span  # in rows of the logits
    narrowband: bool
    first_score: float = 0.0  # the first stage's, if the verifier decides on a candidate


class Verdict(NamedTuple):
    keyword: int
    fa_per_hour: float
    evidence: Evidence
    ranking: Sequence[tuple[int, float]] = ()  # in command mode, the N best and their log odds
    least_fa_per_hour: float = 0.0  # that the test against rivals allows, where it was made


def rate(panel: Panel, trial: Trial) -> Verdict:
    if panel.commands:
        recognition = panel.commands[0].recognise(trial.logits, trial.keyword)
        assert recognition
        return command_verdict(panel, recognition, trial.narrowband)
    stage = panel.first_stage
    evidence = stage.examiner.examine(stage.targets[trial.keyword], trial.logits, *trial.span)
    traits = stage.traits(trial.keyword, trial.narrowband)
    weights, calibration = panel.second_stage[1] if panel.second_stage else panel.confidence
    score = weights.score(evidence, np.append(traits, trial.first_score) if panel.second_stage else traits)
    return Verdict(trial.keyword, calibration.curve(traits).fa_per_hour(score), evidence)


def twin_log_odds(panel: Panel, trial: Trial, evidence: Evidence) -> float:
    """The result of the test against rivals, which a keyword fails above 0."""
    stage = panel.first_stage
    scores, ways = stage.examiner.scaled_scores(trial.logits), stage.ways[trial.keyword]
    contest = contest_of(stage.model, scores, evidence, ways, alone=bool(panel.commands))
    return panel.twin_weights.log_odds(contest)


def command_verdict(panel: Panel, recognition: Recognition, narrowband: bool) -> Verdict:
    assert panel.commands
    ranking = list(zip(recognition.commands.tolist(), recognition.log_odds.tolist(), strict=True))
    traits = panel.first_stage.traits(ranking[0][0], narrowband)
    by_others = panel.commands[1].fa_per_hour(recognition, traits)
    by_twins = least_rate(panel.twin_weights.log_odds(recognition.contest))
    return Verdict(ranking[0][0], max(by_others, by_twins), recognition.evidence, ranking, by_twins)


def trial_of(panel: Panel, keyword: int, features: Floats, span: Span, narrowband: bool) -> Trial:
    """Of a window that is remembered."""
    trial = Trial(keyword, panel.logits(features), span, narrowband)
    if panel.commands or not panel.second_stage:
        return trial
    stage = panel.first_stage
    evidence = stage.examiner.examine(stage.targets[keyword], panel.logits(features, verified=False), *span)
    traits = stage.traits(keyword, narrowband)
    return trial._replace(first_score=panel.confidence.weights.score(evidence, traits))


class Judge:
    """One stream's."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._hearing = panel, SecondHearing()

    def candidate(self, candidate: Candidate) -> tuple[Trial, Verdict] | None:
        """None for one that is too poor to be worth verifying."""
        keyword, excerpt = candidate.keyword, candidate.excerpt
        traits = self._panel.first_stage.traits(keyword, candidate.narrowband)
        weights, calibration = self._panel.confidence
        score = weights.score(candidate.evidence, traits)
        fa_per_hour = calibration.curve(traits).fa_per_hour(score)
        if self._panel.second_stage and fa_per_hour > DOUBT_FA_PER_HOUR:
            return None
        trial = Trial(keyword, self.logits(excerpt), excerpt.rows, candidate.narrowband, score)
        if self._panel.second_stage:
            return trial, rate(self._panel, trial)
        return trial, Verdict(keyword, fa_per_hour, candidate.evidence)

    def logits(self, excerpt: Excerpt) -> Floats:
        second = self._panel.second_stage
        return self._hearing.logits(second[0], excerpt) if second else excerpt.logits

    def features(self, excerpt: Excerpt) -> Floats:
        """Those behind its `logits`, as far as both stages have them."""
        if not self._panel.second_stage:
            return excerpt.embeddings
        verifiers = self._hearing.embeddings(self._panel.second_stage[0], excerpt)[: len(excerpt.embeddings)]
        return np.hstack([excerpt.embeddings[: len(verifiers)], verifiers])
