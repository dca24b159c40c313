"""Named profiles on disk."""

import os
import random
import signal
import stat
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rigs import demo
from rigs.profiles import FORMAT_1, edited, plant, set_aside

from streamkws import InputError, Keyword, Spotter
from streamkws.profiles import InUse, open_profile, read_profile
from streamkws.profiles.archive import Unusable, decode
from streamkws.profiles.files import ProfileFiles
from streamkws.settings.spotting import SpotterSettings


@pytest.fixture(scope="module")
def model():
    return SpotterSettings().load_model()


@pytest.fixture(scope="module")
def good(model):
    """The shipped model will change, and the format's promise is not about that."""
    return edited(FORMAT_1.read_bytes(), lambda card: card.update(model=model.identity))


def plain(memory):
    examples = [
        {name: np.asarray(value).tolist() for name, value in vars(e).items()} for e in memory.examples
    ]
    return replace(memory, examples=examples)


def test_format_1_still_opens(tmp_path, good):
    plant(tmp_path, good)
    with open_profile("ann", state_dir=tmp_path) as stored:
        [example] = stored.profile.memory.examples
        assert (example.phrase, example.is_right, example.embeddings.shape) == ("yes", True, (12, 96))
        assert stored.keywords(["yes", "no"]) == (Keyword("yes", ("yes",), ("Y AE1 P",)), Keyword("no"))


def test_what_a_stream_taught_is_the_same_after_reopening(tmp_path, demo_samples):
    spotter = Spotter(demo.SPANS, verifier="off")
    with open_profile("Ann", state_dir=tmp_path) as stored:
        found = spotter.stream(adapt=stored.profile).feed(np.tile(demo_samples, 3))
        stored.profile.feedback(found[0].example, right=False)
        stored.profile.freeze()
    with open_profile("ann", state_dir=tmp_path) as again:
        assert len(again.profile.memory.examples) >= 6
        assert plain(again.profile.memory) == plain(stored.profile.memory)
        spotter.stream(adapt=again.profile)
        assert again.profile.adapted.n_positives == stored.profile.adapted.n_positives != {}
        assert not again.save()
        modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "profiles").iterdir()}
    assert (modes, stat.S_IMODE((tmp_path / "profiles").stat().st_mode)) == ({0o600}, 0o700)


def _example(**changes):
    return lambda card: card["examples"][0].update(changes)


SPOILT = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:-30],
    "flipped": lambda data: data[:1500] + bytes([data[1500] ^ 4]) + data[1501:],
    "nan": lambda data: edited(data, features=lambda array: array * np.float16("nan")),
    "nan score": lambda data: edited(data, _example(scores={"yes": float("nan")})),
    "short": lambda data: edited(data, features=lambda array: array[1:]),
    "narrow": lambda data: edited(data, _example(features=[96, 12])),
    "flat": lambda data: edited(data, _example(features=[96 * 12])),
    "no such state": lambda data: edited(data, states=lambda array: array + 100_000),
    "beyond its window": lambda data: edited(data, _example(start=11)),
    "pickle": lambda data: edited(data, states=lambda array: array.astype(object)),
    "no such phone": lambda data: edited(data, lambda card: card.update(pronunciations={"yes": ["Q"]})),
    "another model": lambda data: edited(data, lambda card: card.update(model="0123")),
}


@pytest.mark.parametrize("how", SPOILT)
def test_an_unusable_profile_is_set_aside_whole_each_time(tmp_path, good, caplog, how):
    bad = SPOILT[how](good)
    for times in (1, 2):
        plant(tmp_path, bad)
        with pytest.raises(InputError, match=r"is damaged|another model"):
            read_profile("ann", state_dir=tmp_path)
        with open_profile("ann", state_dir=tmp_path) as stored:
            assert (stored.profile.memory.examples, len(stored.set_aside)) == ((), times)
        assert set_aside(tmp_path) == [bad] * times
    assert "it is set aside as ann.set-aside." in caplog.text


def test_no_flipped_bit_changes_what_is_read(good, model):
    expected, rng = plain(decode(good, model).memory), random.Random(1)
    bare = edited(good, lambda card: card.update(pronunciations={}))  # spares reading the lexicon each time
    for at in range(len(bare)):
        spoilt = bytearray(bare)
        spoilt[at] ^= 1 << rng.randrange(8)
        try:
            assert plain(decode(bytes(spoilt), model).memory) == expected
        except Unusable as error:
            assert "is damaged" in str(error)


def test_a_newer_format_is_refused_and_left_alone(tmp_path, good):
    path = plant(tmp_path, newer := edited(good, lambda card: card.clear() or card.update(format=2)))
    for _ in range(2):
        with pytest.raises(InputError, match=r"format 2.*upgrade"):
            open_profile("ann", state_dir=tmp_path)
    assert (path.read_bytes(), set_aside(tmp_path)) == (newer, [])


@given(st.text(st.sampled_from("aZ9_-./\\:*\0\n é\u0130小\uff0f\u2024"), max_size=45))
def test_a_name_stays_in_the_folder_or_is_refused(name):
    try:
        files = ProfileFiles(name, "state")
    except InputError as error:
        assert "letters, digits" in str(error)
    else:
        assert files.path.resolve().parent == files.folder.resolve() and files.path.name.count(".") == 1


def test_a_profile_has_one_writer_and_any_readers(tmp_path, good):
    plant(tmp_path, good)
    with open_profile("ann", state_dir=tmp_path) as stored:
        with pytest.raises(InUse, match="in use"):
            open_profile("ann", state_dir=tmp_path)
        assert len(read_profile("ann", state_dir=tmp_path).memory.examples) == 1
    stored.reset()
    with pytest.raises(InputError, match="closed"):
        stored.save()


def test_a_full_disk_keeps_the_old_profile(tmp_path, good, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    path = plant(tmp_path, good)
    with open_profile("ann", state_dir=tmp_path) as stored, monkeypatch.context() as patch:
        stored.reset()
        patch.setattr(os, "fsync", full)
        with pytest.raises(InputError, match=r"cannot save.*No space"):
            stored.save()
        assert path.read_bytes() == good
    assert read_profile("ann", state_dir=tmp_path).memory.examples == ()


def test_an_enrolment_that_a_kill_left_behind_counts_once(tmp_path, good, model):
    plant(tmp_path, good)
    ProfileFiles("ann", tmp_path).post(decode(good, model))
    with open_profile("ann", state_dir=tmp_path) as stored:
        assert (len(stored.profile.memory.examples), stored.pronunciations) == (1, {"yes": ("Y AE1 P",)})
        assert stored.files.posted() == []


SAVER = """
import sys
from dataclasses import replace
import numpy as np
from streamkws.profiles import open_profile
stored = open_profile("ann", state_dir=sys.argv[1])
example = stored.profile.memory.examples[0]
example = replace(example, embeddings=np.resize(example.embeddings, (2000, 96)))
while True:
    stored.profile.add(replace(example, number=(number := stored.profile.take_number())))
    stored.save()
    print(number, flush=True)
"""


def test_a_kill_while_saving_loses_nothing_that_was_saved(tmp_path, good, start):
    plant(tmp_path, good)
    rng = random.Random(0)
    for _ in range(4):
        saver = start(tmp_path, program=(sys.executable, "-c", SAVER))
        next(iter(saver.out))
        with pytest.raises(InUse):
            open_profile("ann", state_dir=tmp_path)
        time.sleep(rng.uniform(0, 0.05))
        assert saver.stop(signal.SIGKILL) == -signal.SIGKILL
        list(saver.out)
        with open_profile("ann", state_dir=tmp_path) as stored:
            assert stored.profile.memory.examples[-1].number - int(saver.out.seen[-1]) in (0, 1)
        assert [path.name for path in tmp_path.glob("profiles/*") if path.suffix != ".lock"] == ["ann.npz"]
