"""`streamkws enroll`, with a keyword that is said quite unlike its spelling."""

import json
import signal

import numpy as np
import pytest
import soundfile
import soxr
import yaml
from rigs.daemon import audiosocket
from rigs.processes import eventually
from rigs.speech import hear, say

from streamkws import Keyword, Spotter
from streamkws.acoustic.states import States
from streamkws.cli import run
from streamkws.model.folder import SHIPPED
from streamkws.profiles import open_profile, read_profile
from streamkws.profiles.enrolment.phone_search import PhoneSearch
from streamkws.text.lexicon import Lexicon
from streamkws.text.phones import unstressed
from streamkws.text.pronounce import language_of

pytestmark = pytest.mark.slow

WRITTEN, SAID = "Xiubhrtaigh", "shivawn"
SENTENCE = f"please call doctor {SAID} in the morning"
RATE = 16000


@pytest.fixture
def takes(tmp_path):
    """Files of these texts, each at its own speed."""

    def takes(*texts):
        paths = [tmp_path / f"{number}.wav" for number in range(len(texts))]
        for path, text, speed in zip(paths, texts, (1, 0.94, 1.06), strict=False):
            samples = soxr.resample(say(text), speed, 1) if text else np.zeros(RATE)
            soundfile.write(path, np.pad(samples, RATE // 4), RATE)
        return paths

    return takes


@pytest.fixture
def enroll(tmp_path, capsys):
    def enroll(phrase, *audio, status=0, where=("--state-dir", tmp_path, "--verifier", "off")):
        assert run(["enroll", phrase, *map(str, ("--profile", "ann", *audio, *where))]) == status
        return capsys.readouterr()

    return enroll


def test_a_keyword_that_was_missed_is_found_after_three_recordings(tmp_path, takes, enroll):
    assert hear(Spotter([WRITTEN], verifier="off"), say(SENTENCE)) == []
    phones = yaml.safe_load(enroll(WRITTEN, *takes(SAID, SAID, SAID)).out)["phones"]
    contents = read_profile("ann", state_dir=tmp_path)
    spotter = Spotter(contents.keywords([WRITTEN]), verifier="off")
    assert len(hear(spotter, say(SENTENCE))) == 1
    assert hear(spotter, say("she was on the lawn, shivering")) == []
    assert len(hear(Spotter([Keyword(WRITTEN, phones=(phones,))], verifier="off"), say(SENTENCE))) == 1
    states = spotter.pipeline.first_stage.model.states
    learned = {state for word in phones.split("|") for state in states.of_word(word.split())}
    assert [(e.is_right, set(e.states) - {0}) for e in contents.memory.examples] == [(True, learned)] * 3
    assert enroll(WRITTEN, *takes(SAID, SAID, SAID)).out == ""
    assert len(read_profile("ann", state_dir=tmp_path).memory.examples) == 3


def test_spot_uses_a_profile_and_leaves_it_as_it_is(tmp_path, takes, enroll, capsys):
    def spot(*options):
        status = run(["spot", "-k", WRITTEN, "--verifier", "off", "--json", *map(str, (sentence, *options))])
        return status, len(capsys.readouterr().out.splitlines())

    enroll(WRITTEN, *takes(SAID, SAID, SAID))
    [sentence], where = takes(SENTENCE), ("--state-dir", tmp_path, "--profile")
    before = (tmp_path / "profiles" / "ann.npz").read_bytes()
    assert [spot(), spot(*where, "ann"), spot(*where, "ann", "--adapt")] == [(0, 0), (0, 1), (0, 1)]
    assert spot(*where, "bob") == (1, 0)
    assert (tmp_path / "profiles" / "ann.npz").read_bytes() == before


def test_an_enrolled_pronunciation_leaves_the_keyword_its_own():
    spotter = Spotter([Keyword("computer").also_said(("B AH0 N AE1 N AH0",))], fa_per_hour=1, verifier="off")
    assert len(hear(spotter, say("the computer is next to the banana today"))) == 2


def test_a_keyword_said_as_written_gains_only_examples_also_from_one_file(tmp_path, takes, enroll):
    parts = [np.pad(soundfile.read(path)[0], RATE // 2) for path in takes(*["hey computer"] * 3)]
    soundfile.write(tmp_path / "all.flac", soxr.resample(np.concatenate(parts), RATE, 44100), 44100)
    assert enroll("hey computer", tmp_path / "all.flac").out == ""
    contents = read_profile("ann", state_dir=tmp_path)
    assert (len(contents.memory.examples), contents.pronunciations) == (3, {})


@pytest.mark.parametrize(
    ("texts", "problem"),
    [
        ((SAID, SAID), "2 utterance(s) were heard"),
        ((SAID, "", SAID), "1.wav: no speech"),
        ((SAID, "kitchen lights", SAID), "1.wav does not sound like the others"),
        (("banana", "kitchen lights", "thursday"), "does not sound like the others"),
        ((SAID, SAID, f"{SENTENCE} and {SENTENCE}"), "too long for this keyword"),
    ],
)
def test_poor_recordings_are_refused_and_teach_nothing(tmp_path, takes, enroll, texts, problem):
    assert problem in enroll(WRITTEN, *takes(*texts), status=1).err
    assert read_profile("ann", state_dir=tmp_path).memory.examples == ()


def test_one_recording_does_not_count_as_three(takes, enroll):
    assert "the same recording" in enroll(WRITTEN, *takes(SAID) * 3, status=1).err


def test_a_program_that_holds_the_profile_loses_nothing_and_gets_it_later(
    tmp_path, takes, enroll, monkeypatch
):
    monkeypatch.setattr("streamkws.cli.enroll.HAND_OVER_S", 0)
    with open_profile("ann", state_dir=tmp_path):
        assert "when it is next opened" in enroll(WRITTEN, *takes(SAID, SAID, SAID)).err
    with open_profile("ann", state_dir=tmp_path) as stored:
        assert WRITTEN in stored.pronunciations


def test_a_running_daemon_takes_an_enrolment_and_a_reset_undoes_it(serve, takes, enroll, capsys):
    def detections():
        call = daemon.call().say(say(SENTENCE)).hang_up()
        return daemon.until("stream_end", stream=call.id)["detections"]

    daemon = serve(audiosocket(profile="ann"), keywords=[WRITTEN])
    where, paths = ("--config", daemon.path), takes(SAID, SAID, SAID)
    assert detections() == 0
    assert "has no keyword" in enroll(WRITTEN.lower(), *paths, where=where, status=1).err
    daemon.ask("freeze")
    assert "ctl thaw --profile ann" in enroll(WRITTEN, *paths, where=where, status=1).err
    daemon.ask("thaw")
    phones = yaml.safe_load(enroll(WRITTEN, *paths, where=where).out)["phones"]
    daemon.until("reconfigured")
    assert detections() == 1
    assert run(["ctl", "--config", str(daemon.path), "profiles"]) == 0
    assert f"phones: {phones}" in capsys.readouterr().out
    daemon.ask("reset")
    assert detections() == 0


def test_enrolling_at_the_microphone_reaches_listen_in_the_default_folder(
    sound_server, start, takes, tmp_path
):
    env = {**sound_server.env, "XDG_STATE_HOME": str(tmp_path)}
    options = "--profile", "ann", "--verifier", "off"
    listen = start("listen", "-k", WRITTEN, "--json", *options, env=env)
    enroll = start("enroll", WRITTEN, *options, env=env)
    listen.log.wait_for("listening on")
    for number, path in enumerate(paths := takes(SAID, SAID, SAID), 1):
        enroll.log.wait_for(f'say "{WRITTEN}", and wait ({number} of 3)')
        sound_server.say("desk", clip=path)
    assert enroll.wait() == 0 and enroll.out.wait_for("phones: ")
    eventually(lambda: sound_server.say("desk", clip=paths[0]) or not listen.out._queue.empty())
    assert json.loads(listen.out.wait_for("{"))["keyword"] == WRITTEN
    assert listen.stop(signal.SIGINT) == 0
    assert len(read_profile("ann", state_dir=tmp_path / "streamkws").memory.examples) >= 4


def test_the_search_keeps_to_another_languages_phones_and_outvotes_one_recordings_slip():
    lexicon, rng = Lexicon(SHIPPED / "zh"), np.random.default_rng(0)
    phones = ("", *sorted(set(unstressed(tuple(lexicon.symbols)))))
    n = len(phones)
    tying = 24 * np.arange(n).reshape(n, 1, 1, 1, 1) + 2 * np.arange(12).reshape(2, 6, 1, 1)
    tying = tying + rng.integers(2, size=(n, 2, 6, n, n))
    states = States(phones, tying.astype(np.int32), np.zeros(24 * n, np.float32))

    def heard(said, frames):
        path = np.repeat([0, *states.of_word(said.split()), 0], frames)
        return np.where(np.arange(24 * n) == path[:, None], 0, -3).astype(np.float32)

    found = PhoneSearch(states, lexicon).best(
        [heard("l i2 h ao3", 3), heard("n i2 h ao3", 2), heard("n i2 h ao3", 3)]
    )
    assert found == language_of(lexicon).parse("n i2 h ao3")
