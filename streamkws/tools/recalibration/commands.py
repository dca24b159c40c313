"""Fits each stage's confidence for command mode, by the utterances that are none of the user's commands."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamkws.confidence.weights import UNKNOWN_PER_HOUR, CommandConfidence
from streamkws.model.folder import FIRST_STAGE_FILES, VERIFIER_FILES
from streamkws.model.storage import read_arrays
from streamkws.pipeline.first_stage import FirstStage
from streamkws.text.pronounce import Pronouncer
from streamkws.tools.evaluation.matching import match
from streamkws.tools.evaluation.spotting import listen
from streamkws.tools.evaluation.truth import Truth
from streamkws.tools.recalibration.correction import (
    Alarms,
    counts_of,
    fit_correction,
    seem_said,
    warn_of_said,
)
from streamkws.tools.recalibration.plan import Fitted, Job


def command_stages(job: Job) -> Iterator[tuple[str, Fitted]]:
    keywords = job.settings.keywords
    numbers = {keyword.phrase: number for number, keyword in enumerate(keywords)}
    truth = Truth(job.model, keywords, commands=True)
    stage = FirstStage(job.model, list(map(Pronouncer(job.model.folder).pronounce, keywords)))
    for name in (FIRST_STAGE_FILES.commands, VERIFIER_FILES.commands)[: 1 + job.verifying]:
        settings = replace(
            job.settings, verifier="off" if name == FIRST_STAGE_FILES.commands else "on", candidates=True
        )
        heard = listen(job.utterances, settings.build(), truth, job.journal(settings), skip_bad=job.skip_bad)
        wrong = [outcome.finding for outcome in match(heard).outcomes if not outcome.target]
        rates = 1 / np.array([finding.confidence for finding in wrong]) - 1
        alarms = Alarms(
            np.array([numbers[each.keyword] for each in wrong], np.int64), rates, np.ones(len(wrong))
        )
        said = seem_said(alarms, len(keywords), len(wrong) / UNKNOWN_PER_HOUR) & (not job.is_labelled)
        warn_of_said(list(numbers), said)
        hours = int((~said[alarms.keyword]).sum()) / UNKNOWN_PER_HOUR
        own = read_arrays(job.model.folder / name, CommandConfidence)
        counts = counts_of(alarms, stage, own.calibration)
        correction = fit_correction(counts.of(~said), None, hours, hours)
        confidence = own._replace(calibration=correction.applied(own.calibration))
        audio_hours, used = sum(each.seconds for each in heard) / 3600, round(counts.seen[~said, -1].sum())
        yield name, Fitted(confidence, correction, audio_hours, hours, used)
