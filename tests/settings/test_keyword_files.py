import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.settings.keywords import read_keywords


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_keywords(path.relative_to(tmp_path))

    return read


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_list_means_the_same_however_it_was_saved(read, mark, newline):
    lines = ["hey computer  ", "", "  # a comment", "\tcafé  # another", "c# compiler", "gate #4"]
    keywords = read("k.txt", mark + newline.join(lines))
    assert [(each.phrase, each.origin) for each in keywords] == [
        ("hey computer", "k.txt:1"),
        ("café", "k.txt:4"),
        ("c# compiler", "k.txt:5"),
        ("gate #4", "k.txt:6"),
    ]


@pytest.mark.parametrize(
    "form",
    [
        *("{n}. {}", "{n}.{}", " {n}) {}", "({n})\t{}", "{n}: {}", "{n} - {}", "{n}、{}", '{n}. "{}"'),
        *("a) {}", "- {}", "* {}", "•{}", "- [ ] {}", "{},,", ";{}"),
    ],
)
def test_a_lists_numbers_bullets_and_empty_cells_are_not_part_of_its_keywords(read, form):
    lines = [form.format(phrase, n=n) for n, phrase in enumerate(["hey computer", "good night"], 1)]
    assert read("k.txt", "\n".join(lines)) == (Keyword("hey computer"), Keyword("good night"))


@pytest.mark.parametrize(
    "line",
    [
        *("go,0.5", "go, 1", "go;0,5", "go\twake", "go,wake", '"go",1', "7,go"),
        *("go: 0.5", "go = 2", "go   3", "go /1e-20/", "go :2.0 #0.6", "gate 4,0.5", "你好\uff0c0.5"),
    ],
)
def test_a_second_column_is_refused_with_its_line(read, line):
    with pytest.raises(InputError, match=r"k\.txt:2: a second column"):
        read("k.txt", f"stop\n{line}")


@pytest.mark.parametrize("content", ["1 stop\n2 go", "a. stop\nb. go", "stop 0.5\ngo 1"])
def test_columns_that_only_a_space_parts_are_refused(read, content):
    with pytest.raises(InputError, match=r"k\.txt:1: .* put the phrase in quotes"):
        read("k.txt", content)


def test_numbers_and_commas_that_are_said_stay(read):
    phrases = [
        "1.5 volts",
        "1,000 dollars",
        "-5 degrees",
        "hey, computer",
        "May 5, 2024",
        "7:30 pm",
        "2 beers",
    ]
    assert [each.phrase for each in read("k.txt", "\n".join([*phrases, '"1. a,b"']))] == [*phrases, "1. a,b"]


def test_a_spreadsheets_heading_is_no_keyword(read):
    assert read("k.csv", 'sep=;\nKeyword\n"hey, computer"\ntext') == (
        Keyword("hey, computer"),
        Keyword("text"),
    )


def test_words_that_yaml_would_convert_stay_as_typed(read):
    phrases = ["no", "on", "Off", "911", "007", "1.50", "null", "12:30", "2024-01-01"]
    keywords = read("k.yaml", "".join(f"- {phrase}\n" for phrase in phrases))
    assert [each.phrase for each in keywords] == phrases


@pytest.mark.parametrize("heading", ["# a list", "keywords:"])
def test_an_entry_can_set_its_pronunciations_and_budget(read, heading):
    keywords = read(
        "k.yml",
        f"""{heading}
        - {{phrase: kubectl, sounds_like: cube control, fa_per_hour: 1e-1}}
        - phrase: nginx
          sounds_like: [engine x, engine ex]
          phones: EH N JH IH N EH K S
        """,
    )
    assert keywords == (
        Keyword("kubectl", sounds_like=("cube control",), fa_per_hour=0.1),
        Keyword("nginx", sounds_like=("engine x", "engine ex"), phones=("EH N JH IH N EH K S",)),
    )
    assert [each.origin for each in keywords] == ["k.yml:2", "k.yml:3"]


def test_a_repeated_keyword_counts_once_and_is_mentioned(read, caplog):
    assert read("k.txt", "stop\ngo\nstop\n") == (Keyword("stop"), Keyword("go"))
    assert caplog.messages == ['k.txt:3: "stop" is already given at k.txt:1; it counts once']


def test_a_repeat_may_be_typed_a_little_differently(read, caplog):
    lines = ["what's up", "What\u2019s  Up", "café", "cafe\u0301", "us", "US"]
    assert [each.phrase for each in read("k.txt", "\n".join(lines))] == ["what's up", "café", "us", "US"]
    assert len(caplog.messages) == 2


@pytest.mark.parametrize(("name", "form"), [("k.txt", "{}"), ("k.yml", "- {}"), ("k.yml", "- phrase:\xa0{}")])
@pytest.mark.parametrize(
    "typed", ['"it\'s on"', "\u201cit's on\u201d", "\u2018it's on\u2019", "it's\xa0on", "\ufeffit's on"]
)
def test_quotes_and_invisible_characters_from_an_editor_change_nothing(read, name, form, typed):
    content = f"{form.format('stop')}\n{form.format(typed)}"
    assert read(name, content) == (Keyword("stop"), Keyword("it's on"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["k.txt", "k.yaml"])
def test_a_list_reads_the_same_in_each_encoding(read, name, encoding):
    text = "- stop\r\n- café\N{NO-BREAK SPACE}noir\r- 電話\n"
    assert read(name, text.encode(encoding)) == tuple(map(Keyword, ["stop", "café noir", "電話"]))


def test_a_json_list_is_a_list(read):
    phrases = ["stop", "café", "\U00020bb7"]  # JSON escapes the last as two halves
    assert read("k.json", json.dumps(phrases)) == tuple(map(Keyword, phrases))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("k.txt", "# nothing\n", "k.txt: it holds no keywords"),
        ("k.txt", "stop\ncafé".encode("cp1252"), "k.txt:2: this is not UTF-8"),
        ("k.txt", "stop".encode("utf-16")[:-1], "k.txt:1: this is not UTF-8"),
        ("k.txt", "電話 stop".encode("utf-16-le"), "k.txt:1: this is not UTF-8"),
        ("k.txt", b"stop\0", "k.txt:1: this is not UTF-8"),
        ("k.txt", "Kitchen:\n- lights on", "k.txt:1: this looks like a heading"),
        ("k.csv", '"lights\non"', "k.csv:1: a quotation mark is not closed"),
        ("k.txt", "keywords:\n  - stop", "k.txt:1: this looks like YAML"),
        ("k.yaml", "[\u201cstop, go\u201d]", "k.yaml:1: \u201cstop lacks its closing quote"),
        ("k.yaml", "", "k.yaml: the file is empty"),
        ("k.yaml", "stop\ngo\n", "k.yaml:1: the file must be a list"),
        ("k.yaml", "- stop\n-\n", "k.yaml:2: an entry of the file is empty"),
        ("k.yaml", "- [stop, go]", "k.yaml:1: an entry of the file must be text, not a list"),
        ("k.yaml", "- sounds_like: go", 'k.yaml:1: an entry of the file needs "phrase"'),
        (
            "k.yaml",
            "- phrase: a\n  sound_like: b",
            'k.yaml:2: unknown key "sound_like"; did you mean "sounds_',
        ),
        ("k.yaml", "- {phrase: a, fa_per_hour: 0}", 'k.yaml:1: "fa_per_hour" must be a number above 0'),
        ("k.yaml", "- a\n- {phrase: a, fa_per_hour: 1}", 'k.yaml:2: "a" is already given at k.yaml:1, with'),
        ("k.yaml", "- stop\n - go\n- left", "k.yaml:1: an entry of the file runs on to line 2"),
        ("k.yaml", "- stop\n  go", "k.yaml:1: an entry of the file runs on to line 2"),
        ("k.yaml", "- !stop now", 'k.yaml:1: an entry of the file begins with "!stop"'),
        ("k.yaml", "- {phrase: cue, phones: [K, Y, UW]}", 'k.yaml:1: a list of "phones" holds alternatives'),
        ("k.json", '[{"phrase": "a", "sounds_like": null}]', 'k.json:1: "sounds_like" is null'),
        ("k.json", '["\\ud83d"]', "k.json:1: an entry of the file holds half"),
        ("k.yaml", '- a\n- "b', "k.yaml:2: not valid YAML"),
        ("k.yaml", "- a\n- b\x07", "k.yaml:2: remove the control character U+0007"),
        pytest.param("k.yaml", "- " * 2000, "k.yaml: not valid YAML", id="deep nesting"),
    ],
)
def test_a_bad_list_is_refused_with_its_line(read, name, content, message):
    with pytest.raises(InputError) as refusal:
        read(name, content)
    assert str(refusal.value).startswith(message)


@given(
    st.lists(
        st.text("ab 1#:-'é\"{,", min_size=1).map(str.strip).filter(bool),
        min_size=1,
        unique_by=lambda phrase: tuple(phrase.split()),
    )
)
def test_any_quoted_phrase_is_kept_exactly(tmp_path_factory, phrases):
    path = tmp_path_factory.getbasetemp() / "quoted.yaml"
    path.write_text(json.dumps(phrases))
    assert [each.phrase for each in read_keywords(path)] == phrases
