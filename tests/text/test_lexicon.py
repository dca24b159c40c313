import gzip
import random
from pathlib import Path

import pytest

import streamkws
from streamkws.errors import InputError
from streamkws.text.lexicon import FILE_NAME, Lexicon
from streamkws.training.lexicon import build

ENGLISH = Path(streamkws.__file__).parent / "models" / "en"


@pytest.fixture(scope="module")
def lexicon():
    return Lexicon(ENGLISH)


def test_every_pronunciation_comes_in_dictionary_order(lexicon):
    assert lexicon.lookup("either") == (("IY1", "DH", "ER0"), ("AY1", "DH", "ER0"))


@pytest.mark.parametrize("word", ["", "!", "zzzzzz", "compute\t", "comput", "a\nb", "naïve", "\udcff"])
def test_an_unknown_word_has_no_pronunciation(lexicon, word):
    assert lexicon.lookup(word) == ()


def test_lookup_finds_what_the_file_lists(lexicon):
    entries = list(lexicon)
    assert len(entries) > 125_000
    for word, pronunciations in [entries[0], entries[-1], *random.Random(0).sample(entries, 2000)]:
        assert lexicon.lookup(word) == pronunciations


def test_the_recipe_gathers_variants_and_keeps_the_licence(tmp_path):
    (tmp_path / "cmudict.dict").write_text("to T UW1\nto(2) T AH0 # weak\nto(3) T UW1\na.m. EY2 EH1 M\n")
    (tmp_path / "LICENSE").write_text("terms")
    build(tmp_path, tmp_path / "model")
    assert dict(Lexicon(tmp_path / "model")) == {
        "a.m.": (("EY2", "EH1", "M"),),
        "to": (("T", "UW1"), ("T", "AH0")),
    }
    assert (tmp_path / "model" / "lexicon.LICENSE").read_text() == "terms"


@pytest.mark.parametrize("content", [b"", b"junk", gzip.compress(b"to T UW1\n"), gzip.compress(b"to")[:-4]])
def test_a_damaged_lexicon_is_named(tmp_path, content):
    (tmp_path / FILE_NAME).write_bytes(content)
    with pytest.raises(InputError, match=FILE_NAME):
        Lexicon(tmp_path)
