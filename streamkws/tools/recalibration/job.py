"""What one run of `streamkws calibrate` is given, and what it gives for each stage."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from streamkws.confidence.weights import CommandConfidence, Confidence
from streamkws.corpora import Utterance
from streamkws.model.folder import Model
from streamkws.settings.spotting import SpotterSettings
from streamkws.tools.evaluation.journal import Journal, digest, fingerprint
from streamkws.tools.recalibration.correction import Correction


@dataclass(frozen=True)
class Job:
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
        """For a checkpoint, which must never outlive what it comes from."""
        return digest(fingerprint(self.model.folder), self.most_hours, *causes)

    def journal(self, *causes: object) -> Journal:
        return Journal(self.checkpoints / self.name(*causes))


class Fitted(NamedTuple):
    confidence: Confidence | CommandConfidence
    correction: Correction
    hours: float
    speech_hours: float
    false_alarms: int  # that the fit rests on
    weights: str = "kept"
