"""Fits each stage's confidence for spotting, by the recipe's runs over the user's audio."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Doubles
from streamkws.confidence.weights import Confidence
from streamkws.keyword import Keyword
from streamkws.model.folder import FIRST_STAGE_FILES, VERIFIER_FILES
from streamkws.model.storage import read_arrays, write_arrays
from streamkws.pipeline.first_stage import FirstStage
from streamkws.pipeline.scoring import DOUBT_FA_PER_HOUR
from streamkws.progress import showing_progress
from streamkws.text.pronounce import Pronouncer
from streamkws.tools.evaluation.spotting import key_of, listen
from streamkws.tools.evaluation.truth import Truth
from streamkws.tools.recalibration.correction import (
    MOST_LOOSENING,
    Alarms,
    counts_of,
    fit_correction,
    seem_said,
    warn_of_said,
)
from streamkws.tools.recalibration.plan import Fitted, Job
from streamkws.tools.recalibration.probes import said_words
from streamkws.tools.recalibration.retraining import joined, retrained
from streamkws.tools.recalibration.shards import Part, parts_of
from streamkws.training.confidence.keyword_runs import Found, Run, rates_of
from streamkws.verifier.verifier import Verifier

SAID_WORDS = 200


class Searched(NamedTuple):
    found: Found
    speech_hours: Doubles  # a scalar


class Recalibration:
    """Keywords are numbered in this order: the user's own, the probes, and words from the transcripts."""

    def __init__(self, job: Job) -> None:
        self._job, own, pronouncer = job, job.settings.keywords, Pronouncer(job.model.folder)
        texts = [each.text for each in job.utterances if each.text and job.weights != "keep"]
        self._own = [keyword.phrase for keyword in own]
        self._probes = [word for word in job.probes if word not in self._own]
        said = said_words(texts, job.model, SAID_WORDS)
        self._said = [word for word in said if word not in self._own + self._probes]
        self._phrases = self._own + self._probes + self._said
        keywords = [*own, *map(Keyword, self._probes + self._said)]
        self._stage = FirstStage(job.model, list(map(pronouncer.pronounce, keywords)))
        truth, journal = Truth(job.model, keywords), job.journal(keywords)
        self._heard = listen(job.utterances, None, truth, journal, skip_bad=job.skip_bad)
        self._name = job.name(keywords, [key_of(each.utterance) for each in self._heard])

    def stages(self) -> Iterator[tuple[str, Fitted]]:
        model = self._job.model
        own = read_arrays(model.folder / FIRST_STAGE_FILES.confidence, Confidence)

        def search(number: int, part: Part) -> Searched:
            found = _without_hopeless(Run(number, part, self._stage, self._phrases).search(), own)
            return Searched(found, np.array(part.speech_hours(model)))

        searched = self._each_part("searching", search)
        first_stage, fitted = self._fit(searched, own)
        yield FIRST_STAGE_FILES.confidence, fitted
        if self._job.verifying:
            verifier = Verifier.load(model, insist=True)

            def verify(number: int, part: Part) -> Searched:
                run, earlier = Run(number, part, self._stage, self._phrases), searched[number]
                return earlier._replace(found=run.verify(earlier.found, first_stage, verifier))

            verified = self._each_part("verifying", verify, self._job.weights)
            second_stage = read_arrays(model.folder / VERIFIER_FILES.confidence, Confidence)
            yield VERIFIER_FILES.confidence, self._fit(verified, second_stage)[1]

    def _each_part(
        self, title: str, work: Callable[[int, Part], Searched], variant: str = ""
    ) -> list[Searched]:
        results, most_hours = [], self._job.most_hours
        seconds = min(sum(each.seconds for each in self._heard), most_hours * 3600)
        with showing_progress(title, seconds) as progress:
            for number, part in enumerate(parts_of(self._heard, set(self._said), most_hours)):
                path = self._job.checkpoints / f"{title}-{variant}-{number}-{self._name}.npz"
                if not path.exists():
                    write_arrays(path, work(number, part))
                results.append(read_arrays(path, Searched))
                progress.advance(part.hours * 3600)
        return results

    def _fit(self, parts: list[Searched], own: Confidence) -> tuple[Confidence, Fitted]:
        job, found = self._job, [part.found for part in parts]
        hours, speech_hours = sum(float(f.hours) for f in found), sum(float(p.speech_hours) for p in parts)
        weights = own.weights if job.weights == "keep" else retrained(found, own, job.weights)
        alarms = _alarms(found, own._replace(weights=weights))
        counts = counts_of(alarms, self._stage, own.calibration)
        is_own, is_probe = np.isin(self._phrases, self._own), np.isin(self._phrases, self._probes)
        is_unknown = (is_own & (not job.is_labelled)) | (is_probe & (not job.is_transcribed))
        said = is_unknown & seem_said(alarms, len(self._phrases), hours)
        warn_of_said(self._phrases, said & is_own)
        correction = fit_correction(
            counts.of(is_probe & ~said), counts.of(is_own & ~said), hours, speech_hours
        )
        confidence = Confidence(weights, correction.applied(own.calibration))
        used = round(counts.seen[(is_own | is_probe) & ~said, -1].sum())
        method = "kept" if weights is own.weights else "auc" if job.weights == "auto" else job.weights
        return confidence, Fitted(confidence, correction, hours, speech_hours, used, method)


def _without_hopeless(found: Found, confidence: Confidence) -> Found:
    """Most candidates are too poor to matter at any correction, and would only fill the memory."""
    if not len(found.places):
        return found
    rates = rates_of(found.trials, found.trials.scores(confidence.weights), confidence.calibration)
    kept = rates <= DOUBT_FA_PER_HOUR * MOST_LOOSENING
    return found._replace(trials=found.trials.where(kept), places=found.places[kept])


def _alarms(parts: list[Found], confidence: Confidence) -> Alarms:
    if not any(len(part.places) for part in parts):
        return Alarms(np.empty(0, np.int64), np.empty(0), np.empty(0))
    trials = joined(parts)
    seen = trials.where(trials.best_of_events(trials.scores(confidence.weights)))
    wrong = seen.where(~seen.hit)
    return Alarms(
        wrong.keyword, rates_of(wrong, wrong.scores(confidence.weights), confidence.calibration), wrong.weight
    )
