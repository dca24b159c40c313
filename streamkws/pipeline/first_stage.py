"""The first stage, in which token passing over the acoustic scores finds the candidates."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streamkws.acoustic.states import PAUSE
from streamkws.acoustic.stream import AcousticStream
from streamkws.acoustic.window import SPECTRA_LEAD_S, Span, Window
from streamkws.arrays import Doubles, Floats
from streamkws.confidence.calibration import KeywordTraits
from streamkws.confidence.features import ConfidenceFeatures, FeatureExtractor, Target
from streamkws.confidence.rivals import Contest, contest_of
from streamkws.model.folder import Model
from streamkws.search.decoder import Decoder, Hypothesis, Search
from streamkws.search.graph import Word, build_graph
from streamkws.text.pronounce import Pronunciation

HOLD_S = 0.12  # for which a keyword's best token waits for a better one
LONGEST_STATE_S = 0.6  # and so the longest pause between words
SLOWEST_PHONE_S, SLOWEST_EXTRA_S = 0.3, 1.2
_TYPICAL_PHONE_S = 0.08


class FirstStage:
    """A list of keywords, compiled for one model. All streams share it, and know keywords by number."""

    def __init__(self, model: Model, keywords: Sequence[Sequence[Pronunciation]]) -> None:
        self.model = model
        self.extractor = FeatureExtractor(model.states, model.vocabulary, model.scoring)
        ways = self.ways = [
            list(dict.fromkeys(tuple(map(model.states.of_word, way.words)) for way in each))
            for each in keywords
        ]
        lengths = [[sum(map(len, way)) // model.states.per_phone for way in each] for each in ways]
        shortest = [min(each) for each in lengths]
        self.targets, self._traits = zip(*map(self._target_and_traits, ways, shortest), strict=True)
        self.phrases = [
            (number, [[word] for word in way]) for number, each in enumerate(ways) for way in each
        ]
        scoring, hold = model.scoring, model.frames(HOLD_S)
        floor = np.maximum(scoring.floor_per_phone * np.array(shortest, np.float32), scoring.lowest_floor)
        graph = build_graph(self.phrases, model.states.per_phone)
        self.search = Search.over(graph, floor, scoring.filler_cost, model.frames(LONGEST_STATE_S), hold)
        self.longest_frames = [
            model.frames(SLOWEST_PHONE_S * max(each) + SLOWEST_EXTRA_S) for each in lengths
        ]
        self.kept_frames = model.frames(SPECTRA_LEAD_S) + max(self.longest_frames) + hold

    def traits(self, keyword: int, narrowband: bool) -> Doubles:
        """Returns the keyword's `KeywordTraits` as an array."""
        return np.array(self._traits[keyword]._replace(narrowband=narrowband))

    def features(self, keyword: int, logits: Floats, span: Span) -> ConfidenceFeatures:
        """Aligns the keyword around these rows of the logits, and measures it."""
        return self.extractor.extract(self.targets[keyword], logits, *span)

    def contest(self, keyword: int, scores: Floats, features: ConfidenceFeatures, *, alone: bool) -> Contest:
        """Tests the aligned keyword against its rivals, on its window's scaled scores."""
        return contest_of(
            self.extractor, self.model.phone_classes, scores, features, self.ways[keyword], alone=alone
        )

    def _target_and_traits(
        self, ways: Sequence[tuple[Word, ...]], phones: int
    ) -> tuple[Target, KeywordTraits]:
        """A typical utterance of the keyword, made of its states' mean logits, shows how distinct it is."""
        per_phone = self.model.states.per_phone
        graph = build_graph(((0, [[word] for word in way]) for way in ways), per_phone)
        target = Target(graph, self.model.vocabulary.last_nodes(way[0] for way in ways if len(way) == 1))
        edge = self.model.frames(_TYPICAL_PHONE_S / per_phone)
        states = np.repeat([PAUSE, *(state for word in ways[0] for state in word), PAUSE], edge)
        typical = self.extractor.extract(target, self.model.typical_logits[states], edge, len(states) - edge)
        return target._replace(typical_log_odds=typical.log_odds), KeywordTraits(
            shortness=4 / phones,
            log_length=math.log(min(phones, 20) / 6),
            log_distinctness=math.log(max(typical.log_odds, 1) / 15),
            distinctness=min(typical.log_odds, 40) / 15,
            clarity=float(typical.state_scores.mean()),
            commonness=float(self.model.states.log_prior[states[edge:-edge]].mean() + 7),
            log_pronunciations=math.log(min(len(ways), 8)),
            is_phrase=float(len(ways[0]) > 1),
        )


class CandidateSearch:
    """One stream's search. It passes on the decoder's plausible hypotheses, each with its window."""

    def __init__(self, stage: FirstStage, acoustic: AcousticStream) -> None:
        """Given a stream that is under way, it searches the recent past, to join keywords that have begun."""
        self._stage, self._acoustic = stage, acoustic
        self._cache: dict[str, Any] = {}
        acoustic.keep(stage.kept_frames)
        oldest, now = acoustic.embeddings.first, acoustic.embeddings.stop
        self.decoder = Decoder(stage.search, oldest + acoustic.frames(SPECTRA_LEAD_S) if oldest else 0)
        scores = stage.extractor.scorer.scores(acoustic.logits(self.decoder.frame, now))
        while self.decoder.frame < now:
            self.decoder.advance(scores[self.decoder.frame - now :])

    def advance(self, scores: Floats) -> tuple[list[tuple[Hypothesis, Window]], Floats]:
        """Decodes until there are hypotheses or no more scores. Returns those, and the scores left."""
        before = self.decoder.frame
        hypotheses = self.decoder.advance(scores)
        return list(self._plausible(hypotheses)) if hypotheses else [], scores[self.decoder.frame - before :]

    def _plausible(self, hypotheses: list[Hypothesis]) -> Iterator[tuple[Hypothesis, Window]]:
        for each in hypotheses:
            if each.stop - each.start <= self._stage.longest_frames[each.keyword] and self._is_plausible(
                each
            ):
                yield (
                    each,
                    Window.of(self._acoustic, Span(each.start, each.stop), self.decoder.frame, self._cache),
                )

    def _is_plausible(self, hypothesis: Hypothesis) -> bool:
        """A quick test of the phones' average, equation 2 of the AUC paper. Short words match more easily."""
        logits = self._acoustic.logits(hypothesis.start, hypothesis.stop)
        phones = self._stage.extractor.along(self._stage.search.graph, hypothesis.nodes, logits).state_scores
        scoring = self._stage.model.scoring
        lowest = max(-1 - scoring.doubt_per_phone * len(phones), scoring.lowest_average)
        return bool(phones.sum() >= len(phones) * lowest)
