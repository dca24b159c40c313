"""From examples to an adapted model, which is checked before it is handed over."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from streamkws.acoustic.mixtures import Mixtures
from streamkws.acoustic.states import PAUSE
from streamkws.adaptation.adapted import Moved
from streamkws.adaptation.checks import CHECKS, Checker
from streamkws.adaptation.estimation import Statistics, map_estimate, mllr
from streamkws.adaptation.examples import IMPOSTOR_FA_PER_HOUR, LESSON_FA_PER_HOUR, Example, score_of
from streamkws.adaptation.neighbours import LEAST_EXAMPLES, Neighbours
from streamkws.adaptation.reference import Reference
from streamkws.adaptation.spaces import Bottleneck, Change, MixtureSpace, Space
from streamkws.judge import Panel
from streamkws.model import BOTTLENECK_FILE, REFERENCE_FILE, VERIFIER_BOTTLENECK_FILE, read_arrays

log = logging.getLogger(__name__)

METHODS = ("room", "mllr", "map", "neighbours")
HALF_LIFE = 32  # lessons, so that the model follows a change of speaker
MOST_PHRASES = 16  # with Gaussians of their own; each costs time to check
HELD_BACK_EVERY = 4  # so many lessons of a phrase, up to `CHECKS`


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

    def usable(self, examples: Sequence[Example]) -> list[Example]:
        """Those of the present keywords, as they are now pronounced. With a verifier, those that it heard."""
        targets = self.panel.first_stage.targets
        states = {
            phrase: {PAUSE, *targets[self._numbers[phrase]].graph.state.tolist()}
            for phrase in {each.phrase for each in examples} & self._numbers.keys()
        }
        known = (e for e in examples if e.phrase in states and states[e.phrase].issuperset(e.states.tolist()))
        return [each for each in known if each.features.shape[1] >= self.panel.width]

    def neighbours(self, examples: Sequence[Example]) -> Neighbours | None:
        """Only for networks: a mixture's features are cepstra too, so the two views would err together."""
        if isinstance(self.panel.first_stage.model.acoustics, Mixtures):
            return None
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
        checker, offsets, gain, current_gain = self._shipped[1], {}, 0.0, 0.0
        for phrase, own in held_back.items():
            keyword = self._numbers[phrase]
            if current and phrase in current.offsets:
                current_gain += checker.gain(keyword, own, current.change) - current.offsets[phrase]
            offset = checker.offset(keyword, own[0], [e for e in impostors if e.phrase == phrase], change)
            if (net := checker.gain(keyword, own, change) - offset) >= 0:
                offsets[phrase], gain = offset, gain + net
        if current_gain > gain:
            return current
        return Moved(change, offsets) if offsets else None

    @cached_property
    def _shipped(self) -> tuple[Space, Checker] | None:
        model = self.panel.first_stage.model
        if not (model.folder / REFERENCE_FILE).exists():
            log.warning("%s has no %s, so MLLR and MAP are off", model.folder, REFERENCE_FILE)
            return None
        checker = Checker(self.panel, read_arrays(model.folder / REFERENCE_FILE, Reference))
        if isinstance(model.acoustics, Mixtures):
            return MixtureSpace(model.acoustics), checker
        name = VERIFIER_BOTTLENECK_FILE if self.panel.second_stage else BOTTLENECK_FILE
        stored = read_arrays(model.folder / name, Bottleneck)
        return Bottleneck(*(each.astype(np.float32) for each in stored)), checker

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
