from types import SimpleNamespace

import numpy as np

from streamkws.model.folder import shipped_folder
from streamkws.text.lexicon import Lexicon
from streamkws.training.data.held_out import HeldOutSpeech


def test_keywords_are_drawn_from_speech_that_hardly_repeats():
    words = ["open", "window", "please", "open", "window"]
    clip = SimpleNamespace(span=slice(0, 5), frames=5, text=" ".join(words))
    speech = HeldOutSpeech(SimpleNamespace(of=lambda _: [clip]), np.arange(5), Lexicon(shipped_folder("en")))
    assert {"open", "window", "open window"} <= set(speech.keywords(50, ["open"], np.random.default_rng(0)))


def test_an_occurrence_counts_only_in_its_own_spelling_and_spacing():
    words = ["morning", "now", "here", "mourning", "mornings", "nowhere"]
    clip = SimpleNamespace(span=slice(0, 300), frames=300, text=" ".join(words))
    corpus, word_of_frame = SimpleNamespace(of=lambda _: [clip]), np.arange(6).repeat(50)
    speech = HeldOutSpeech(corpus, word_of_frame, Lexicon(shipped_folder("en")))
    assert [each[:4] for each in speech.occurrences(["morning", "now here"])] == [
        ("morning", 0, 1, True),
        ("morning", 3, 4, False),
        ("morning", 4, 5, False),
        ("now here", 1, 3, True),
        ("now here", 5, 6, False),
    ]
