import pytest

from streamkws import InputError, Keyword, cli
from streamkws.model.folder import shipped_folder
from streamkws.text.pronounce import Pronouncer


@pytest.fixture(scope="module")
def pronounce():
    return Pronouncer(shipped_folder("en")).pronounce


@pytest.mark.parametrize(
    ("phrase", "sign"),
    [
        ("credit card OR debit card", "OR"),
        ("refund AND manager", "AND"),
        ("card number [digits]", "[digits]"),
        ("card number {digits}", "{digits}"),
        ("call <name>", "<name>"),
        ("set it to {0..100}", "{0..100}"),
        ("refund[s|ed]", "|"),
        ("(credit|debit) card", "|"),
        ("refund(s)", "(s)"),
        ("refund*", "*"),
        ("card number \\d+", "\\d"),
    ],
)
def test_operators_and_templates_are_refused_and_not_read_out(pronounce, phrase, sign):
    with pytest.raises(InputError, match="a keyword of its own") as refusal:
        pronounce(Keyword(phrase, origin="k.txt:3"))
    assert str(refusal.value).startswith(f'k.txt:3: "{phrase}": "{sign}" ')


@pytest.mark.parametrize(
    "phrase", ["credit or debit", "CREDIT OR DEBIT", "Portland OR", "401(k)", "dial *69"]
)
def test_the_same_words_and_signs_are_read_where_they_are_said(pronounce, phrase):
    assert pronounce(Keyword(phrase))


def test_a_phrase_with_its_own_pronunciation_is_only_a_name(pronounce):
    (way,) = pronounce(Keyword("[stop|halt]", sounds_like=("stop",)))
    assert str(way) == "S T AA1 P"


@pytest.mark.parametrize(("language", "phrase"), [("en", "card number [digits]"), ("zh", "信用卡 OR 借记卡")])
def test_check_gives_a_template_no_grade(capsys, language, phrase):
    assert cli.run(["check", "--language", language, "--verifier", "off", phrase]) == 1
    assert capsys.readouterr().out == ""
