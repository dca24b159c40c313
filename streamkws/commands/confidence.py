"""From a recognised command to the false alarms expected at its score."""

from typing import NamedTuple

import numpy as np

from streamkws.arrays import Doubles
from streamkws.commands.recogniser import Recognition
from streamkws.confidence.calibration import Calibration
from streamkws.confidence.weights import Weights

UNKNOWN_PER_HOUR = 200  # utterances that are no command; a budget's hour is taken to hold so many


class CommandConfidence(NamedTuple):
    weights: Weights
    fisher: Doubles  # for the sub-word ratio, the online-garbage ratio and the weighted confidence
    calibration: Calibration

    def fa_per_hour(self, recognition: Recognition, traits: Doubles) -> float:
        weighted = self.weights.score(recognition.evidence, traits)
        measures = np.array([recognition.sub_word, recognition.online_garbage, weighted])
        # Equation 11. A model folder may have a negative weight, by which a worse fit would score higher.
        return self.calibration.curve(traits).fa_per_hour(np.maximum(self.fisher, 0) @ measures)
