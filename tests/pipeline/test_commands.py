import json
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs.daemon import audiosocket, matching
from rigs.speech import hear, say

from streamkws import InputError, Spotter, feed_together
from streamkws.cli import run
from streamkws.confidence.rivals import TERMS, TwinWeights
from streamkws.confidence.weights import FIT_SIGNS, CommandConfidence
from streamkws.model.folder import shipped_folder
from streamkws.model.storage import read_arrays, write_arrays
from streamkws.training.confidence.discriminative import discriminant
from streamkws.training.confidence.twins import Contests, fit_twin_weights

SECOND = 16000
COMMANDS = ["lights on", "lights off", "open the window", "next song", "cancel"]


def in_turn(*texts):
    return np.concatenate([np.pad(say(text), SECOND // 2) for text in texts])


def verdicts(found):
    return [each.keyword if each.accepted else None for each in found]


@pytest.fixture(scope="module")
def spotter():
    return Spotter(COMMANDS, commands=True, candidates=True, verifier="off")


@pytest.mark.parametrize("rate", [8000, 16000])
def test_each_utterance_is_a_command_or_is_rejected(verifier, rate):
    spotter = Spotter(COMMANDS, commands=True, candidates=True, verifier=verifier)
    samples = soxr.resample(
        in_turn("lights off", "banana", "lights on", "open the door", "cancel"), SECOND, rate
    )
    assert verdicts(hear(spotter, samples, sample_rate=rate)) == [
        "lights off",
        None,
        "lights on",
        None,
        "cancel",
    ]


@pytest.mark.parametrize("commands", [["cancel"], ["cancel", "next song"]])
def test_a_short_list_rejects_other_words_too(commands):
    spotter = Spotter(commands, commands=True, verifier="off")
    assert verdicts(hear(spotter, in_turn("castle", "pencil", "cancel", "next time"))) == ["cancel"]


def test_a_command_inside_a_sentence_is_rejected(spotter):
    sentence = say("we had better tell them that they should not leave the building with the lights on")
    (found,) = hear(spotter, sentence)
    assert not found.accepted
    assert found.start < 0.5 < len(sentence) / SECOND - 0.5 < found.end


@pytest.fixture(scope="module", params=["off", "on"])
def verifier(request):
    if request.param == "on":
        request.getfixturevalue("whisper")
    return request.param


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["unlock the front door", "please switch off all of the lights in the kitchen and the hall"]
)
def test_a_long_unrelated_sentence_is_no_long_command(command, verifier, demo_samples):
    spotter = Spotter([command], commands=True, candidates=True, verifier=verifier)
    samples = np.concatenate([demo_samples, in_turn("she had never seen such a crowd before", command)])
    found = hear(spotter, samples)
    assert verdicts(found) == [None, None, command]
    assert max(each.confidence for each in found[:2]) < 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "others"),
    [
        ("cancel", ["do not cancel", "cancel it later", "castle"]),
        ("open the garden gate", ["do not open the garden gate", "open the garden gate tomorrow"]),
        ("turn on the radio", ["turn off the radio", "turn on the heating", "turn the radio"]),
        ("disarm the system", ["arm the system"]),
        ("set a timer for 5 minutes", ["set a timer for five hours", "set a timer for twelve minutes"]),
        ("hey computer", ["hey commuter"]),
    ],
)
def test_a_command_with_a_word_added_changed_or_missing_is_rejected(command, others, verifier):
    spotter = Spotter([command], commands=True, candidates=True, verifier=verifier)
    assert verdicts(hear(spotter, in_turn(*others, command))) == [*[None] * len(others), command]


def test_speech_before_a_command_counts_however_long_ago_it_began():
    spotter = Spotter(["stop"], commands=True, candidates=True, verifier="off")
    drawn_out = np.concatenate([say("whatever happens")[:-3000], *[say("stop")[2000:-2000]] * 6])
    (found,) = hear(spotter, drawn_out)
    assert found.confidence < 1e-6


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("stage", ["", "verifier-"])
def test_no_shipped_weight_rewards_a_worse_fit(language, stage):
    confidence = read_arrays(shipped_folder(language) / f"{stage}commands.npz", CommandConfidence)
    twins = read_arrays(shipped_folder(language) / f"{stage}twins.npz", TwinWeights)
    assert min(*confidence.fisher, *confidence.weights.alpha) >= 0
    assert min(confidence.weights.word[: len(FIT_SIGNS)] * FIT_SIGNS) >= 0
    assert min(twins.terms * list(TERMS.values())) >= 0


def test_a_model_folder_with_a_negative_weight_and_no_twins_is_safe(tmp_path, demo_samples):
    shutil.copytree(shipped_folder("en"), tmp_path / "en", ignore=shutil.ignore_patterns("*twins.npz"))
    confidence = read_arrays(path := tmp_path / "en" / "commands.npz", CommandConfidence)
    write_arrays(path, confidence._replace(fisher=confidence.fisher - [0.05, 0, 0]))
    spotter = Spotter(["unlock the front door"], commands=True, verifier="off", model=tmp_path / "en")
    said = in_turn("do not unlock the front door", "unlock the back door", "unlock the front door")
    (found,) = hear(spotter, np.concatenate([demo_samples, said]))
    assert found.end > (len(demo_samples) + len(said)) / SECOND - 1


def test_the_n_best_come_best_first(spotter):
    (found,) = hear(spotter, say("lights on"))
    assert [each.keyword for each in found.n_best[:2]] == ["lights on", "lights off"]
    odds = [each.log_odds for each in found.n_best]
    assert odds == sorted(odds, reverse=True)
    assert odds[0] > 0 > odds[-1]


def test_silence_and_steady_noise_give_no_event(spotter):
    noise = np.random.default_rng(0).normal(0, 0.02, 10 * SECOND)
    assert hear(spotter, np.pad(noise, 2 * SECOND)) == []


@pytest.mark.slow
@settings(max_examples=10)
@given(st.integers(100, 40_000))
def test_block_size_and_other_streams_change_nothing(spotter, block):
    samples = in_turn("next song", "hello there", "cancel")
    stream, other, found = spotter.stream(), Spotter(["song"], verifier="off").stream(), []
    for at in range(0, len(samples), block):
        found += feed_together(dict.fromkeys([other, stream], samples[at : at + block]))[stream]
    found += stream.finish()
    assert len(found) == 3
    assert [replace(each, decided=0) for each in found] == [
        replace(each, decided=0) for each in hear(spotter, samples)
    ]


def test_speech_without_a_pause_takes_no_more_memory(spotter):
    speech, stream = say("one thing after another")[SECOND // 4 : -SECOND // 4], spotter.stream()
    stream.feed(speech)
    tracemalloc.start()
    assert [found for _ in range(60) for found in stream.feed(speech)] == []
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000
    assert verdicts(stream.finish()) == [None]


def test_a_change_of_commands_keeps_the_utterance_under_way(spotter):
    samples, stream = say("close the curtains"), spotter.stream()
    found = stream.feed(samples[: len(samples) // 2])
    found += Spotter(["close the curtains"], commands=True, verifier="off").adopt(stream)
    found += stream.feed(samples[len(samples) // 2 :]) + stream.finish()
    assert verdicts(found) == ["close the curtains"]


def test_a_stream_can_change_its_mode(spotter):
    stream = spotter.stream()
    found = stream.feed(say("cancel")) + Spotter(["window"], verifier="off").adopt(stream)
    found += stream.feed(say("look out of the window now")) + stream.finish()
    assert verdicts(found) == ["cancel", "window"]


@pytest.mark.slow
def test_too_many_commands_are_refused():
    with pytest.raises(InputError, match="the limit is 30000"):
        Spotter([f"telephone number {n}" for n in range(1000, 2000)], commands=True, verifier="off")


def test_spot_prints_rejections_only_among_the_candidates(tmp_path, capsys):
    soundfile.write(tmp_path / "a.wav", in_turn("cancel", "banana"), SECOND)
    command = ["spot", "--commands", "--json", "--verifier", "off", "-k", "cancel", str(tmp_path / "a.wav")]
    printed = []
    for more in ([], ["--candidates"]):
        assert run([*command, *more]) == 0
        printed.append([json.loads(line) for line in capsys.readouterr().out.splitlines()])
    assert [each["accepted"] for each in printed[1]] == [True, False]
    assert [each | {"accepted": True} for each in printed[0]] == printed[1][:1]


def test_the_daemon_publishes_rejections_of_a_source_in_command_mode(whisper, serve):
    daemon = serve(audiosocket("menu", commands=True), audiosocket("talk"), keywords=COMMANDS, verifier="on")
    for source in (0, 1):
        call = daemon.call(source).say(in_turn("next song", "please put the lights on for me")).hang_up()
        daemon.until("stream_end", stream=call.id)
    assert [each["keyword"] for each in daemon.heard(source="menu")] == ["next song"]
    assert [each["keyword"] for each in daemon.heard(source="talk")] == ["next song", "lights on"]
    (rejection,) = matching(daemon.seen, "rejection")
    assert rejection["source"] == "menu"
    assert sorted(each["keyword"] for each in rejection["n_best"]) == sorted(COMMANDS)


def test_fisher_s_discriminant_cancels_noise_that_two_measures_share():
    rng = np.random.default_rng(0)
    right, shared = np.arange(4000) < 1000, rng.normal(0, 10, 4000)
    measures = np.column_stack([right * 6 + shared + rng.normal(size=4000), -shared])
    assert discriminant(measures, right) == pytest.approx([1, 1], abs=0.05)


def test_fisher_s_discriminant_gives_no_measure_a_negative_weight():
    rng = np.random.default_rng(0)
    right, shared = np.arange(4000) < 1000, rng.normal(0, 10, 4000)
    measures = np.column_stack([right * 6 + shared + rng.normal(size=4000), shared])
    assert discriminant(measures, right) == pytest.approx([0.1, 0], abs=0.01)


def test_the_twins_weights_find_the_one_bad_word_among_many():
    rng = np.random.default_rng(0)
    sizes, is_twin = rng.integers(1, 12, 2000), np.arange(2000) % 2 == 1
    places = np.zeros((sizes.sum(), len(TERMS)))
    places[:, 0], places[:, 1] = 1, rng.normal(10, 3, sizes.sum())
    places[(sizes.cumsum() - 1)[is_twin], 1] -= 20
    contests = Contests(places, sizes, is_twin)
    rejected = contests.log_odds(fit_twin_weights(contests).terms) > 0
    assert rejected[is_twin].mean() > 0.98
    assert rejected[~is_twin].mean() < 0.02
