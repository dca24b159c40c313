from types import SimpleNamespace

import numpy as np
import pytest

from streamkws.errors import InputError
from streamkws.model.folder import shipped_folder
from streamkws.text.lexicon import Lexicon
from streamkws.training.confidence.keyword_runs import KeywordRunResult
from streamkws.training.confidence.steps import fit_confidence
from streamkws.training.confidence.trials import Trials
from streamkws.training.data.held_out import HeldOutSpeech


def test_keywords_are_drawn_from_speech_that_hardly_repeats():
    words = ["open", "window", "please", "open", "window"]
    clip = SimpleNamespace(span=slice(0, 5), frames=5, text=" ".join(words))
    speech = HeldOutSpeech(SimpleNamespace(of=lambda _: [clip]), np.arange(5), Lexicon(shipped_folder("en")))
    assert {"open", "window", "open window"} <= set(speech.keywords(50, ["open"], np.random.default_rng(0)))


def test_runs_that_found_nothing_are_refused_with_advice():
    nothing = KeywordRunResult(Trials.of([]), np.empty(0), np.zeros((3, 9)), np.array(5), np.array(0.1))
    with pytest.raises(InputError, match="more held-out speech"):
        fit_confidence([nothing, nothing], "auc")
