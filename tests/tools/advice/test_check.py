"""`streamkws check`: pronunciations, grades, sound-alikes and clashes."""

import contextlib
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamkws.cli import run
from streamkws.spotter import Spotter
from streamkws.text.phones import SYMBOLS
from streamkws.tools.advice.review import grade
from streamkws.tools.advice.sound_alikes import PronunciationIndex, _swap_costs

pytestmark = pytest.mark.slow

KEYWORDS = """
keywords:
  - hey computer
  - computer
  - go
  - write
  - right
  - lights on
  - lights off
  - kubectl
  - {phrase: 灯, sounds_like: stop}
  - {phrase: "\\e[31mnginx", phones: EH1 N JH AH0 N | EH1 K S, fa_per_hour: 2}
"""


@pytest.fixture(scope="module")
def keywords_file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("check") / "keywords.yaml").write_text(KEYWORDS, encoding="utf-8")
    return str(path)


@pytest.fixture(scope="module")
def checked(keywords_file):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert run(["check", "--json", "--keywords", keywords_file]) == 0
    return {found["keyword"]: found for found in map(json.loads, output.getvalue().splitlines())}


@pytest.fixture(scope="module")
def pipeline():
    return Spotter(["go", "garden", "turn on the lights"], verifier="off").pipeline


def test_each_pronunciation_names_its_source(checked):
    assert checked["go"]["pronunciations"] == [{"phones": "G OW1", "source": "dictionary"}]
    sources = [checked[phrase]["pronunciations"][0]["source"] for phrase in list(checked)[-3:]]
    assert sources == ["guessed", "sounds_like", "phones"]


def test_a_short_word_is_poor_and_told_why(checked):
    assert (checked["go"]["grade"], checked["hey computer"]["grade"]) == ("poor", "excellent")
    assert "it is short" in checked["go"]["weaknesses"]
    assert [found["fa_per_hour"] for found in checked.values()][-2:] == [0.2, 2]


def test_sound_alikes_are_ordinary_words_in_their_usual_spelling(checked):
    assert checked["write"]["sound_alikes"][0] == "right"
    assert {"step", "top"} <= set(checked["灯"]["sound_alikes"])
    assert "hey compute" in checked["hey computer"]["sound_alikes"]
    assert not any(phrase in found["sound_alikes"] for phrase, found in checked.items())


def test_only_keywords_that_clash_are_said_to(checked):
    clashes = {(phrase, *each.values()) for phrase, found in checked.items() for each in found["clashes"]}
    assert clashes == {
        ("computer", "hey computer", "inside"),
        ("write", "right", "same"),
        ("right", "write", "same"),
        ("lights on", "lights off", "close"),
        ("lights off", "lights on", "close"),
    }


def test_the_report_keeps_a_keyword_as_text_and_warns_of_a_guess_once(keywords_file, capsys):
    assert run(["check", "garden", "--keywords", keywords_file, "--verifier", "off"]) == 0
    report, log = capsys.readouterr()
    assert report.startswith("garden\n  grade ") and "without the verifier" in report
    assert "\\x1b[31mnginx" in report and "\x1b" not in report
    assert log.count("guessed") == 1


def test_a_number_is_shown_in_words_and_a_list_is_summed_up(capsys):
    assert run(["check", "911", "go", "write", "right", "turn on the lights", "--telephone"]) == 0
    report = capsys.readouterr().out
    assert "on the telephone\n  read as      nine eleven\n" in report and report.count("read as") == 1
    assert "mine eleven" in report
    assert report.endswith("\n5 keywords: 1 excellent, 1 good, 3 poor, 2 with clashes\n")


def test_a_keyword_that_cannot_be_said_is_an_error(capsys):
    assert run(["check", "~"]) == 1
    assert "~" in capsys.readouterr().err


@pytest.mark.parametrize("phones", [2, 6, 12])
def test_a_larger_budget_never_worsens_a_grade_and_a_telephone_does(phones):
    def graded(budget, verified=False, narrowband=False):
        return grade(phones, budget, verified=verified, narrowband=narrowband)

    grades = [graded(budget) for budget in np.logspace(-12, 12, 49)]
    assert sorted(grades, key=lambda each: -each.risk) == grades
    assert graded(0.2, narrowband=True).risk > graded(0.2).risk > graded(0.2, verified=True).risk
    assert grades[0].name == "poor" and grades[0].risk > grades[-1].risk


def plain_distance(one, other, swaps):
    if not one or not other:
        return len(one) + len(other)
    return min(
        swaps[one[0], other[0]] + plain_distance(one[1:], other[1:], swaps),
        1 + plain_distance(one[1:], other, swaps),
        1 + plain_distance(one, other[1:], swaps),
    )


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(SYMBOLS[:3]), min_size=1, max_size=5), min_size=2, max_size=8))
def test_near_words_are_those_within_a_plain_edit_distance(pipeline, words):
    model = pipeline.first_stage.model
    states, swaps = [model.states.of_word(word) for word in words], _swap_costs(model)
    phones = [[model.states.phones.index(phone) for phone in word] for word in words]
    distances = dict(enumerate(plain_distance(phones[0], each, swaps) for each in phones))
    expected = {at: far for at, far in distances.items() if far <= max(1.5, len(words[0]) / 3)}
    assert PronunciationIndex(model, states).near(states[0]) == pytest.approx(expected)
