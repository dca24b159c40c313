import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamkws
from streamkws.errors import InputError
from streamkws.text import letter_to_sound
from streamkws.text.letter_to_sound import FILE_NAME, LetterToSound
from streamkws.text.lexicon import Lexicon
from streamkws.text.phones import SYMBOLS, unstressed
from streamkws.training import letter_to_sound as recipe

ENGLISH = Path(streamkws.__file__).parent / "models" / "en"


@pytest.fixture(scope="module")
def model():
    return LetterToSound.load(ENGLISH)


@pytest.fixture(scope="module")
def entries():
    words = [entry for entry in Lexicon(ENGLISH) if entry[0].isalpha()]
    return random.Random(0).sample(words, 6300)


@pytest.fixture(scope="module")
def aligned(entries):
    return recipe.align(entries[300:])


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("blicket", "B L IH1 K IH0 T"),
        ("snape", "S N EY1 P"),
        ("flumping", "F L AH1 M P IH0 NG"),
        ("glorpation", "G L AO0 R P EY1 SH AH0 N"),
    ],
)
def test_an_invented_word_is_read_as_english(model, word, phones):
    assert unstressed(tuple(phones.split())) in map(unstressed, model.guess(word))


def test_a_second_guess_is_offered_only_when_it_is_close(model):
    assert model.guess("flumping") == (("F", "L", "AH1", "M", "P", "IH0", "NG"),)
    assert {guess[-1] for guess in model.guess("sonos")} == {"S", "Z"}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text(recipe.LETTERS, min_size=1, max_size=30))
def test_any_letters_give_distinct_guesses_in_arpabet(model, word):
    guesses = model.guess(word)
    assert len(set(map(unstressed, guesses))) == len(guesses) <= 2
    assert all(guess and set(guess) <= set(SYMBOLS) for guess in guesses)


@pytest.mark.slow
def test_the_shipped_model_knows_its_dictionary(model, entries):
    assert recipe.evaluate(model, entries[:300])["phone error rate, first guess, without stress"] < 2


def test_alignment_gives_each_letter_its_sound(entries):
    six = recipe.align([("six", (("S", "IH1", "K", "S"),)), *entries[:2000]])[0]
    assert six == [("s", ("S",)), ("i", ("IH1",)), ("x", ("K", "S"))]


def test_the_recipe_generalises_from_a_small_dictionary(aligned, entries, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "MAX_NGRAMS", 30_000)
    recipe.train(aligned).save(tmp_path)
    small = LetterToSound.load(tmp_path)
    assert 29_000 < len(small.keys) <= 30_001
    assert recipe.evaluate(small, entries[:300])["phone error rate, first guess, without stress"] < 15


def test_probabilities_sum_to_one_after_any_history(model):
    everything = np.arange(len(model.graphones))
    histories = np.array([[0] + [-1] * (model.order - 1)], np.int32)
    for _ in range(12):
        probabilities, extended = model._extend(histories, everything)
        assert probabilities.sum() == pytest.approx(1, abs=0.1)  # costs are rounded to a byte
        histories = extended[:, probabilities.argmax()]


def test_edit_distance_counts_insertions_deletions_and_substitutions():
    assert recipe.edit_distance(tuple("kitten"), tuple("sitting")) == 3
    assert recipe.edit_distance((), ("K", "S")) == 2


@pytest.mark.parametrize("content", [b"", b"junk", b"PK\x03\x04junk"])
def test_a_damaged_model_is_named(tmp_path, content):
    (tmp_path / FILE_NAME).write_bytes(content)
    with pytest.raises(InputError, match=FILE_NAME):
        LetterToSound.load(tmp_path)


def test_a_model_of_another_format_is_refused(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(letter_to_sound, "FORMAT", 2)
        replace(model, keys=model.keys[:1]).save(tmp_path)
    with pytest.raises(InputError, match="format 2, not 1"):
        LetterToSound.load(tmp_path)
