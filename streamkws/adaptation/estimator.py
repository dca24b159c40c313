"""Estimates an adapted model from a profile's examples, and validates it before it is handed over."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from streamkws.acoustic.mixtures import Mixtures
from streamkws.acoustic.states import PAUSE
from streamkws.adaptation.adapted import AdaptedGaussians
from streamkws.adaptation.examples import IMPOSTOR_FA_PER_HOUR, POSITIVE_FA_PER_HOUR, Example, score_of
from streamkws.adaptation.mllr_map import Statistics, map_estimate, mllr
from streamkws.adaptation.propagation import LEAST_EXAMPLES, LabelPropagation
from streamkws.adaptation.spaces import Bottleneck, LogitTransform, MixtureSpace, Space
from streamkws.adaptation.validation import WINDOWS, ReferenceSpeech, UpdateValidator
from streamkws.model.folder import REFERENCE_FILE
from streamkws.model.storage import read_arrays
from streamkws.pipeline.scoring import Pipeline

log = logging.getLogger(__name__)

METHODS = ("room", "mllr", "map", "neighbours")
HALF_LIFE = 32  # positives, so that the model follows a change of speaker
MOST_PHRASES = 16  # with Gaussians of their own; each costs time to check
HELD_BACK_EVERY = 4  # so many positives of a phrase, up to `WINDOWS`


class AdaptationEstimator:
    """Makes the updates for one spotter's keywords. Its options serve to measure what each method gives."""

    def __init__(
        self, pipeline: Pipeline, methods: Sequence[str] = METHODS, positive_fa_per_hour: float | None = None
    ) -> None:
        self._least_scores = [
            score_of(positive_fa_per_hour or min(budget, POSITIVE_FA_PER_HOUR)) for budget in pipeline.budgets
        ]
        self.pipeline, self.methods, self._width = pipeline, methods, pipeline.deciding.network.width
        self._numbers = {phrase: number for number, phrase in enumerate(pipeline.phrases)}

    def usable(self, examples: Sequence[Example]) -> list[Example]:
        """Returns the examples that fit the present pronunciations, and have every stage's embeddings."""
        targets = self.pipeline.first_stage.targets
        states = {
            phrase: {PAUSE, *targets[self._numbers[phrase]].graph.state.tolist()}
            for phrase in {each.phrase for each in examples} & self._numbers.keys()
        }
        known = (e for e in examples if e.phrase in states and states[e.phrase].issuperset(e.states.tolist()))
        return [each for each in known if each.embeddings.shape[1] >= self._width]

    def propagation(self, examples: Sequence[Example]) -> LabelPropagation | None:
        """Builds the graph, but not for mixtures: their embeddings are cepstra, like the contours."""
        if not self.pipeline.first_stage.model.acoustics.is_neural:
            return None
        whole = [each for each in examples if len(each.contour)]
        enough = self.pipeline.commands and len(whole) >= LEAST_EXAMPLES and "neighbours" in self.methods
        return LabelPropagation(whole, self._width) if enough else None

    def sort(
        self, examples: Sequence[Example], pooled: Mapping[int, float]
    ) -> tuple[list[Example], list[Example]]:
        """Returns positives and impostors. The adapted model has no say, lest it confirm its errors."""
        positives, impostors = [], []
        for each in examples:
            score = pooled.get(each.number, each.score)
            if each.is_right or (
                each.is_right is None
                and min(score, each.score) > self._least_scores[self._numbers[each.phrase]]
            ):
                positives.append(each)
            elif each.is_right is False or score < score_of(IMPOSTOR_FA_PER_HOUR):
                impostors.append(each)
        return positives, impostors

    def estimate(
        self, positives: list[Example], impostors: list[Example], current: AdaptedGaussians | None
    ) -> AdaptedGaussians | None:
        """Returns what does best on each phrase's newest positives: a new model, the current, or none."""
        by_phrase: dict[str, list[Example]] = {}
        for each in reversed(positives):
            by_phrase.setdefault(each.phrase, []).append(each)
        learned = [(phrase, own) for phrase, own in by_phrase.items() if len(own) > 1][:MOST_PHRASES]
        if not learned or not {"mllr", "map"}.intersection(self.methods) or self._shipped is None:
            return None
        held_back = {phrase: own[: min(1 + len(own) // HELD_BACK_EVERY, WINDOWS)] for phrase, own in learned}
        transform = self._transform([e for e in positives if e not in held_back.get(e.phrase, ())])
        validator, offsets, gain, current_gain = self._shipped[1], {}, 0.0, 0.0
        for phrase, own in held_back.items():
            keyword = self._numbers[phrase]
            if current and phrase in current.offsets:
                current_gain += validator.gain(keyword, own, current.transform) - current.offsets[phrase]
            offset = validator.offset(
                keyword, own[0], [e for e in impostors if e.phrase == phrase], transform
            )
            if (net := validator.gain(keyword, own, transform) - offset) >= 0:
                offsets[phrase], gain = offset, gain + net
        if current_gain > gain:
            return current
        return AdaptedGaussians(transform, offsets) if offsets else None

    @cached_property
    def _shipped(self) -> tuple[Space, UpdateValidator] | None:
        model = self.pipeline.first_stage.model
        if not (model.folder / REFERENCE_FILE).exists():
            log.warning("%s has no %s, so MLLR and MAP are off", model.folder, REFERENCE_FILE)
            return None
        validator = UpdateValidator(
            self.pipeline, read_arrays(model.folder / REFERENCE_FILE, ReferenceSpeech)
        )
        if isinstance(model.acoustics, Mixtures):
            return MixtureSpace(model.acoustics), validator
        bottleneck = read_arrays(model.folder / self.pipeline.deciding.files.bottleneck, Bottleneck)
        return Bottleneck(*(each.astype(np.float32) for each in bottleneck)), validator

    def _transform(self, positives: Sequence[Example]) -> LogitTransform:
        assert self._shipped
        space, stage = self._shipped[0], self.pipeline.first_stage
        embeddings = np.concatenate([e.embeddings[e.start : e.stop, : self._width] for e in positives])
        states = np.concatenate([each.states for each in positives])
        points, occupancies = space.assign(embeddings.astype(np.float32), states)
        weights = [1 if e.is_right else 0.5 ** (age / HALF_LIFE) for age, e in enumerate(positives[::-1])]
        occupancies *= np.repeat(weights[::-1], [len(each.states) for each in positives])[:, None]
        gaussians = space.gaussians()
        heard = Statistics.of(gaussians, points, states, occupancies)
        if "mllr" in self.methods:
            gaussians = mllr(gaussians, heard, stage.model.phone_classes[stage.model.states.phone_of])
        return space.transform(map_estimate(gaussians, heard) if "map" in self.methods else gaussians)
