"""What `streamkws train` does before its long work. None of it needs a trained network."""

import numpy as np
import pytest
import soundfile

from streamkws import InputError, cli
from streamkws.corpora import BadRows
from streamkws.keyword import Keyword
from streamkws.model.folder import SHIPPED
from streamkws.text.lexicon import PLAIN, Lexicon, write_lexicon
from streamkws.text.pronounce import Pronouncer, language_of
from streamkws.training.data.corpus import Corpus
from streamkws.training.data.roles import read_with_roles
from streamkws.training.lexicon import read_plain_lexicon

pytest.importorskip("torch", reason="needs the train extra")

TEXT = " ".join(["uno dos"] * 10)
LEXICON = "uno u1 n o0\ndos d o1 s\n"


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """Writes m.tsv in the current folder: 40 good rows of 8 speakers, then the given ones."""
    monkeypatch.chdir(tmp_path)
    for name in [*range(40), *"abcde"]:
        soundfile.write(f"{name}.flac", np.random.default_rng(0).normal(0, 0.1, 16_000), 16_000)
    (tmp_path / "lexicon.txt").write_text(LEXICON)

    def write(*more):
        rows = ["audio\trole\tspeaker\ttext", *(f"{n}.flac\t\ts{n % 8}\t{TEXT}" for n in range(40)), *more]
        (tmp_path / "m.tsv").write_text("\r\n".join(rows), encoding="utf-8-sig")
        return tmp_path / "m.tsv"

    return write


def prepare(*options):
    return cli.run(
        ["train", "m.tsv", "--out", "out", "--lexicon", "lexicon.txt", *options, "--only", "prepare"]
    )


def test_every_bad_row_is_reported_by_line_and_nothing_is_written(corpus, tmp_path, capsys):
    (tmp_path / "words.wav").write_text("no audio")
    bad = {
        "gone.wav\tnoise": "no file",
        "words.wav\tspeech": "cannot read",
        "a.flac\ttest": "the role must be",
        "b.flac\theld-out\ts1\tuno": '"s1" is both trained on and held out',
        "c.flac\tspeech\ts1\t¡Uno, tres, 4!": 'the lexicon lacks "tres", "4"',
    }
    corpus(*bad)
    assert prepare() == 1
    lines = capsys.readouterr().err.splitlines()[:-1]
    for number, (line, fault) in enumerate(zip(lines, bad.values(), strict=True), 42):
        assert f"m.tsv:{number}: {fault}" in line
    assert not list(tmp_path.glob("out*"))

    assert prepare("--skip-bad") == 0
    assert len(Corpus(tmp_path / "out.work").clips) == 40


def test_damage_that_only_decoding_finds_is_reported_by_line_and_can_be_mended(corpus, tmp_path, capsys):
    data = (tmp_path / "a.flac").read_bytes()
    (tmp_path / "a.flac").write_bytes(data[:9000] + bytes(9000) + data[18_000:])
    soundfile.write("b.flac", np.zeros(16_000), 16_000)
    corpus("a.flac\t\t\tuno", "b.flac\t\t\tdos")
    assert prepare() == 1
    report = capsys.readouterr().err
    assert "m.tsv:42: " in report
    assert "m.tsv:43: the audio is empty or silent" in report
    corpus()
    assert prepare() == 0


def test_whole_speakers_are_held_out_whatever_the_order_of_the_rows(corpus, tmp_path):
    write_lexicon(tmp_path, read_plain_lexicon(tmp_path / "lexicon.txt"), PLAIN)
    path, language = corpus(), language_of(Lexicon(tmp_path))
    rows = read_with_roles([path], language)
    held = {row.speaker for row in rows if row.role == "held-out"}
    assert len(held) == 1
    assert held.isdisjoint(row.speaker for row in rows if row.role == "speech")
    header, *lines = path.read_text().splitlines()
    path.write_text("\n".join([header, *reversed(lines)]))
    assert set(read_with_roles([path], language)) == set(rows)

    path.write_text("\n".join([header, *lines[:6]]))
    with pytest.raises(InputError, match="transcribed words to"):
        read_with_roles([path], language)


def test_no_model_is_overwritten_and_no_stale_work_is_used(corpus, tmp_path, capsys):
    corpus()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/model.json").write_text("mine")
    assert prepare() == 1
    assert "out is not empty" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["model.json"]

    (tmp_path / "out/model.json").unlink()
    assert prepare() == prepare() == 0
    assert prepare("--start", "en") == 1
    assert "another --start" in capsys.readouterr().err
    corpus("a.flac\tnoise")
    assert prepare() == 1
    assert "another corpus" in capsys.readouterr().err


def test_a_lexicon_reads_the_same_in_each_common_layout(tmp_path):
    layouts = {
        "utf-8": ";;; notes\nÉTÉ  e t e1\nÉTÉ(2)  ɛ t e1 # rare\n\n",
        "utf-16": "e\N{COMBINING ACUTE ACCENT}té\te t e1\r\nété\tɛ t e1",
        "utf-8-sig": "#my own words\nété\t0.99\t0.1\te t e1\t#usual\n#\n\ufeffété 1.0 ɛ t e1\n",
    }
    for encoding, text in layouts.items():
        (path := tmp_path / "lexicon.txt").write_bytes(text.encode(encoding))
        assert read_plain_lexicon(path) == {"été": [("e", "t", "e1"), ("ɛ", "t", "e1")]}

    path.write_text("ma m a55\nalone\nsi s i\nde la\td e l a\n")
    with pytest.raises(BadRows) as caught:
        read_plain_lexicon(path)
    assert [fault.split(":")[1] for fault in caught.value.faults] == ["1", "2", "4"]


def test_a_language_of_ones_own_reads_keywords_from_its_lexicon_alone(tmp_path):
    entries = {
        "été": "e t e",
        "l'été": "l e t e",
        "नमस्ते": "n a m a s t e",
        "你": "n ei5",
        "你好": "n ei5 h ou2",
    }
    write_lexicon(tmp_path, {word: [tuple(phones.split())] for word, phones in entries.items()}, PLAIN)

    def said(*args, **options):
        return [str(way) for way in Pronouncer(tmp_path).pronounce(Keyword(*args, **options))]

    assert said("«L\N{RIGHT SINGLE QUOTATION MARK}ÉTÉ», नमस्ते!") == ["l e t e | n a m a s t e"]
    assert said("你好你") == ["n ei5 h ou2 | n ei5"]
    assert said("x", sounds_like=("été",), phones=("t e | h ou2",)) == ["t e | h ou2", "e t e"]
    with pytest.raises(InputError, match=r'the lexicon lacks "ete", "7"; .*sounds_like'):
        said("ete été 7")
    with pytest.raises(InputError, match="unknown phone 'q'"):
        said("x", phones=("q e",))


def test_rows_that_a_shipped_lexicon_cannot_read_are_named(corpus):
    path = corpus()
    path.write_text("audio\ttext\na.flac\t打開 3 個窗戶。\nb.flac\t打开WiFi\n", encoding="utf-8")
    with pytest.raises(BadRows) as caught:
        read_with_roles([path], language_of(Lexicon(SHIPPED / "zh")))
    assert caught.value.faults == [f'{path}:3: the lexicon lacks "wifi"']
