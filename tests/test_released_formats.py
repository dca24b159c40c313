"""Model folders and profiles made by commit cf48e52, with data/cf48e52/make.py, open whole and work."""

import hashlib
import io
import json
import shutil
import zipfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from rigs.profiles import plant, set_aside
from rigs.speech import hear, say, say_mandarin

from streamkws import Keyword, Spotter, cli
from streamkws.profiles import open_profile, read_profile

RELEASED = Path(__file__).parent / "data/cf48e52"
UNRELATED = "The farmer carried several crates of apples along the narrow lane before it got dark."
KEYWORDS = ["monkey", "garden"]
COMMANDS = [*KEYWORDS, "seven paper basket"]  # that commit's verifier took the sentence for the long one
# The tiny Gaussian model's calibration can vouch only for a high rate of false alarms.
ENGLISH = [("en", "off", 0.2), ("en", "on", 0.2), ("gaussian", "off", 10)]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The shipped models' small files as they were, beside their large ones, which have not changed."""
    root = shutil.copytree(RELEASED, tmp_path_factory.mktemp("released"), dirs_exist_ok=True)
    for language, hashes in json.loads((RELEASED / "large-files.json").read_text()).items():
        for name, digest in hashes.items():
            shipped = files("streamkws") / "models" / language / name
            assert hashlib.sha256(shipped.read_bytes()).hexdigest() == digest, (
                f"{language}/{name} has changed, so this test must now take it from commit cf48e52"
            )
            (root / language / name).symlink_to(shipped)
    return root


@pytest.fixture(params=ENGLISH, ids=lambda case: "-".join(case[:2]))
def options(request, folders):
    """The arguments of `Spotter` for each English model, with and without its verifier."""
    name, verifier, fa_per_hour = request.param
    if verifier == "on":
        request.getfixturevalue("whisper")
    return {"model": folders / name, "verifier": verifier, "fa_per_hour": fa_per_hour}


@pytest.fixture
def saved(options):
    return (RELEASED / f"{options['model'].name}-profile.npz").read_bytes()


@pytest.fixture
def stored(options, saved, tmp_path):
    plant(tmp_path, saved)
    with open_profile("ann", state_dir=tmp_path, model=options["model"]) as stored:
        assert not set_aside(tmp_path)
        yield stored


def heard(spotter, text, adapt=False):
    stream = spotter.stream(adapt=adapt)
    return stream.feed(np.pad(say(text), 8000)) + stream.finish()


def test_a_model_folder_spots_a_phrase_in_a_sentence(options):
    spotter = Spotter(["purple monkey", "basket"], **options)
    assert [each.keyword for each in heard(spotter, "river paper purple monkey seven")] == ["purple monkey"]


def test_a_model_folder_takes_a_command_and_not_a_long_unrelated_sentence(options):
    spotter = Spotter(COMMANDS, commands=True, **options)
    assert [each.keyword for each in heard(spotter, "garden")] == ["garden"]
    assert heard(spotter, UNRELATED) == []


@pytest.mark.parametrize("commands", [False, True], ids=["keywords", "commands"])
def test_a_mandarin_model_folder_hears_a_phrase_and_not_a_long_unrelated_sentence(folders, commands):
    spotter = Spotter(
        ["播放音乐", "关闭空调"], model=folders / "zh", verifier="off", commands=commands, fa_per_hour=1
    )
    assert [each.keyword for each in hear(spotter, say_mandarin("bo1 fang4 yin1 yue4"))] == ["播放音乐"]
    unrelated = "jin1 tian1 xia4 wu3 wo3 men5 yao4 qu4 gong1 yuan2 san4 bu4 ran2 hou4 hui2 jia1 chi1 fan4"
    assert hear(spotter, say_mandarin(unrelated)) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["en", "gaussian"])
def test_keywords_can_be_checked_against_a_model_folder(folders, name, capsys):
    assert cli.run(["check", "purple monkey", "--json", "--model", str(folders / name)]) == 0
    (way,) = json.loads(capsys.readouterr().out)["pronunciations"]
    assert way["phones"] == "P ER1 P AH0 L | M AH1 NG K IY0"


def test_a_profile_opens_with_every_example_and_all_that_the_user_said(stored, saved):
    with zipfile.ZipFile(io.BytesIO(saved)) as archive:
        card = json.loads(archive.read("profile.json"))
    memory = stored.profile.memory
    assert [(e.number, e.phrase, e.is_right, e.start, e.scores) for e in memory.examples] == [
        (e["number"], e["phrase"], e["right"], e["start"], e["scores"]) for e in card["examples"]
    ]
    assert (memory.next_number, [*memory.updates]) == (card["next_number"], card["updates"])
    for name, field in {"features": "embeddings", "states": "states", "contour": "contour"}.items():
        flat = np.concatenate([getattr(each, field).ravel() for each in memory.examples])
        np.testing.assert_array_equal(flat, np.load(io.BytesIO(saved))[name], strict=True)
    assert {each.is_right for each in memory.examples} == {True, False, None}
    assert {bool(len(each.contour)) for each in memory.examples} == {True, False}, "one for each mode"


def test_an_enrolled_pronunciation_is_still_spotted(stored, options):
    """The keyword "hamper" was enrolled as the word "basket"."""
    keyword = Keyword("hamper", sounds_like=("paper",))
    assert heard(Spotter([keyword], **options), "seven basket river") == []
    (found,) = heard(Spotter(stored.keywords([keyword]), **options), "seven basket river", stored.profile)
    assert found.keyword == "hamper"


def test_what_a_profile_learned_still_makes_its_speakers_keywords_surer(stored, options):
    spotter = Spotter(KEYWORDS, **options)
    blank, taught = (
        np.array([each.fa_per_hour for word in KEYWORDS for each in heard(spotter, word, adapt)])
        for adapt in (True, stored.profile)
    )
    assert len(blank) == len(taught) == len(KEYWORDS)
    assert (taught <= blank).all() and (taught < blank).any()


@pytest.mark.slow
def test_a_profile_goes_on_learning_commands_and_takes_no_long_unrelated_sentence(stored, options, tmp_path):
    spotter = Spotter(COMMANDS, commands=True, **options)
    earlier = {each.number: each.is_right for each in stored.profile.memory.examples}
    (found,) = heard(spotter, "garden", stored.profile)
    assert (found.keyword, found.example) == ("garden", max(earlier) + 1)
    stored.profile.feedback(found.example, right=True)
    stored.save()
    memory = read_profile("ann", state_dir=tmp_path, model=options["model"]).memory
    assert {each.number: each.is_right for each in memory.examples} == earlier | {found.example: True}
    assert heard(spotter, UNRELATED, stored.profile) == []
