"""A tiny Gaussian model, trained from scratch where torch cannot be imported, and then put to every use."""

import json
import logging
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from rigs.daemon import audiosocket
from rigs.speech import hear, say

from streamkws import InputError, Spotter
from streamkws.model.folder import Model, shipped_folder
from streamkws.spotter import feed_together
from streamkws.text.lexicon import Lexicon
from streamkws.training.confidence.steps import keyword_runs
from streamkws.training.gaussians import steps, trainer
from streamkws.training.gaussians.steps import with_best_margin
from streamkws.training.sizes import GAUSSIAN, RecipeSizes
from streamkws.training.work import WorkFolder

pytestmark = pytest.mark.slow

WORDS = "yellow window garden morning basket purple monkey river number seven paper music".split()  # noqa: SIM905
SIZES = {"noises": 8, "runs": 2, "utterances": 40, "workers": 1}
BEFORE, AFTER = "river paper", "seven garden"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, rng, rows = tmp_path_factory.mktemp("gaussian"), np.random.default_rng(0), ["audio,speaker,text"]
    for number in range(60):
        text = " ".join(rng.choice(WORDS, 6))
        soundfile.write(folder / f"{number}.wav", say(text), 16000)
        rows.append(f"{number}.wav,reader {number // 12},{text}")
    (folder / "corpus.csv").write_text("\n".join(rows))
    english = Lexicon(shipped_folder("en"))
    (folder / "lexicon.txt").write_text("".join(f"{w} {' '.join(english.lookup(w)[0])}\n" for w in WORDS))
    (folder / "torch.py").write_text("raise ImportError('this test has no torch')")
    command = [sys.executable, "-m", "streamkws", "train", folder / "corpus.csv", "--kind", "gaussian"]
    command += ["--lexicon", folder / "lexicon.txt", "--out", folder / "model"]
    command += [f"--{name}={value}" for name, value in SIZES.items()]
    path = os.pathsep.join([str(folder), *sys.path])
    subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": path})
    return folder / "model"


@pytest.fixture(scope="module")
def spotter(model):
    return Spotter(["purple monkey", "basket"], model=model, fa_per_hour=10)


@pytest.fixture(scope="module")
def sentence():
    return np.concatenate([say(BEFORE), say("purple monkey"), say(AFTER)])


def test_it_has_the_papers_shape(model):
    loaded = Model.load(model)
    assert loaded.acoustics.means.shape[1:] == (16, 39)
    assert (loaded.states.per_phone, loaded.frames(1.0)) == (3, 100)


def test_it_spots_a_phrase_at_its_true_time_whatever_the_blocks(spotter, sentence):
    (found,) = hear(spotter, sentence)
    start, stop = len(say(BEFORE)) / 16000, (len(sentence) - len(say(AFTER))) / 16000
    assert found.keyword == "purple monkey"
    assert " ".join(phone.phone for phone in found.phones) == "P ER P AH L M AH NG K IY"
    assert start < found.start < start + 0.35
    assert stop - 0.35 < found.end < stop
    for block in (77, 1600):
        assert [(d.start, d.end, d.confidence) for d in hear(spotter, sentence, block)] == [
            (found.start, found.end, found.confidence)
        ]


def test_streams_in_one_batch_hear_what_each_would_alone(spotter, sentence):
    audio = {spotter.stream(): np.pad(sentence, (lead, 0)) for lead in (0, 30_000)}
    for stream, found in feed_together(audio).items():
        assert [d.phones for d in found] == [d.phones for d in hear(spotter, audio[stream])] != []


def test_it_runs_in_the_daemon(model, sentence, serve):
    daemon = serve(audiosocket(), model=str(model), keywords=["purple monkey", "basket"], fa_per_hour=10)
    daemon.call().say(sentence).hang_up()
    daemon.until("stream_end")
    assert [event["keyword"] for event in daemon.heard()] == ["purple monkey"]


def test_in_command_mode_it_prefers_a_command_to_another_word(model):
    spotter = Spotter(["monkey", "garden"], model=model, commands=True, candidates=True)
    command, other = hear(spotter, np.concatenate([say("garden"), np.zeros(16000), say("basket")]))
    assert command.keyword == "garden"
    assert command.confidence > other.confidence


def test_the_pause_margin_follows_the_models_scores(model):
    work, loaded = WorkFolder(model.with_name("model.work"), model, RecipeSizes(**SIZES)), Model.load(model)

    def margin(scale):
        scaled = replace(loaded, acoustics=loaded.acoustics._replace(scale=loaded.acoustics.scale * scale))
        chosen = with_best_margin(scaled, work.held_out(), work.augmenter, SIZES["utterances"])
        return chosen.scoring.pause_margin

    assert margin(0.25) < margin(1) == loaded.scoring.pause_margin


def test_it_runs_without_a_verifier_and_refuses_to_promise_one(model, caplog):
    with caplog.at_level(logging.WARNING):
        assert not Spotter(["monkey"], model=model, verifier="auto").verifying
    assert "verifier" not in caplog.text
    with pytest.raises(InputError, match="a Gaussian model has no verifier"):
        Spotter(["monkey"], model=model, verifier="on")


def test_a_model_of_an_unknown_kind_is_refused_by_name(model, tmp_path):
    card = json.loads((model / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(card | {"kind": "forest"}))
    with pytest.raises(InputError, match='the kind "forest" is not known'):
        Model.load(tmp_path)


def test_asking_for_more_keywords_does_not_meet_the_earlier_runs(model, tmp_path):
    folder = shutil.copytree(model.with_name("model.work"), tmp_path / "work")
    few, more = (
        keyword_runs(
            WorkFolder(folder, model, RecipeSizes(**SIZES | {"runs": 1, "keywords": count})), verified=False
        )[0]
        for count in (20, GAUSSIAN.keywords)
    )
    assert len(few.traits) <= 22 < len(more.traits)


def test_an_interrupted_training_on_two_threads_ends_as_an_unbroken_one(model, tmp_path, monkeypatch):
    kept = shutil.ignore_patterns("gaussians-*", "cepstra-*")
    folder = shutil.copytree(model.with_name("model.work"), tmp_path / "work", ignore=kept)
    work = WorkFolder(
        folder, shutil.copytree(model, tmp_path / "model"), RecipeSizes(**SIZES | {"workers": 2})
    )
    (work.target / "gaussian.npz").unlink()

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer.Trainer, "tie", interrupt)
        steps.train(work)
    monkeypatch.setattr(trainer.Trainer, "spread", interrupt)  # the flat start is not done again
    steps.train(work)
    assert np.array_equal(Model.load(work.target).acoustics.means, Model.load(model).acoustics.means)
