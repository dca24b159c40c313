"""Adaptation in the daemon: its worker, its profiles and their control."""

import gc
import shutil
import signal
import threading
import time
import weakref
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from rigs import demo
from rigs.daemon import audiosocket, matching
from rigs.processes import eventually
from rigs.profiles import plant, set_aside
from rigs.speech import say
from rigs.streams import SETTINGS, Rig

from streamkws import InputError, Spotter
from streamkws.adaptation.estimator import AdaptationEstimator
from streamkws.cli import run
from streamkws.client import Controller
from streamkws.daemon.config import read_config
from streamkws.model.folder import shipped_folder
from streamkws.profiles import read_profile

pytestmark = pytest.mark.slow

RATE = demo.SAMPLE_RATE


@pytest.fixture
def rig():
    spotter = Spotter(demo.SPANS, verifier="off")
    with closing(Rig(spotter)) as rig:
        rig.supervisor.apply([replace(rig.supervisor.sources["pbx"].config, adapt=True)], {SETTINGS: spotter})
        yield rig


def speak(rig, stream, samples):
    for part in np.array_split(samples, len(samples) // RATE):
        stream.write(part)
        rig.until(lambda: not stream.backlog())


def test_a_hanging_update_holds_up_no_stream_and_a_failing_one_ends_nothing(
    rig, demo_samples, monkeypatch, caplog
):
    released, usable = threading.Event(), AdaptationEstimator.usable

    def fail(*_):
        monkeypatch.setattr(AdaptationEstimator, "usable", usable)
        released.wait()
        raise ZeroDivisionError

    monkeypatch.setattr(AdaptationEstimator, "usable", fail)
    stream = rig.sink.open(RATE)
    speak(rig, stream, np.tile(demo_samples, 3))
    rig.until(lambda: len(matching(rig.seen, "detection")) == 6)
    assert not rig.reader(stream).profile.adapted.n_positives
    released.set()
    eventually(lambda: "an update of a profile failed" in caplog.text)
    speak(rig, stream, np.tile(demo_samples, 2))
    eventually(lambda: rig.reader(stream).profile.adapted.n_positives)


def test_features_end_with_their_stream_even_while_an_update_waits(rig, demo_samples):
    busy = threading.Event()
    rig.supervisor.adapt_later(busy.wait)
    gc.disable()
    try:
        stream = rig.sink.open(RATE)
        speak(rig, stream, np.tile(demo_samples, 3))
        reader = rig.reader(stream)  # whoever still holds it keeps no features alive
        features = [weakref.ref(each.embeddings) for each in reader.profile.memory.examples]
        rig.heard(stream)
        assert len(features) >= 6 and not any(each() is not None for each in features)
    finally:
        gc.enable()
        busy.set()


def test_muted_audio_is_never_learned_from(rig, demo_samples):
    stream = rig.sink.open(RATE)
    rig.sink.muted_until_s = time.monotonic() + 1000
    speak(rig, stream, demo_samples[: 4 * RATE])
    rig.sink.muted_until_s = 0
    speak(rig, stream, demo_samples[4 * RATE :])
    profile = rig.reader(stream).profile
    rig.heard(stream)
    assert [each.phrase for each in profile.memory.examples] == ["turn on the lights"]


def configured(tmp_path, *sources, top=""):
    (path := tmp_path / "c.yaml").write_text(f"keywords: [go]\n{top}\nsources: [{', '.join(sources)}]")
    return [(each.adapt, each.profile) for each in read_config(path).sources]


def test_microphones_and_sources_with_a_profile_adapt_unless_told_otherwise(tmp_path):
    sources = (
        "{name: a, type: microphone}",
        "{name: b, type: microphone, adapt: off}",
        "{name: c, type: rtp, listen: 4000}",
        "{name: d, type: rtp, listen: 4002, profile: Ann}",
    )
    assert configured(tmp_path, *sources) == [(True, None), (False, None), (False, None), (True, "ann")]
    assert [on for on, _ in configured(tmp_path, *sources, top="adapt: no")] == [False, False, False, True]
    assert [on for on, _ in configured(tmp_path, *sources, top="adapt: yes")] == [True, False, True, True]
    for more, problem in {
        "profile: ANN": 'source "d" already has the profile "ann"',
        "profile: ../bob": "letters, digits",
        "profile: bob, adapt: false": "ctl freeze",
    }.items():
        with pytest.raises(InputError, match=f"c.yaml:3: .*{problem}"):
            configured(tmp_path, *sources, f"{{name: e, type: microphone, {more}}}")


def known(daemon, phrase="hey computer", **which):
    [profile] = daemon.ask("profiles", **which)["profiles"]
    return profile["keywords"].get(phrase, {})


def call(daemon, samples, source=0):
    daemon.until("stream_end", stream=daemon.call(source).say(samples).hang_up().id)


def refused(daemon, problem, command, **arguments):
    with pytest.raises(InputError, match=problem):
        daemon.ask(command, **arguments)


def test_a_named_profile_is_controlled_and_outlives_a_stop_and_a_kill(serve, capsys, demo_samples):
    def ctl(*args):
        assert run(["ctl", "--config", str(daemon.path), *map(str, args)]) == 0
        return capsys.readouterr().out

    daemon = serve(audiosocket(profile="ann"))
    for _ in range(2):
        updates = daemon.ask("profiles")["profiles"][0]["updates"]
        call(daemon, np.tile(demo_samples, 4))
        eventually(lambda before=updates: daemon.ask("profiles")["profiles"][0]["updates"] > before)
    first = daemon.heard()[0]
    assert ctl("feedback", first["seq"], "wrong") == 'pbx, profile "ann": done about "hey computer"\n'
    eventually(lambda: known(daemon)["lessons"] == 7)
    assert "hey computer: 8 example(s), 7 lesson(s), 0 right, 1 wrong" in ctl("profiles")
    Controller(f"ipc://{daemon.state}/control").feedback(first, right=True)
    eventually(lambda: known(daemon)["lessons"] == 8)
    ctl("rollback", "--profile", "Ann")
    kept = known(daemon)["examples"]
    assert 0 < kept < 8
    refused(daemon, "does not remember", "feedback", seq=daemon.heard()[-1]["seq"], right=True)
    ctl("freeze")
    call(daemon, demo_samples)
    refused(daemon, "frozen", "feedback", seq=first["seq"], right=True)
    daemon.stop(signal.SIGKILL)

    state = daemon.state
    daemon = serve(
        audiosocket(profile="ann"), state_dir=str(state), events={"control": "ipc://state/control"}
    )
    eventually(lambda: known(daemon)["lessons"] == kept)
    assert ", frozen" in ctl("profiles") and 'adapting, with the profile "ann"' in ctl("status")
    refused(daemon, "another run", "feedback", seq=first["seq"], run=first["run"], right=True)
    ctl("thaw")
    ctl("reset")
    assert read_profile("ann", state_dir=state).memory.examples == ()
    call(daemon, demo_samples)
    eventually(lambda: len(read_profile("ann", state_dir=state).memory.examples) == 2)
    call(daemon, demo_samples)
    assert daemon.stop() == 0
    assert len(read_profile("ann", state_dir=state).memory.examples) == 4


def test_feedback_reaches_rejections_and_near_misses_or_says_why_not(serve, demo_samples):
    commands, strict = {"commands": True}, {"near_misses": True, "fa_per_hour": 1e-20}
    daemon = serve(
        audiosocket(adapt=True, **commands), audiosocket("b", adapt=True, **strict), audiosocket("c")
    )
    one = daemon.call().say(np.pad(say("banana"), RATE))
    rejection = daemon.until("rejection")
    daemon.ask("feedback", seq=rejection["seq"], right=True)
    assert known(daemon, rejection["keyword"], stream=one.id)["right"] == 1
    two = daemon.call(1).say(demo_samples)
    daemon.until("near_miss", keyword="turn on the lights")
    for event in matching(daemon.seen, "near_miss", keyword="hey computer"):
        daemon.ask("feedback", seq=event["seq"], right=True)
    assert known(daemon, source="b")["right"] == 1
    refused(daemon, "could mean 2 profiles", "reset")
    for each in (one, two):
        daemon.until("stream_end", stream=each.hang_up().id)
    call(daemon, demo_samples, 2)
    refused(daemon, "has ended", "feedback", seq=rejection["seq"], right=False)
    refused(daemon, '"c" was not adapting', "feedback", seq=daemon.heard(source="c")[0]["seq"], right=True)
    refused(daemon, "not a detection", "feedback", seq=daemon.seen[-1]["seq"], right=True)
    refused(daemon, "there is no event", "feedback", seq=10**6, right=True)
    refused(daemon, '"c" is not adapting', "freeze", source="c")
    refused(daemon, "no adapting stream is open", "freeze")
    refused(daemon, "not in use", "freeze", profile="ann")
    assert not (daemon.state / "profiles").exists()


def test_reloads_change_a_calls_adaptation_and_set_aside_what_is_unusable(serve, tmp_path, demo_samples):
    def reload(**own):
        daemon.rewrite(sources=[source | own])
        daemon.ask("reload")

    def speak():
        one.say(np.pad(demo_samples, (RATE, 0)))
        daemon.until("detection", keyword="turn on the lights")

    daemon = serve(source := audiosocket())
    one = daemon.call()
    speak()
    reload(adapt=True)
    speak()
    assert known(daemon)["examples"] == 1

    plant(daemon.state, b"not a profile")
    reload(profile="ann")
    event = daemon.until("profile_set_aside", profile="ann")
    assert "damaged" in event["cause"] and daemon.log.wait_for("it is set aside")
    assert daemon.ask("status")["profiles"]["ann"]["set_aside"] == [event["file"]]
    speak()
    reload(profile="ann", keywords=[*demo.SPANS, "banana"])
    speak()
    assert known(daemon)["examples"] == 2

    other = shutil.copytree(shipped_folder("en"), tmp_path / "other")
    (other / "verifier-tuning.npz").unlink()  # it is part of the model's identity
    daemon.rewrite(model=str(other))
    with pytest.raises(InputError, match="nothing to say"):
        reload(profile="ann", keywords=["..."])
    assert (known(daemon)["examples"], len(set_aside(daemon.state))) == (2, 1)
    reload(profile="ann")
    event = daemon.until("profile_set_aside")
    speak()
    assert "another model" in event["cause"] and known(daemon)["examples"] == 1
    shutil.copy(event["file"], daemon.state / "profiles" / "old.npz")
    assert len(read_profile("old", state_dir=daemon.state).memory.examples) == 4

    reload()
    speak()
    assert daemon.ask("profiles")["profiles"] == []
    assert len(read_profile("ann", state_dir=daemon.state, model=other).memory.examples) == 2
    assert daemon.stop() == 0
