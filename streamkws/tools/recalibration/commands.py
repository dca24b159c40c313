"""Fits each stage's confidence for command mode, by the utterances that are none of the user's commands."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamkws.confidence.weights import UNKNOWN_PER_HOUR, CommandConfidence
from streamkws.model.folder import FIRST_STAGE_FILES, VERIFIER_FILES
from streamkws.model.storage import read_arrays
from streamkws.tools.evaluation.matching import match
from streamkws.tools.evaluation.truth import GroundTruth
from streamkws.tools.recalibration.correction import FalseAlarms, counts_of, fit_correction, seem_said
from streamkws.tools.recalibration.plan import RecalibratedStage, RecalibrationPlan
from streamkws.training.confidence.keyword_runs import first_stage_of


def command_stages(plan: RecalibrationPlan) -> Iterator[tuple[str, RecalibratedStage]]:
    keywords = plan.settings.keywords
    numbers = {keyword.phrase: number for number, keyword in enumerate(keywords)}
    truth = GroundTruth(plan.model, keywords, commands=True)
    stage = first_stage_of(plan.model, keywords)
    for name in (FIRST_STAGE_FILES.commands, VERIFIER_FILES.commands)[: 1 + plan.verifying]:
        settings = replace(
            plan.settings, verifier="off" if name == FIRST_STAGE_FILES.commands else "on", candidates=True
        )
        results = plan.results(settings.build(), truth, settings)
        wrong = [outcome.detection for outcome in match(results).outcomes if not outcome.target]
        rates = 1 / np.array([detection.confidence for detection in wrong]) - 1
        alarms = FalseAlarms(
            np.array([numbers[each.keyword] for each in wrong], np.int64), rates, np.ones(len(wrong))
        )
        said = seem_said(alarms, list(numbers), len(wrong) / UNKNOWN_PER_HOUR, among=not plan.is_labelled)
        hours = int((~said[alarms.keyword]).sum()) / UNKNOWN_PER_HOUR
        own = read_arrays(plan.model.folder / name, CommandConfidence)
        counts = counts_of(alarms, stage, own.calibration)
        correction = fit_correction(counts.of(~said), None, hours, hours)
        confidence = own._replace(calibration=correction.applied(own.calibration))
        audio_hours, used = sum(each.seconds for each in results) / 3600, round(counts.seen[~said, -1].sum())
        yield name, RecalibratedStage(confidence, correction, audio_hours, hours, used)
