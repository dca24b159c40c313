"""Counts each keyword's false alarms within each level."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Doubles, Flags, Longs
from streamkws.confidence.calibration import Calibration
from streamkws.pipeline.first_stage import FirstStage
from streamkws.tools.recalibration.correction import LEVELS, Counts, expected_rates

log = logging.getLogger(__name__)

SURE = 0.02  # false alarms that may be expected in all the audio, or in an hour if there is less


class Alarms(NamedTuple):
    keyword: Longs
    rate: Doubles  # that the model expects at its score
    weight: Doubles


def counts_of(alarms: Alarms, stage: FirstStage, calibration: Calibration) -> Counts:
    keywords = len(stage.targets)
    seen = [np.bincount(alarms.keyword, alarms.weight * (alarms.rate <= at), keywords) for at in LEVELS]
    expected = [expected_rates(calibration, stage.traits(number, False)) for number in range(keywords)]
    return Counts(np.transpose(seen), np.array(expected))


def seem_said(alarms: Alarms, keywords: int, hours: float) -> Flags:
    """Without a transcript, a keyword with so sure a detection is taken to be spoken in the audio."""
    return np.isin(np.arange(keywords), alarms.keyword[alarms.rate < SURE / max(hours, 1)])


def warn_of_said(phrases: Sequence[str], said: Flags) -> None:
    for phrase in np.array(phrases, object)[said]:
        log.warning(
            '"%s" seems to be said in this audio, so it is left out; a transcript would settle it', phrase
        )
