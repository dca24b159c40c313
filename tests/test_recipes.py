"""The recipes, on small mock corpora in the official layouts. No network is trained here."""

import gzip
import json
import runpy
import shutil
import subprocess
import sys
from collections import Counter
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import soundfile
from rigs.speech import say

from recipes.layouts import read_table
from recipes.manifest import read_lists
from recipes.test_sets.__main__ import LISTS, build
from recipes.test_sets.selection import DIGIT_SPEAKERS, Sources
from streamkws import InputError, Spotter

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
SPECS = json.loads((LISTS / "sets.json").read_text())
TEXT = "good morning " * 60
DELTA = "cv-corpus-13.0-delta-2023-03-09/en"


def write(path, content):
    """Writes text, or samples at 16 kHz in the format that the suffix names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    else:
        soundfile.write(path, content, 16000)


def hiss():
    return np.random.default_rng(0).normal(0, 0.02, 8000)


def librispeech(folder, key, text, samples):
    speaker, chapter, _ = key.split("-")
    write(folder / speaker / chapter / f"{key}.flac", samples)
    with (folder / speaker / chapter / f"{speaker}-{chapter}.trans.txt").open("a") as transcripts:
        transcripts.write(f"{key} {text.upper()}\n")


def common_voice(folder, table, clips):
    """Each clip is an id, a speaker, a sentence and samples."""
    rows = [f"{speaker}\t{key}.mp3\t{sentence}\n" for key, speaker, sentence, _ in clips]
    write(folder / f"{table}.tsv", "".join(["client_id\tpath\tsentence\n", *rows]))
    for key, *_, samples in clips:
        write(folder / f"clips/{key}.mp3", samples)


def listed(language, corpus, role):
    return [key for key, each in read_lists(ROOT / "recipes" / language)[corpus].items() if each == role]


def speakers(language, role):
    return [
        row["speaker"] for row in read_table(ROOT / f"recipes/{language}/speakers.tsv") if row["role"] == role
    ]


def recipe(name, *arguments):
    command = [sys.executable, "-m", f"recipes.{name}", *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", check=False)
    assert "Traceback" not in result.stderr, result.stderr
    return result


@pytest.fixture
def english(tmp_path):
    """It has a listed recording or two in each layout, and one that is not listed."""
    root, books = tmp_path / "corpora", "LibriSpeech/dev-clean"
    for key in (listed("en", books, "speech")[0], listed("en", books, "held-out")[0], "1-2-3"):
        librispeech(root / books, key, TEXT, hiss())
    held_out = next(each for each in speakers("en", "held-out") if each.startswith("commonvoice-"))
    first, second, *_ = listed("en", DELTA, "untranscribed")
    common_voice(
        root / DELTA, "other", [(first, "a" * 128, '"Good', hiss()), (second, held_out[-12:], "", hiss())]
    )
    write(root / "cv_corpus_v1/cv-valid-dev/sample-000000.mp3", hiss())
    write(root / "cv_corpus_v1/cv-valid-dev.csv", "filename,text\ncv-valid-dev/sample-000000.mp3,good\n")
    for part, key in (("train", "000010011"), ("test", "000000000")):
        write(root / f"speechocean762/WAVE/SPEAKER0001/{key}.WAV", hiss())
        for name, value in {
            "wav.scp": f"WAVE/SPEAKER0001/{key}.WAV",
            "text": "GOOD",
            "utt2spk": "0001",
        }.items():
            write(root / "speechocean762" / part / name, f"{key}\t{value}\n")
    write(root / "cmu_us_bdl_arctic/wav/arctic_a0001.wav", hiss())
    write(root / "cmu_us_bdl_arctic/etc/txt.done.data", '( arctic_a0001 "Good, good." )\n')
    for part, name in (("train", "an4_clstk/fash/an251-fash-b"), ("test", "an4test_clstk/none/unlisted")):
        write(root / f"an4/wav/{name}.wav", hiss())
        write(root / f"an4/etc/an4_{part}.fileids", f"{name}\n")
        write(root / f"an4/etc/an4_{part}.transcription", f"<s> MORNING </s> ({Path(name).name})\n")
    write(root / "ESC-50/audio/1-100032-A-0.wav", hiss())
    write(root / f"IR-Library/{listed('en', 'IR-Library', 'room')[0]}.wav", hiss())
    (root / "AIR_1_4").mkdir()
    response = {"h_air": hiss(), "air_info": {"fs": 48000}}
    scipy.io.savemat(root / f"AIR_1_4/{listed('en', 'AIR_1_4', 'room')[0]}.mat", response)
    words = (
        gzip.decompress((files("streamkws") / "models/en/lexicon.tsv.gz").read_bytes()).decode().split("\n")
    )
    write(
        root / "cmudict/cmudict.dict", "\n".join(["good G UH1 D", "morning M AO1 R N IH0 NG", *words[1::500]])
    )
    write(root / "cmudict/LICENSE", "the licence")
    return root


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_recipe_holds_out_the_shipped_models_speakers_and_gives_no_speaker_two_roles(language):
    shipped = (files("streamkws") / f"models/{language}/held-out-speakers.txt").read_text().split()
    assert {each.removeprefix("commonvoice-") for each in speakers(language, "held-out")} == {
        each.removeprefix("commonvoice-") for each in shipped
    }
    everyone = [each for role in ("speech", "held-out", "test") for each in speakers(language, role)]
    assert len(everyone) == len(set(everyone))


def test_no_test_material_is_listed_for_training():
    english, mandarin = (read_lists(ROOT / "recipes" / language) for language in ("en", "zh"))
    assert not [corpus for corpus in english if corpus.startswith("LibriSpeech/test")]
    assert mandarin["cv-corpus-3/zh-CN"].keys().isdisjoint((LISTS / "mandarin.clips.txt").read_text().split())


def test_missing_corpora_and_recordings_are_named_and_nothing_is_written(english, tmp_path):
    (english / "cmu_us_bdl_arctic/etc/txt.done.data").unlink()
    result = recipe("en", english, tmp_path / "model")
    assert result.returncode == 1
    for problem in (
        "LibriSpeech/dev-other is missing",
        "ESC-50 lacks 399 of the 400 listed recordings: 1-110389-A, ",
        "txt.done.data",
        "--skip-missing",
    ):
        assert problem in result.stderr
    assert not list(tmp_path.glob("model*"))


def test_the_english_recipe_reads_every_layout_and_resumes(english, tmp_path):
    model = tmp_path / "model"
    arguments = (english, model, "--skip-missing", "--kind=gaussian", "--only=prepare")
    result = recipe("en", *arguments)
    assert result.returncode == 0, result.stderr
    assert "leaving out 1 recordings, whose speakers are held out" in result.stderr
    rows = read_table(tmp_path / "model.work/manifest.tsv")
    assert Counter((row["role"], row["speaker"].split("-")[0], row["text"][:12]) for row in rows) == {
        ("speech", "librispeech", "GOOD MORNING"): 1,
        ("held-out", "librispeech", "GOOD MORNING"): 1,
        ("speech", "commonvoice", ""): 1,
        ("speech", "", "good"): 1,
        ("speech", "speechocean", "GOOD"): 1,
        ("speech", "arctic", "Good, good."): 1,
        ("speech", "an4", "MORNING"): 1,
        ("noise", "", ""): 1,
        ("room", "", ""): 2,
    }
    assert {"lexicon.tsv.gz", "lexicon.LICENSE", "letter_to_sound.npz"} <= {
        each.name for each in model.iterdir()
    }

    shutil.rmtree(english / "cmudict")  # what is done is not done again
    assert recipe("en", *arguments).returncode == 0


def test_the_mandarin_recipe_leaves_out_test_speakers_and_builds_its_lexicon(tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    root, corpus, model = tmp_path / "corpora", "cv-corpus-3/zh-CN", tmp_path / "model"
    keys = [listed("zh", corpus, "held-out")[0], *listed("zh", corpus, "speech")[:2]]
    voices = [speakers("zh", role)[0] for role in ("held-out", "speech", "test")]
    clips = [(key, voice[-12:], "你好 " * 120, hiss()) for key, voice in zip(keys, voices, strict=True)]
    common_voice(root / corpus, "validated", clips)
    arguments = (root, model, "--skip-missing", "--only=prepare")
    assert "run pip install --target" in recipe("zh", *arguments).stderr

    packages = root / "mandarin-packages"
    for name in ("STCharacters", "TWVariants", "STPhrases"):
        write(packages / f"opencc/dictionary/{name}.txt", "")
    write(packages / "opencc/dictionary/TSCharacters.txt", "妳 你\n")
    write(packages / "pypinyin/pinyin_dict.json", json.dumps({ord("你"): "nǐ", ord("好"): "hǎo"}))
    write(packages / "pypinyin/phrases_dict.json", "{}")
    write(packages / "jieba/dict.txt", "你好 900 l\n")
    result = recipe("zh", *arguments)
    assert result.returncode == 0, result.stderr
    assert {row["speaker"] for row in read_table(tmp_path / "model.work/manifest.tsv")} == {*voices[:2]}
    assert {"lexicon.tsv.gz", "lexicon.LICENSE", "lexicon.simplified.txt"} <= {
        each.name for each in model.iterdir()
    }


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Every source of the test sets, with lists whose keywords are the tests' own."""
    root, lists = tmp_path_factory.mktemp("sources"), tmp_path_factory.mktemp("lists")
    phrase, other = say("purple monkey"), say("seven baskets")
    end_s = 0.1 + len(phrase) / 16000
    for part, speaker in (("clean", 10), ("clean", 11), ("clean", 9), ("other", 20)):
        said = ("purple monkey", phrase) if speaker == 10 else ("seven baskets", other)
        librispeech(root / f"LibriSpeech/test-{part}", f"{speaker}-1-0000", *said)
    for name in (
        "wake-word-benchmark/audio/purple monkey/0.flac",
        "Precise-Community-Data/purplemonkey/en/0.wav",
        "speech-to-intent-benchmark/data/speech/clean/a.wav",
        "pyannote-audio/tests/data/a.wav",
    ):
        write(root / name, phrase)
    labels = {"a.wav": {"slots": {"drink": "a purple monkey", "size": "small"}}, "b.wav": {}}
    write(root / "speech-to-intent-benchmark/data/label/label.json", json.dumps(labels))
    words = [f"{word}/{number}_nohash_0.wav" for word in ("monkey", "garden") for number in range(2)]
    for name in words:
        write(root / "speech_commands" / name, say(name.split("/")[0]))
    write(root / "speech_commands/testing_list.txt", "\n".join(words))
    for name, digit, word in zip(
        (*DIGIT_SPEAKERS, "theo"), "7977", ("seven", "nine", "seven", "seven"), strict=True
    ):
        write(root / f"free-spoken-digit-dataset/recordings/{digit}_{name}_0.wav", say(word))
    common_voice(
        root / "cv-corpus-3/zh-CN", "validated", [(key, "a", "请播放音乐。", hiss()) for key in "ab"]
    )
    for name in ("coffee-shop", "city", "train"):
        write(root / f"blanket/data/resources/sounds/{name}.ogg", hiss())
    write(root / "speech-to-intent-benchmark/data/noise/kitchen.wav", hiss())

    own = {"commands": "monkey", "commands200": "monkey\nriver", "digits": "seven", "mandarin": "音乐"}
    for labels in {spec["labels"] for spec in SPECS.values()}:
        write(lists / f"{labels}.keywords.txt", own.get(labels, "purple monkey"))
    hit = f"speech/clean-10\tpurple monkey\t0.1\t{end_s:.3f}\thit\n"
    for name, text in {
        "read.truth.tsv": hit,
        "libri20.truth.tsv": hit,
        "twins.keywords.txt": "purple monkey\nseven caskets",
        "twins.truth.tsv": f"{hit}speech/clean-9\tseven caskets\t0.1\t{0.1 + len(other) / 16000:.3f}\ttwin\n",
        "talk.truth.tsv": "talk/meetings\tpurple monkey\t1.2\t3\thit\n",
        "talk.clips.tsv": "meetings\tpyannote-audio/tests/data/a.wav\n",
        "mandarin.clips.txt": "b\n",
        "ends.tsv": f"speech/clean-10\t{end_s}\n",
    }.items():
        write(lists / name, text)
    return Sources(root, lists)


@pytest.fixture(scope="module")
def sets(sources, tmp_path_factory):
    build(sources, SPECS, folder := tmp_path_factory.mktemp("sets"))
    return folder


@pytest.fixture(scope="module")
def kwsbench():
    return runpy.run_path(str(ROOT / "benchmarks/kwsbench.py"))["TestSet"]


@pytest.mark.parametrize("name", [name for name in SPECS if name != "mandarin-phone"])
def test_the_benchmark_scores_a_built_set_and_its_labels_lie_on_the_words(kwsbench, sets, name, tmp_path):
    test, lines = kwsbench(sets, name), []
    spotter = Spotter(test.keywords, verifier="off", candidates=True)
    for path in test.prepare(tmp_path).glob("*.wav"):
        samples, rate = soundfile.read(path, dtype="float32")
        stream = spotter.stream(rate)
        for each in stream.feed(samples) + stream.finish():
            lines.append(
                json.dumps(
                    {
                        "file": path.name,
                        "keyword": each.keyword,
                        "end": each.end,
                        "confidence": each.confidence,
                    }
                )
            )
    assert test.score(lines, 0)["missed"] == 0


def test_a_twin_counts_as_accepted_only_where_its_phrase_is_said(kwsbench, sets):
    for reel, accepted in (("speech_clean-9", 100), ("speech_clean-10", 0)):
        line = json.dumps({"file": reel, "keyword": "seven caskets", "end": 1, "confidence": 1})
        assert kwsbench(sets, "twins").score([line], 0)["twins_accepted"] == accepted


def test_the_sets_have_the_recordings_that_their_rules_choose(sets):
    reels = Counter(line.split()[0] for line in (sets / "items.tsv").read_text().splitlines())
    assert {reel for reel in reels if reel.startswith(("speech", "digits"))} == {
        *("speech/clean-10", "speech/clean-9", "speech/other-20"),
        *(f"digits/{name}" for name in DIGIT_SPEAKERS),
    }
    assert (reels["commands/00"], reels["orders/00"], reels["mandarin/00"]) == (2, 1, 1)
    assert (sets / "mandarin.truth.tsv").read_text(encoding="utf-8") == "mandarin/00\t音乐\t0.1\t0.6\thit\n"


def test_other_recordings_than_those_that_were_labelled_are_refused(sources, tmp_path):
    with pytest.raises(
        InputError, match="speech/clean-1089: its recordings are not those that were labelled"
    ):
        build(sources._replace(lists=LISTS), {"read": SPECS["read"]}, tmp_path)
    assert not (tmp_path / "sets.json").exists()


def test_built_sets_are_not_overwritten(sources, sets):
    with pytest.raises(InputError, match="already holds test sets"):
        build(sources, SPECS, sets)


def test_a_missing_source_is_named_with_the_sets_that_need_it(tmp_path):
    result = recipe("test_sets", tmp_path, tmp_path / "sets", "--only", "read", "libri20", "digits")
    assert result.returncode == 1
    assert f"for read, libri20: {tmp_path}/LibriSpeech/test-clean is missing" in result.stderr
    assert f"for digits: {tmp_path}/free-spoken-digit-dataset/recordings is missing" in result.stderr
    assert not (tmp_path / "sets").exists()
