"""Runs the spotter over speech whose words are known, to collect trials as the AUC paper does.

The recipe makes them on held-out speech, and `streamkws calibrate` on the user's.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamkws.acoustic.features import RATE
from streamkws.acoustic.stream import AcousticStream, scores_in
from streamkws.acoustic.window import Span, Window
from streamkws.arrays import Doubles, Flags, Floats, Longs
from streamkws.confidence.weights import Confidence
from streamkws.corpora.occurrences import Occurrence, OccurrenceIndex
from streamkws.keyword import Keyword
from streamkws.model.folder import Model
from streamkws.pipeline.first_stage import CandidateSearch, FirstStage
from streamkws.pipeline.scoring import DOUBT_FA_PER_HOUR
from streamkws.search.decoder import Hypothesis
from streamkws.text.pronounce import Pronouncer
from streamkws.training.confidence.trials import Trials, linear_terms
from streamkws.verifier.verifier import Verifier

ALL_VERIFIED_FA_PER_HOUR = 2.0  # poorer false alarms are verified only in a sample
RUN_NUMBERS = 10**8  # set aside for each run's events


class LabelledSpeech(NamedTuple):
    """The audio of a run, with the places where the run's keywords are said in it."""

    samples: Callable[[], Iterable[Floats]]  # at the model's rate, and the same at each call
    occurrences: Sequence[Occurrence]
    hours: float
    narrowband: bool = False


class KeywordRunResult(NamedTuple):
    """The trials that one stage gave in one run, and the amount of speech behind them."""

    trials: Trials
    places: Longs  # (rows, 3): the start and stop of each candidate, and the frame at which it was found
    traits: Doubles  # of every keyword, found or not
    occurrences: Longs  # the number of times that the keywords are said
    hours: Doubles

    def where(self, rows: Longs | Flags) -> "KeywordRunResult":
        return self._replace(trials=self.trials.where(rows), places=self.places[rows])


def first_stage_of(model: Model, keywords: Iterable[str | Keyword]) -> FirstStage:
    pronounce = Pronouncer(model.folder).pronounce
    return FirstStage(model, [pronounce(Keyword(k) if isinstance(k, str) else k) for k in keywords])


def candidates_in(stage: FirstStage, chunks: Iterable[Floats]) -> Iterator[tuple[Hypothesis, Window]]:
    """Yields each plausible hypothesis with its window, for samples at the model's rate."""
    acoustic = AcousticStream(stage.model.acoustics)
    search = CandidateSearch(stage, acoustic)
    for scores in scores_in(stage.extractor.scorer, acoustic, chunks):
        while len(scores):
            found, scores = search.advance(scores)
            yield from found


class KeywordRun:
    """One pass of the spotter over labelled speech, with one list of keywords."""

    def __init__(
        self, number: int, speech: LabelledSpeech, stage: FirstStage, phrases: Sequence[str]
    ) -> None:
        self._number, self._speech, self._stage, self._phrases = number, speech, stage, phrases
        self._phones = len(stage.model.states.phones)

    def search(self) -> KeywordRunResult:
        rows: list[tuple[object, ...]] = []
        places = []
        latest: dict[int, tuple[Span, int]] = {}
        said, base = self._speech.occurrences, self._number * RUN_NUMBERS
        index, frame_s = OccurrenceIndex(said), self._stage.model.acoustics.frame / RATE
        for hypothesis, window in candidates_in(self._stage, self._speech.samples()):
            keyword, span = hypothesis.keyword, window.span
            near = index.near(self._phrases[keyword], span.stop * frame_s)
            hits = [number for number in near if said[number].counts]
            if near and not hits:
                continue
            before, event = latest.get(keyword, (Span(-2, -1), 0))
            if hits:
                event = -1 - (base + hits[0])
            elif event < 0 or not span.is_same_audio(before):
                event = base + len(rows)
            latest[keyword] = span, event
            traits = self._stage.traits(keyword, window.narrowband)
            features = self._stage.features(keyword, window.logits, window.rows)
            rows.append(
                (*linear_terms(features, traits, self._phones), traits, bool(hits), event, keyword, 1.0)
            )
            places.append((*span, window.first + len(window.logits)))
        of_all = [self._stage.traits(n, self._speech.narrowband) for n in range(len(self._phrases))]
        totals = sum(each.counts for each in said), self._speech.hours
        return KeywordRunResult(Trials.of(rows), np.array(places), np.array(of_all), *map(np.array, totals))

    def verify(
        self, found: KeywordRunResult, first_stage: Confidence, verifier: Verifier
    ) -> KeywordRunResult:
        """Returns the verifier's trials: every hit that would reach it, and a weighted sample of the rest."""
        if not len(found.places):
            return found
        trials, rng = found.trials, np.random.default_rng([3, self._number])
        scores, rates = trials.scores(first_stage.weights), trials.rates(first_stage)
        best = trials.best_of_events(scores)
        best = best[rates[best] <= DOUBT_FA_PER_HOUR]
        chance = np.where(trials.hit[best], 1, np.minimum(ALL_VERIFIED_FA_PER_HOUR / rates[best], 1))
        drawn = rng.random(len(best)) < chance
        count_of = dict(zip(trials.event[best[drawn]], 1 / chance[drawn], strict=True))
        rows = np.flatnonzero(np.isin(trials.event, list(count_of)) & (rates <= DOUBT_FA_PER_HOUR))
        if not len(rows):
            return found.where(rows)

        acoustic, terms = AcousticStream(self._stage.model.acoustics), []
        cache: dict[str, Any] = {}
        acoustic.keep(self._stage.kept_frames)
        replay = scores_in(self._stage.extractor.scorer, acoustic, self._speech.samples())
        for row in rows:
            start, stop, now = found.places[row].tolist()
            while acoustic.embeddings.stop < now:
                next(replay)
            window = Window.of(acoustic, Span(start, stop), now, cache)
            features = self._stage.features(trials.keyword[row], verifier.logits(window), window.rows)
            terms.append(linear_terms(features, np.append(trials.traits[row], scores[row]), self._phones))
        phone_scores, phone_shares, word = map(np.array, zip(*terms, strict=True))
        count = np.array([count_of[event] for event in trials.event[rows]])
        verified = trials.where(rows)._replace(
            phone_scores=phone_scores, phone_shares=phone_shares, word=word, weight=count
        )
        return found._replace(trials=verified, places=found.places[rows])
