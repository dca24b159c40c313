"""From examples to an adapted model, which is checked before it is handed over."""

import logging
import weakref
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.mixtures import Mixtures
from streamkws.adaptation.adapted import Moved
from streamkws.adaptation.estimation import Statistics, map_estimate, mllr
from streamkws.adaptation.examples import IMPOSTOR_FA_PER_HOUR, LESSON_FA_PER_HOUR, Example, score_of
from streamkws.adaptation.neighbours import LEAST_EXAMPLES, Neighbours
from streamkws.adaptation.reference import Reference
from streamkws.adaptation.spaces import Bottleneck, Change, MixtureSpace, Space
from streamkws.arrays import Floats
from streamkws.judge import Panel, Trial, rate, trial_of
from streamkws.model import BOTTLENECK_FILE, REFERENCE_FILE, VERIFIER_BOTTLENECK_FILE, read_arrays
from streamkws.search.arbiter import Span

log = logging.getLogger(__name__)

METHODS = ("room", "mllr", "map", "neighbours")
HALF_LIFE = 32  # lessons, so that the model follows a change of speaker
MOST_PHRASES = 16  # with Gaussians of their own; each costs time to check
CHECKS = 3  # windows of each kind, for each phrase
HELD_BACK_EVERY = 4  # so many lessons of a phrase, up to `CHECKS`


class Check(NamedTuple):
    """A window, and its score with no adaptation."""

    features: Floats
    span: Span
    narrowband: bool
    first_score: float
    score: float


class Teacher:
    """For one spotter's keywords. Its options are there to measure what each does."""

    def __init__(
        self, panel: Panel, methods: Sequence[str] = METHODS, lesson_fa_per_hour: float | None = None
    ) -> None:
        self._lesson_scores = [
            score_of(lesson_fa_per_hour or min(budget, LESSON_FA_PER_HOUR)) for budget in panel.budgets
        ]
        self.panel, self.methods = panel, methods
        self._numbers = {phrase: number for number, phrase in enumerate(panel.phrases)}
        self._reference_checks: dict[str, list[Check]] = {}
        self._example_checks: weakref.WeakKeyDictionary[Example, Check] = weakref.WeakKeyDictionary()

    def usable(self, examples: Sequence[Example]) -> list[Example]:
        """What was heard without the verifier cannot teach it."""
        return [e for e in examples if e.phrase in self._numbers and e.features.shape[1] >= self.panel.width]

    def neighbours(self, examples: Sequence[Example]) -> Neighbours | None:
        whole = [each for each in examples if len(each.contour)]
        enough = self.panel.commands and len(whole) >= LEAST_EXAMPLES and "neighbours" in self.methods
        return Neighbours(whole, self.panel.width) if enough else None

    def sort(
        self, examples: Sequence[Example], pooled: Mapping[int, float]
    ) -> tuple[list[Example], list[Example]]:
        """The lessons and the impostors. The adapted model has no say, lest it confirm its errors."""
        lessons, impostors = [], []
        for each in examples:
            score = pooled.get(each.number, each.score)
            if each.is_right or (
                each.is_right is None
                and min(score, each.score) > self._lesson_scores[self._numbers[each.phrase]]
            ):
                lessons.append(each)
            elif each.is_right is False or score < score_of(IMPOSTOR_FA_PER_HOUR):
                impostors.append(each)
        return lessons, impostors

    def move(self, lessons: list[Example], impostors: list[Example], current: Moved | None) -> Moved | None:
        """Whichever does best on each phrase's newest lessons: a new model, the current one, or none."""
        by_phrase: dict[str, list[Example]] = {}
        for each in reversed(lessons):
            by_phrase.setdefault(each.phrase, []).append(each)
        taught = [(phrase, own) for phrase, own in by_phrase.items() if len(own) > 1][:MOST_PHRASES]
        if not taught or not {"mllr", "map"}.intersection(self.methods) or self._shipped is None:
            return None
        held_back = {phrase: own[: min(1 + len(own) // HELD_BACK_EVERY, CHECKS)] for phrase, own in taught}
        change = self._estimate([e for e in lessons if e not in held_back.get(e.phrase, ())])
        offsets, gain, current_gain = {}, 0.0, 0.0
        for phrase, own in held_back.items():
            checks = [self._check_of(each) for each in own]
            if current and phrase in current.offsets:
                current_gain += self._rises(phrase, checks, current.change).mean() - current.offsets[phrase]
            offset = self._offset(phrase, checks[0], impostors, change)
            if (net := self._rises(phrase, checks, change).mean() - offset) >= 0:
                offsets[phrase], gain = offset, gain + net
        if current_gain > gain:
            return current
        return Moved(change, offsets) if offsets else None

    @cached_property
    def _shipped(self) -> tuple[Space, Reference] | None:
        model = self.panel.first_stage.model
        if not (model.folder / REFERENCE_FILE).exists():
            log.warning("%s has no %s, so MLLR and MAP are off", model.folder, REFERENCE_FILE)
            return None
        reference = read_arrays(model.folder / REFERENCE_FILE, Reference)
        if isinstance(model.acoustics, Mixtures):
            return MixtureSpace(model.acoustics), reference
        name = VERIFIER_BOTTLENECK_FILE if self.panel.second_stage else BOTTLENECK_FILE
        stored = read_arrays(model.folder / name, Bottleneck)
        return Bottleneck(*(each.astype(np.float32) for each in stored)), reference

    def _estimate(self, lessons: Sequence[Example]) -> Change:
        assert self._shipped
        space, stage = self._shipped[0], self.panel.first_stage
        features = np.concatenate([e.features[e.start : e.stop, : self.panel.width] for e in lessons])
        states = np.concatenate([each.states for each in lessons])
        points, occupancies = space.assign(features.astype(np.float32), states)
        weights = [1 if e.is_right else 0.5 ** (age / HALF_LIFE) for age, e in enumerate(lessons[::-1])]
        occupancies *= np.repeat(weights[::-1], [len(each.states) for each in lessons])[:, None]
        gaussians = space.gaussians()
        heard = Statistics.of(gaussians, points, states, occupancies)
        if "mllr" in self.methods:
            gaussians = mllr(gaussians, heard, stage.model.kinds[stage.model.states.phone_of])
        return space.change(map_estimate(gaussians, heard) if "map" in self.methods else gaussians)

    def _offset(self, phrase: str, said: Check, impostors: Sequence[Example], change: Change) -> float:
        """What the phrase's scores must give up so that no kind of other speech comes nearer to an alarm."""
        own = [each for each in impostors if each.phrase == phrase]
        doubted = sorted((each for each in own if each.is_right is None), key=lambda each: each.score)
        wrong = [each for each in own if each.is_right is False]
        offset = 0.0
        for checks in (
            self._strangers(phrase),
            self._twins(phrase, said),
            *(list(map(self._check_of, e[-CHECKS:])) for e in (doubted, wrong)),
        ):
            if checks:
                before = np.array([check.score for check in checks])
                after = before + self._rises(phrase, checks, change)
                offset = max(offset, float(np.logaddexp.reduce(after) - np.logaddexp.reduce(before)))
        return offset

    def _rises(self, phrase: str, checks: Sequence[Check], change: Change) -> np.typing.NDArray[np.float64]:
        rises = []
        for features, span, narrowband, first_score, score in checks:
            logits = change(features, self.panel.logits(features))
            trial = Trial(self._numbers[phrase], logits, span, narrowband, first_score)
            rises.append(score_of(rate(self.panel, trial).fa_per_hour) - score)
        return np.array(rises)

    def _strangers(self, phrase: str) -> list[Check]:
        assert self._shipped
        if phrase not in self._reference_checks:
            checks = []
            for features, span in self._shipped[1].nearest(
                self.panel.first_stage, self._numbers[phrase], CHECKS
            ):
                if self.panel.commands:  # as if it were said alone
                    features, span = features[slice(*span)], Span(0, span.stop - span.start)
                checks.append(self._check(phrase, features, span, False))
            self._reference_checks[phrase] = checks
        return self._reference_checks[phrase]

    def _twins(self, phrase: str, said: Check) -> list[Check]:
        """A sound-alike shares most of the phrase's states, and so most of its gain. These stand in for one.

        Each is the speaker's own example, with a third of it taken from a stranger's other words.
        """
        twins = []
        for third, stranger in enumerate(self._strangers(phrase)):
            (start, stop), features = said.span, said.features.copy()
            rows = np.array_split(np.arange(start, stop), CHECKS)[third]
            features[rows] = stranger.features[
                stranger.span.start
                + (rows - start) * (stranger.span.stop - stranger.span.start) // (stop - start)
            ]
            twins.append(self._check(phrase, features, said.span, said.narrowband))
        return twins

    def _check_of(self, each: Example) -> Check:
        if each not in self._example_checks:
            span = Span(each.start, each.stop)
            self._example_checks[each] = self._check(each.phrase, each.features, span, each.narrowband)
        return self._example_checks[each]

    def _check(self, phrase: str, stored: np.typing.ArrayLike, span: Span, narrowband: bool) -> Check:
        features = np.ascontiguousarray(np.asarray(stored)[:, : self.panel.width], np.float32)
        trial = trial_of(self.panel, self._numbers[phrase], features, span, narrowband)
        score = score_of(rate(self.panel, trial).fa_per_hour)
        return Check(features, span, narrowband, trial.first_score, score)
