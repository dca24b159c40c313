import re
import shutil
import string
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamkws
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.text.lexicon import FILE_NAME, Lexicon
from streamkws.text.phones import MAX_PRONUNCIATIONS, SYMBOLS
from streamkws.text.pronounce import Pronouncer

ENGLISH = Path(streamkws.__file__).parent / "models" / "en"
LEXICON = Lexicon(ENGLISH)
PRONOUNCER = Pronouncer(ENGLISH)
seeded = settings(derandomize=True, deadline=None, max_examples=200)


def pronounce(phrase, **overrides):
    return PRONOUNCER.pronounce(Keyword(phrase, **overrides))


def sounds(phrase):
    return [pronunciation.words for pronunciation in pronounce(phrase)]


def spoken(words):
    return tuple(LEXICON.lookup(word)[0] for word in words.split())


def test_every_combination_of_dictionary_pronunciations_is_offered():
    assert set(sounds("either tomato")) == set(product(LEXICON.lookup("either"), LEXICON.lookup("tomato")))
    assert str(pronounce("either tomato")[0]) == "IY1 DH ER0 | T AH0 M EY1 T OW2"
    assert {pronunciation.source for pronunciation in pronounce("either tomato")} == {"dictionary"}


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("Open The Door, please!", "open the door please"),
        ("TURN IT OFF", "turn it off"),
        ("\ufeff “don\N{RIGHT SINGLE QUOTATION MARK}t\N{NO-BREAK SPACE}stop…”\r\n", "don't stop"),
        ("'stop'", "stop"),
        ("log in.", "log in"),
        ("lights_on (kitchen)", "lights on kitchen"),
        ("wait—now", "wait now"),
        ("red-green", "red green"),
        ("Café", "cafe"),
        ("nai\N{COMBINING DIAERESIS}ve", "naive"),
        ("Encyclopædia™", "encyclopaedia"),
        ("\N{FULLWIDTH LATIN CAPITAL LETTER G}o", "go"),
        ("channel 4", "channel four"),
        ("OpenWindow", "open window"),
        ("YouTube", "youtube"),
        ("salt & pepper", "salt and pepper"),
    ],
)
def test_the_way_a_phrase_is_typed_does_not_change_it(typed, plain):
    assert pronounce(typed) == pronounce(plain)


@pytest.mark.parametrize(
    ("typed", "readings"),
    [
        ("0", "zero; oh"),
        ("911", "nine eleven; nine one one; nine hundred and eleven"),
        ("101", "one oh one; one hundred one; a hundred and one"),
        ("007", "zero zero seven; double oh seven"),
        ("1984", "nineteen eighty four; one nine eight four; one thousand nine hundred eighty four"),
        ("2005", "two thousand five; two thousand and five; twenty oh five"),
        ("1500", "fifteen hundred; one thousand five hundred"),
        ("1,000,000", "one million; a million"),
        ("90210", "nine zero two one zero; nine oh two one oh"),
        ("1-800-555-0199", "one eight zero zero five five five zero one nine nine"),
        ("2nd", "second"),
        ("21ST", "twenty first"),
        ("3.5", "three point five"),
        ("0.25", "zero point two five; point two five"),
        ("3.11.7", "three point eleven point seven; three eleven seven"),
        ("$5", "five dollars"),
        ("$1", "one dollar; a dollar"),
        ("$0.99", "ninety nine cents"),
        ("£2.50", "two fifty; two pounds and fifty pence"),
        ("20 €", "twenty euros"),
        ("$3m", "three million dollars"),
        ("50%", "fifty percent"),
        ("-5°C", "minus five degrees celsius; negative five degrees"),
        ("10 km", "ten kilometers"),
        ("7:05 pm", "seven oh five p. m."),
        ("7:00", "seven o'clock; seven"),
        ("24/7", "twenty four seven"),
        ("3/4", "three quarters; three fourths"),
        ("1½", "one and one half; one and a half"),
        ("9-5", "nine five; nine to five"),
        ("the 80s", "the eighties"),
        ("#1", "number one"),
        ("4x4", "four by four"),
        ("Henry VIII", "henry eight; henry the eighth"),
        ("mp3", "m. p. three"),
        ("A4", "a. four"),
        ("R2D2", "r. two d. two"),
        ("U.S.", "u. s."),
        ("U-S-A", "u. s. a."),
        ("BBC", "bbc"),
        ("NASA", "nasa"),
        ("call IT", "call it; call i. t."),
        ("gpu", "g. p. u."),
        ("ChatGPT", "chat g. p. t."),
        ("Q&A", "q. and a."),
        ("C++", "c. plus plus"),
        ("C#", "c. sharp"),
        ("example.com", "example dot com"),
        ("co-operate", "co operate; cooperate"),
    ],
)
def test_text_is_read_as_people_say_it_with_the_usual_reading_first(typed, readings):
    expected = [spoken(reading) for reading in readings.split(";")]
    assert sounds(typed)[0] == expected[0]
    assert set(expected) <= set(sounds(typed))


@pytest.mark.parametrize(
    ("typed", "readings"),
    [
        ("Hey, café!", []),
        ("don't co-operate", []),
        ("channel 4", ["channel four"]),
        ("0/go", ["zero go", "oh go", "zero slash go"]),
    ],
)
def test_only_text_that_is_read_out_is_given_in_words(typed, readings):
    assert PRONOUNCER.language.readings_of(typed) == readings


@pytest.mark.parametrize(
    ("typed", "phones"),
    [
        ("banjo's", "B AE1 N JH OW2 Z"),
        ("thermostat's", "TH ER1 M AH0 S T AE2 T S"),
        ("sandwich's", "S AE1 N D W IH0 CH IH0 Z"),
        ("wifis", "W AY1 F AY2 Z"),
        ("SSDs", "EH1 S | EH1 S | D IY1 Z"),
    ],
)
def test_possessives_and_plurals_follow_their_known_word(typed, phones):
    first = pronounce(typed)[0]
    assert (str(first), first.source) == (phones, "dictionary")


@pytest.mark.parametrize(
    ("typed", "split"),
    [("lightswitch", "light switch"), ("opengaragedoor", "open garage door"), ("json", "j. son")],
)
def test_an_unknown_compound_is_both_guessed_and_split(typed, split):
    assert len(sounds(typed)[0]) == 1
    assert spoken(split) in sounds(typed)


def test_a_guess_is_marked_and_shown_in_one_line(caplog):
    only = pronounce("hey flumping", origin="keywords.yaml:7")[0]
    assert (str(only), only.source) == ("HH EY1 | F L AH1 M P IH0 NG", "guessed")
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert record.message.startswith(
        'keywords.yaml:7: "hey flumping": guessed "flumping" as F L AH1 M P IH0 NG'
    )


def test_known_words_log_nothing_and_need_no_letter_to_sound_model(tmp_path, caplog):
    shutil.copy(ENGLISH / FILE_NAME, tmp_path)
    assert Pronouncer(tmp_path).pronounce(Keyword("BBC channel 4")) == pronounce("bbc channel four")
    assert not caplog.records


def test_words_without_digits_import_neither_number_rules_nor_numba():
    script = (
        "import sys, pathlib, streamkws.keyword as k, streamkws.text.pronounce as p;"
        "p.Pronouncer(pathlib.Path(sys.argv[1])).pronounce(k.Keyword('hey flumping'));"
        "print(sorted({'unicode_rbnf', 'numba', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, ENGLISH], text=True).strip() == "[]"


def test_sounds_like_and_phones_replace_the_phrase():
    found = pronounce("你好", sounds_like=("knee how", "route 6"), phones=("n iy1 | HH AW2",))
    assert [(str(pronunciation), pronunciation.source) for pronunciation in found] == [
        ("N IY1 | HH AW2", "phones"),
        ("N IY1 | HH AW1", "sounds_like"),
        ("R UW1 T | S IH1 K S", "sounds_like"),
        ("R AW1 T | S IH1 K S", "sounds_like"),
    ]


def test_phones_without_stress_are_given_one():
    (only,) = pronounce("x", phones=("k y uw b|k ah n t r ow l",))
    assert str(only) == "K Y UW1 B | K AH0 N T R OW1 L"


@pytest.mark.parametrize(
    ("phrase", "overrides", "cause"),
    [
        ("call 妈妈", {}, "'妈'.*--language zh.*sounds_like"),
        ("привет", {}, "cyrillic.*reading; write.*sounds_like"),
        ("party 🎉", {}, "party popper.*sounds_like"),
        ("one ≠ two", {}, "not equal to"),
        ("§ 5", {}, "section sign"),
        ("?!", {}, "nothing to say"),
        ("", {}, "is empty"),
        ("go " * 70, {}, "longer than 200"),
        ("go", {"sounds_like": ("go", "…")}, "nothing to say"),
        ("go", {"phones": ("G OH1 G1 OW3",)}, "unknown phone 'OH1', 'G1', 'OW3'"),
        ("go", {"phones": ("G OW |",)}, "empty"),
    ],
)
def test_a_keyword_that_cannot_be_said_is_refused_with_its_place_and_cause(phrase, overrides, cause):
    with pytest.raises(InputError, match=f'^list.txt:3: "{re.escape(phrase)}": .*{cause}'):
        pronounce(phrase, origin="list.txt:3", **overrides)


def test_a_long_phrase_is_bounded_but_keeps_every_variant_of_every_word():
    words = ["either", "the", "tomato", "or", "the", "data", "route", "to", "a", "caramel"]
    found = sounds(" ".join(words))
    assert len(set(found)) == len(found) == MAX_PRONUNCIATIONS
    for position, word in enumerate(words):
        assert {said[position] for said in found} == set(LEXICON.lookup(word))


def assert_well_formed(found):
    assert 0 < len(found) <= MAX_PRONUNCIATIONS
    for pronunciation in found:
        assert pronunciation.words
        assert all(word and set(word) <= set(SYMBOLS) for word in pronunciation.words)


FRAGMENTS = [*"0015 9.,:'-/$%#&°aAxXsSkI", "st", "pm", "km", "000", "go", "NO", "II", "no.", "½"]


@pytest.mark.slow
@seeded
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join))
def test_any_mixture_with_a_letter_or_digit_is_pronounced(tail):
    for phrase in (f"7{tail}", f"{tail}q"):
        assert_well_formed(pronounce(phrase))


@seeded
@given(st.text(max_size=12) | st.text(string.printable, max_size=20))
def test_any_text_is_pronounced_or_refused_in_one_line(phrase):
    try:
        found = pronounce(phrase)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert_well_formed(found)


@seeded
@given(st.lists(st.text(string.ascii_letters, min_size=1, max_size=8), min_size=1, max_size=4))
def test_no_word_is_dropped_and_printed_phones_can_be_typed_back(words):
    found = pronounce(" ".join(words))
    assert all(len(pronunciation.words) >= len(words) for pronunciation in found)
    assert pronounce("x", phones=(str(found[0]),))[0].words == found[0].words
