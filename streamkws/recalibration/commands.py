"""Fits each stage's confidence for command mode, by the utterances that are none of the user's commands."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamkws.commands.confidence import UNKNOWN_PER_HOUR, CommandConfidence
from streamkws.evaluation.listening import listen
from streamkws.evaluation.matching import match
from streamkws.evaluation.truth import Truth
from streamkws.first_stage import FirstStage
from streamkws.model import COMMANDS_FILE, VERIFIER_COMMANDS_FILE, read_arrays
from streamkws.recalibration.correction import fit_correction
from streamkws.recalibration.counting import Alarms, counts_of, seem_said, warn_of_said
from streamkws.recalibration.job import Fitted, Job
from streamkws.text.pronounce import Pronouncer


def command_stages(job: Job) -> Iterator[tuple[str, Fitted]]:
    keywords = job.settings.keywords
    numbers = {keyword.phrase: number for number, keyword in enumerate(keywords)}
    truth = Truth(job.model, keywords, commands=True)
    stage = FirstStage(job.model, list(map(Pronouncer(job.model.folder).pronounce, keywords)))
    for name in (COMMANDS_FILE, VERIFIER_COMMANDS_FILE)[: 1 + job.verifying]:
        settings = replace(job.settings, verifier="off" if name == COMMANDS_FILE else "on", candidates=True)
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
