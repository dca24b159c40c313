"""Fits each stage's confidence for spotting, by the recipe's runs over the user's audio.

Minutes of audio hold enough false alarms only for hundreds of keywords, so rare words are added as probes.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Doubles
from streamkws.confidence.weights import Confidence
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.model.folder import FIRST_STAGE_FILES, VERIFIER_FILES, Model
from streamkws.model.storage import read_arrays, write_arrays
from streamkws.pipeline.scoring import DOUBT_FA_PER_HOUR
from streamkws.progress import showing_progress
from streamkws.tools.evaluation.spotting import key_of
from streamkws.tools.evaluation.truth import GroundTruth
from streamkws.tools.recalibration.correction import (
    MOST_LOOSENING,
    FalseAlarms,
    counts_of,
    fit_correction,
    seem_said,
)
from streamkws.tools.recalibration.plan import RecalibratedStage, RecalibrationPlan
from streamkws.tools.recalibration.retraining import joined, retrained
from streamkws.tools.recalibration.shards import Shard, shards_of
from streamkws.training.confidence.keyword_runs import KeywordRun, KeywordRunResult, first_stage_of
from streamkws.training.data.held_out import MOST_OCCURRENCES
from streamkws.verifier.verifier import Verifier

PHONES = range(4, 9)  # of a probe; longer words have too few false alarms to count
RARE = 1e-5  # a word's probability: once in ten hours of talk
EXAMINED = 30_000  # words of the lexicon
SAID_WORDS = 200


def rare_words(model: Model, count: int) -> list[str]:
    """Picks words that are hardly ever said. The filler's come first, since the others are odder."""
    lexicon, rng = model.language.lexicon, np.random.default_rng(0)
    entries = [(word, ways) for word, ways in lexicon if len(ways[0]) in PHONES and word.isalpha()]
    probabilities = np.exp(model.vocabulary.log_probabilities())
    known: list[str] = []
    others: list[str] = []
    for word, ways in (entries[at] for at in rng.permutation(len(entries))[:EXAMINED]):
        if not model.states.lacks(sum(ways, ())):
            probability = probabilities[model.vocabulary.last_nodes(map(model.states.of_word, ways))].sum()
            if probability < RARE:
                (known if probability else others).append(word)
        if len(known) == count:
            break
    if not known + others:
        raise InputError(f"{model.folder}: its lexicon has no rare words to try on the audio")
    return (known + others)[:count]


def said_words(texts: Iterable[str], model: Model, count: int) -> list[str]:
    """Picks the transcripts' commonest words that could be keywords. Their hits train the weights."""
    counts = Counter(word for text in texts for word in model.language.words_of(text))
    most = MOST_OCCURRENCES * max(counts.total() / 50_000, 1)

    def suits(word: str) -> bool:
        ways = model.language.lexicon.lookup(word)
        sayable = not model.states.lacks(sum(ways, ()))
        return bool(ways) and len(ways[0]) >= PHONES.start and sayable and word.isalpha()

    return [word for word, times in counts.most_common() if times <= most and suits(word)][:count]


class ShardResult(NamedTuple):
    """One shard's trials and its amount of speech, as its checkpoint stores them."""

    found: KeywordRunResult
    speech_hours: Doubles


class KeywordRecalibration:
    """Searches the audio for the user's keywords, probes and words from the transcripts, in that order."""

    def __init__(self, plan: RecalibrationPlan) -> None:
        self._plan, own = plan, plan.settings.keywords
        texts = [each.text for each in plan.utterances if each.text and plan.weights != "keep"]
        self._own = [keyword.phrase for keyword in own]
        self._probes = [word for word in plan.probes if word not in self._own]
        said = said_words(texts, plan.model, SAID_WORDS)
        self._said = [word for word in said if word not in self._own + self._probes]
        self._phrases = self._own + self._probes + self._said
        keywords = [*own, *map(Keyword, self._probes + self._said)]
        self._stage = first_stage_of(plan.model, keywords)
        self._results = plan.results(None, GroundTruth(plan.model, keywords), keywords)
        self._name = plan.name(keywords, [key_of(each.utterance) for each in self._results])

    def stages(self) -> Iterator[tuple[str, RecalibratedStage]]:
        model = self._plan.model
        own = read_arrays(model.folder / FIRST_STAGE_FILES.confidence, Confidence)

        def search(number: int, shard: Shard) -> ShardResult:
            found = _without_hopeless(self._run(number, shard).search(), own)
            return ShardResult(found, np.array(shard.speech_hours(model)))

        searched = self._each_shard("searching", search)
        first_stage, fitted = self._fit(searched, own)
        yield FIRST_STAGE_FILES.confidence, fitted
        if self._plan.verifying:
            verifier = Verifier.load(model, insist=True)

            def verify(number: int, shard: Shard) -> ShardResult:
                found, speech_hours = searched[number]
                return ShardResult(
                    self._run(number, shard).verify(found, first_stage, verifier), speech_hours
                )

            verified = self._each_shard("verifying", verify, self._plan.weights)
            second_stage = read_arrays(model.folder / VERIFIER_FILES.confidence, Confidence)
            yield VERIFIER_FILES.confidence, self._fit(verified, second_stage)[1]

    def _run(self, number: int, shard: Shard) -> KeywordRun:
        return KeywordRun(number, shard.speech(), self._stage, self._phrases)

    def _each_shard(
        self, title: str, work: Callable[[int, Shard], ShardResult], variant: str = ""
    ) -> list[ShardResult]:
        results, most_hours = [], self._plan.most_hours
        seconds = min(sum(each.seconds for each in self._results), most_hours * 3600)
        with showing_progress(title, seconds) as progress:
            for number, shard in enumerate(shards_of(self._results, set(self._said), most_hours)):
                path = self._plan.checkpoints / f"{title}-{variant}-{number}-{self._name}.npz"
                if not path.exists():
                    write_arrays(path, work(number, shard))
                results.append(read_arrays(path, ShardResult))
                progress.advance(shard.hours * 3600)
        return results

    def _fit(self, shards: list[ShardResult], own: Confidence) -> tuple[Confidence, RecalibratedStage]:
        plan, found = self._plan, [shard.found for shard in shards]
        hours, speech_hours = sum(float(f.hours) for f in found), sum(float(p.speech_hours) for p in shards)
        weights = own.weights if plan.weights == "keep" else retrained(found, own, plan.weights)
        alarms = _alarms(found, own._replace(weights=weights))
        counts = counts_of(alarms, self._stage, own.calibration)
        is_own, is_probe = np.isin(self._phrases, self._own), np.isin(self._phrases, self._probes)
        is_unknown = (is_own & (not plan.is_labelled)) | (is_probe & (not plan.is_transcribed))
        said = seem_said(alarms, self._phrases, hours, among=is_unknown, warn_of=is_own)
        correction = fit_correction(
            counts.of(is_probe & ~said), counts.of(is_own & ~said), hours, speech_hours
        )
        confidence = Confidence(weights, correction.applied(own.calibration))
        used = round(counts.seen[(is_own | is_probe) & ~said, -1].sum())
        method = "kept" if weights is own.weights else "auc" if plan.weights == "auto" else plan.weights
        return confidence, RecalibratedStage(confidence, correction, hours, speech_hours, used, method)


def _without_hopeless(found: KeywordRunResult, confidence: Confidence) -> KeywordRunResult:
    """Drops the candidates that are too poor to matter at any correction, and would fill the memory."""
    if not len(found.places):
        return found
    return found.where(found.trials.rates(confidence) <= DOUBT_FA_PER_HOUR * MOST_LOOSENING)


def _alarms(shards: list[KeywordRunResult], confidence: Confidence) -> FalseAlarms:
    if not any(len(shard.places) for shard in shards):
        return FalseAlarms(np.empty(0, np.int64), np.empty(0), np.empty(0))
    trials = joined(shards)
    seen = trials.where(trials.best_of_events(trials.scores(confidence.weights)))
    wrong = seen.where(~seen.hit)
    return FalseAlarms(wrong.keyword, wrong.rates(confidence), wrong.weight)
