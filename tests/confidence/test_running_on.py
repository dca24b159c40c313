"""A keyword's last phone may sound as it does inside a word, but only if it was really said."""

from dataclasses import replace

import numpy as np
import pytest

from streamkws.acoustic.states import PAUSE
from streamkws.acoustic.window import Span
from streamkws.model.folder import Model, shipped_folder
from streamkws.training.confidence.keyword_runs import first_stage_of

WINDOW_NOW = ("W", "IH1", "N", "D", "OW0", "N", "AW1")  # as one word, so that OW0 is an inner phone


@pytest.fixture(scope="module")
def model():
    return Model.load(shipped_folder("en"))


def last_phone(model, frames_per_state):
    """The confidence of the keyword's last phone, when each of its states lasts so many frames."""
    states = [PAUSE, *model.states.of_word(WINDOW_NOW), PAUSE]
    lengths = np.full(len(states), 3)
    lengths[9:11] = frames_per_state
    logits = model.typical_logits[np.repeat(states, lengths)]
    features = first_stage_of(model, ["window"]).features(0, logits, Span(3, int(lengths[:11].sum())))
    return features.state_scores[-1]


@pytest.mark.parametrize(("frames_per_state", "gains"), [(3, True), (1, False)])
def test_only_a_last_phone_of_some_length_gains(model, frames_per_state, gains):
    strict, free = (replace(model, scoring=replace(model.scoring, run_on_cost=cost)) for cost in (None, 0.5))
    gain = last_phone(free, frames_per_state) - last_phone(strict, frames_per_state)
    assert gain > 0.5 if gains else gain == 0
