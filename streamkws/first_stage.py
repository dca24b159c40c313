"""The first stage: the acoustic model and token passing find candidates, which are then examined."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.features import BANDS
from streamkws.acoustic.states import PAUSE
from streamkws.acoustic.stream import AcousticStream, embed, score
from streamkws.arrays import Doubles, Floats
from streamkws.confidence.calibration import is_narrowband
from streamkws.confidence.evidence import Evidence, Examiner, Target
from streamkws.model import Model
from streamkws.search.arbiter import Span
from streamkws.search.decoder import Decoder, Hypothesis, Search
from streamkws.search.graph import Word, build_graph
from streamkws.text.pronounce import Pronunciation

HOLD_S = 0.12
LONGEST_STATE_S = 0.6  # and so the longest pause between words
LEAD_S = 0.32  # before a candidate, in the windows that examine it
HEARD_LEAD_S = 0.72  # before a candidate, for the verifier: Whisper gains by context
SLOWEST_PHONE_S, SLOWEST_EXTRA_S = 0.3, 1.2
_TYPICAL_PHONE_S = 0.08


class Excerpt(NamedTuple):
    """The windows in which both stages examine a stretch of speech."""

    span: Span
    first: int  # the frame at which `logits` begin
    logits: Floats
    embeddings: Floats  # of the same frames; a view, soon overwritten
    heard: int  # the frame at which `spectra` begin
    spectra: Floats  # up to the newest that the model had needed; a view, soon overwritten

    @classmethod
    def of(cls, acoustic: AcousticStream, span: Span, now: int) -> "Excerpt":
        """They end by the search's clock, `now`, not by how much audio happens to be here."""
        first, heard = (
            max(span.start - acoustic.frames(lead_s), acoustic.embeddings.first)
            for lead_s in (LEAD_S, HEARD_LEAD_S)
        )
        spectra = acoustic.spectra.between(heard, now + acoustic.delay_frames).reshape(-1, BANDS)
        return cls(
            span, first, acoustic.logits(first, now), acoustic.embeddings.between(first, now), heard, spectra
        )

    @property
    def rows(self) -> Span:
        """The span, in rows of `logits`."""
        return Span(self.span.start - self.first, self.span.stop - self.first)


class Candidate(NamedTuple):
    keyword: int
    token_score: float
    excerpt: Excerpt
    evidence: Evidence
    narrowband: bool


class FirstStage:
    """What all streams share, for one list of keywords."""

    def __init__(self, model: Model, keywords: Sequence[Sequence[Pronunciation]]) -> None:
        self.model = model
        self.examiner = Examiner(model.states, model.vocabulary, model.scoring)
        ways = self.ways = [
            list(dict.fromkeys(tuple(map(model.states.of_word, way.words)) for way in each))
            for each in keywords
        ]
        lengths = [[sum(map(len, way)) // model.states.per_phone for way in each] for each in ways]
        shortest = [min(each) for each in lengths]
        self.targets, self._traits = zip(*map(self._study, ways, shortest), strict=True)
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
        self.kept_frames = model.frames(HEARD_LEAD_S) + max(self.longest_frames) + hold

    def traits(self, keyword: int, narrowband: bool) -> Doubles:
        """What foretells a keyword's false alarms."""
        return np.array([*self._traits[keyword], narrowband])

    def examine(self, keyword: int, excerpt: Excerpt, logits: Floats) -> Evidence:
        """`logits` begin where the excerpt's own do."""
        return self.examiner.examine(self.targets[keyword], logits, *excerpt.rows)

    def _study(self, ways: Sequence[tuple[Word, ...]], phones: int) -> tuple[Target, tuple[float, ...]]:
        """A keyword's traits are its length, and how well sound-alikes explain a typical utterance of it."""
        per_phone = self.model.states.per_phone
        graph = build_graph(((0, [[word] for word in way]) for way in ways), per_phone)
        target = Target(graph, self.model.vocabulary.last_nodes(way[0] for way in ways if len(way) == 1))
        edge = self.model.frames(_TYPICAL_PHONE_S / per_phone)
        states = np.repeat([PAUSE, *(state for word in ways[0] for state in word), PAUSE], edge)
        typical = self.examiner.examine(target, self.model.typical_logits[states], edge, len(states) - edge)
        commonness = self.model.states.log_prior[states[edge:-edge]].mean() + 7
        return target._replace(typical_log_odds=typical.log_odds), (
            4 / phones,
            math.log(min(phones, 20) / 6),
            math.log(max(typical.log_odds, 1) / 15),
            min(typical.log_odds, 40) / 15,
            float(typical.state_scores.mean()),
            float(commonness),
            math.log(min(len(ways), 8)),
            float(len(ways[0]) > 1),
        )


def hear(stage: FirstStage, streams: Sequence[AcousticStream], pieces: Sequence[Floats]) -> list[Floats]:
    """The scores that each piece completes, for up to `BATCH` streams of this stage's model.

    Decode all of them before hearing more.
    """
    parts = embed(streams, pieces)
    if not any(map(len, parts)):
        return parts
    logits, rows = score(streams, parts)
    scores = stage.examiner.scorer.scores(logits)
    return [scores[own] for own in rows]


class Scanner:
    """One stream's state in the first stage."""

    def __init__(self, stage: FirstStage, acoustic: AcousticStream) -> None:
        """Given a stream that is under way, it searches the recent past, to join keywords that have begun."""
        self._stage, self.acoustic = stage, acoustic
        acoustic.keep(stage.kept_frames)
        oldest, now = self.acoustic.embeddings.first, self.acoustic.embeddings.stop
        self.decoder = Decoder(stage.search, oldest + acoustic.frames(HEARD_LEAD_S) if oldest else 0)
        scores = stage.examiner.scorer.scores(self.acoustic.logits(self.decoder.frame, now))
        while self.decoder.frame < now:
            self.decoder.advance(scores[self.decoder.frame - now :])

    def search(self, scores: Floats) -> tuple[list[Candidate], Floats]:
        """Decodes until there are candidates or no more scores; returns those, and the scores left."""
        before = self.decoder.frame
        hypotheses = self.decoder.advance(scores)
        return list(self._examined(hypotheses)) if hypotheses else [], scores[self.decoder.frame - before :]

    def _is_plausible(self, hypothesis: Hypothesis) -> bool:
        """A quick test of the phones' average, equation 2 of the AUC paper. Short words match more easily."""
        logits = self.acoustic.logits(hypothesis.start, hypothesis.stop)
        phones = self._stage.examiner.along(self._stage.search.graph, hypothesis.nodes, logits).state_scores
        scoring = self._stage.model.scoring
        lowest = max(-1 - scoring.doubt_per_phone * len(phones), scoring.lowest_average)
        return bool(phones.sum() >= len(phones) * lowest)

    def _examined(self, hypotheses: list[Hypothesis]) -> Iterator[Candidate]:
        for hypothesis in hypotheses:
            keyword, start, stop = hypothesis.keyword, hypothesis.start, hypothesis.stop
            if stop - start <= self._stage.longest_frames[keyword] and self._is_plausible(hypothesis):
                excerpt = Excerpt.of(self.acoustic, Span(start, stop), self.decoder.frame)
                evidence = self._stage.examine(keyword, excerpt, excerpt.logits)
                yield Candidate(keyword, hypothesis.score, excerpt, evidence, is_narrowband(excerpt.spectra))
