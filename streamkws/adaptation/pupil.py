"""One run of audio's use of a profile: verdicts by the adapted model, and examples for the next one."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from streamkws.adaptation.examples import LESSON_FA_PER_HOUR, Example, score_of
from streamkws.adaptation.neighbours import UNRANKED, contour_of
from streamkws.adaptation.profile import Profile
from streamkws.arrays import Floats
from streamkws.confidence.calibration import rate_of
from streamkws.confidence.rivals import least_rate
from streamkws.judge import NEAR_MISS_FA_PER_HOUR, Panel, Trial, Verdict, rate, twin_log_odds
from streamkws.search.arbiter import Span

RIVAL_SLOPE = 0.15  # of a command's score against its log odds
TWIN_FACTOR = 1.25  # times its budget: the best rate to which pooling can lift what may be a twin
VOUCHED_MARGIN = 1.0  # in score, below a rejection that the user has called right
_NO_CONTOUR = np.empty(0, np.float32)


class Pupil:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._doubted: dict[str, tuple[Span, Example]] = {}
        self._claims: dict[int, tuple[Example, int | None]] = {}

    def keyword(
        self, panel: Panel, trial: Trial, verdict: Verdict, features: Floats
    ) -> tuple[Verdict, Example]:
        """What may be a near twin is remembered with a twin's score, so that it never becomes a lesson."""
        moved, fa_per_hour = self.profile.adapted.moved, verdict.fa_per_hour
        if fa_per_hour < LESSON_FA_PER_HOUR:
            fa_per_hour = max(fa_per_hour, least_rate(twin_log_odds(panel, trial, verdict.evidence)))
        scores = {panel.phrases[trial.keyword]: score_of(fa_per_hour)}
        example = self._example(panel, trial, verdict, features, scores, _NO_CONTOUR)
        return moved.better(panel, trial, features, verdict) if moved else verdict, example

    def consider(self, example: Example, span: Span, *, accepted: bool) -> None:
        """A keyword can be a candidate several times as it is said; only the best of those is kept."""
        before, earlier = self._doubted.pop(example.phrase, (span, None))
        beaten = earlier.number if earlier and before.stop > span.start else None
        if accepted:
            self._claims[example.number] = example, beaten
        elif earlier and beaten and earlier.score >= example.score:
            self._doubted[example.phrase] = before, earlier
        else:
            self._doubted[example.phrase] = span, example
            self.profile.add(example, in_place_of=beaten)

    def confirm(self, numbers: Iterable[int | None], *, is_last: bool) -> None:
        """These accepted examples were reported. The rest lost their audio to another keyword."""
        for example, beaten in (self._claims.pop(number) for number in numbers if number):
            self.profile.add(example, in_place_of=beaten)
        if is_last:
            self._claims.clear()

    def command(
        self, panel: Panel, trial: Trial, verdict: Verdict, features: Floats, spectra: Floats
    ) -> tuple[Verdict, int]:
        """The utterance may turn out to be another command. Returns the example's number too."""
        adapted, best = self.profile.adapted, score_of(verdict.fa_per_hour)
        numbers = {panel.phrases[number]: number for number, _ in verdict.ranking}
        scores = {
            panel.phrases[number]: max(
                best + RIVAL_SLOPE * (odds - verdict.ranking[0][1]), min(best, UNRANKED)
            )
            for number, odds in verdict.ranking
        }
        contour = contour_of(spectra, len(features))
        example = self._example(panel, trial, verdict, features, scores, contour)
        pooled = adapted.neighbours.rescored(example) if adapted.neighbours else scores
        phrase = max(pooled, key=pooled.__getitem__)
        if phrase != example.phrase:
            trial = trial._replace(keyword=numbers[phrase])
            verdict = rate(panel, trial)
            aligned = verdict.evidence
            example = replace(example, phrase=phrase, start=int(aligned.starts[0]), states=aligned.states)
        is_near = pooled[phrase] >= score_of(NEAR_MISS_FA_PER_HOUR)
        moved = (
            adapted.moved.better(panel, trial, features, verdict) if adapted.moved and is_near else verdict
        )
        score = pooled[phrase] + score_of(moved.fa_per_hour) - score_of(verdict.fa_per_hour)
        self.profile.add(example)
        fa_per_hour, budget = rate_of(-score), panel.budgets[trial.keyword]
        vouched = adapted.vouched.get(phrase, math.inf)
        is_vouched = vouched < score_of(budget) and example.score > vouched - VOUCHED_MARGIN
        if moved.least_fa_per_hour > budget and not is_vouched:  # a twin lies among its command's neighbours
            fa_per_hour = max(fa_per_hour, min(moved.least_fa_per_hour, TWIN_FACTOR * budget))
        return moved._replace(fa_per_hour=fa_per_hour), example.number

    def _example(
        self,
        panel: Panel,
        trial: Trial,
        verdict: Verdict,
        features: Floats,
        scores: dict[str, float],
        contour: Floats,
    ) -> Example:
        evidence, start = verdict.evidence, int(verdict.evidence.starts[0])
        # The verifier hears a little further than the first stage, whose last frame then stands for the rest.
        rows = np.minimum(np.arange(max(len(features), start + len(evidence.states))), len(features) - 1)
        return Example(
            self.profile.take_number(),
            panel.phrases[trial.keyword],
            features[rows].astype(np.float16),
            start,
            evidence.states,
            trial.narrowband,
            scores,
            contour,
        )
