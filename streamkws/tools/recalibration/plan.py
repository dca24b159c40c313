"""Holds the inputs of `streamkws calibrate`, and writes the new model folder.

That folder holds the checkpoints until it is whole, and cannot be loaded before that.
"""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from streamkws.confidence.weights import CommandConfidence, Confidence
from streamkws.corpora import Utterance
from streamkws.errors import InputError
from streamkws.model.folder import Model
from streamkws.model.storage import write_arrays
from streamkws.settings.spotting import SpotterSettings
from streamkws.spotter import Spotter
from streamkws.tools.evaluation.matching import UtteranceResult
from streamkws.tools.evaluation.spotting import Journal, digest, fingerprint, spot_utterances
from streamkws.tools.evaluation.truth import GroundTruth
from streamkws.tools.recalibration.correction import Correction

CHECKPOINTS = ".calibrating"
RECORD_FILE = "calibrated.json"
_CARD = "model.json"


@dataclass(frozen=True)
class RecalibrationPlan:
    """The model, the audio and the options of one run of `streamkws calibrate`."""

    model: Model
    settings: SpotterSettings
    verifying: bool
    utterances: list[Utterance]
    checkpoints: Path
    weights: str
    probes: list[str]
    most_hours: float
    skip_bad: bool

    @property
    def is_transcribed(self) -> bool:
        return all(each.text for each in self.utterances)

    @property
    def is_labelled(self) -> bool:
        """Whether it is known where the user's own keywords are said."""
        return all(each.text or each.labels is not None for each in self.utterances)

    def name(self, *causes: object) -> str:
        """Names a checkpoint after all that it comes from, so that no stale one is ever read."""
        return digest(fingerprint(self.model.folder), self.most_hours, *causes)

    def results(self, spotter: Spotter | None, truth: GroundTruth, cause: object) -> list[UtteranceResult]:
        """Takes the utterances through `spot_utterances`, with a checkpoint that is named after `cause`."""
        journal = Journal(self.checkpoints / self.name(cause))
        return spot_utterances(self.utterances, spotter, truth, journal, skip_bad=self.skip_bad)


class RecalibratedStage(NamedTuple):
    """One stage's new confidence, with the figures that are reported about it."""

    confidence: Confidence | CommandConfidence
    correction: Correction
    hours: float
    speech_hours: float
    false_alarms: int  # that the fit rests on
    weights: str = "kept"


def check_target(source: Path, target: Path) -> None:
    if target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target}: the new model must lie outside {source}, which stays as it is")
    unfinished = (target / CHECKPOINTS).is_dir() and not (target / _CARD).exists()
    if target.exists() and not unfinished and any(target.iterdir()):
        raise InputError(f"{target} is not empty; name a new folder")


def write_model(source: Path, target: Path, changed: Mapping[str, object], record: object) -> None:
    """Writes the `changed` files and the record of the change, and copies every other file."""
    for path in sorted(source.rglob("*")):
        if path.is_file() and path != source / _CARD:
            (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    for name, arrays in changed.items():
        write_arrays(target / name, arrays)
    (target / RECORD_FILE).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    shutil.copyfile(source / _CARD, target / CHECKPOINTS / _CARD)
    (target / CHECKPOINTS / _CARD).replace(target / _CARD)
    shutil.rmtree(target / CHECKPOINTS)
