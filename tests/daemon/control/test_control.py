"""`streamkws ctl`, reloads and keys, against real daemons."""

import json
import os
import shutil
import signal
import socket
import stat
from pathlib import Path

import pytest
import zmq
from rigs import demo
from rigs.daemon import audiosocket, hastened, matching
from rigs.processes import PATIENCE_S, eventually, free_endpoint

from streamkws.cli import run
from streamkws.client import Controller, controller
from streamkws.client.sockets import connected, read_key_pair, read_public_key
from streamkws.errors import InputError
from streamkws.model.folder import shipped_folder
from streamkws.verifier.cache import encoder_path

pytestmark = pytest.mark.slow

RATE = demo.SAMPLE_RATE


@pytest.fixture
def ctl(capsys):
    """Gives what the command printed, on both streams."""

    def ctl(daemon, *args, status=0):
        assert run(["ctl", "--config", str(daemon.path), *args]) == status
        return "".join(capsys.readouterr())

    return ctl


def test_keywords_come_and_go_during_a_call(serve, ctl, demo_samples):
    daemon = serve(audiosocket(), audiosocket("other"), keywords=["hey computer"])
    call = daemon.call().say(demo_samples[:RATE])
    ctl(daemon, "add", "turn on the  LIGHTS", "--source", "pbx")  # the next is the same, and replaces it
    ctl(daemon, "add", "Turn On The LIGHTS", "--source", "pbx", "--fa-per-hour", "0.5")
    assert "last keyword" in ctl(daemon, "remove", "hey computer", status=1)
    assert "nothing to say" in ctl(daemon, "add", "...", status=1)
    assert 'no keyword "bye"' in ctl(daemon, "remove", "bye", status=1)
    assert "the sources are pbx, other" in ctl(daemon, "list", "--source", "attic", status=1)
    ctl(daemon, "remove", "Hey Computer", "--source", "pbx")
    assert ctl(daemon, "list").splitlines() == [
        "pbx: Turn On The LIGHTS (0.5 false alarms an hour)",
        "other: hey computer (0.2 false alarms an hour)",
    ]
    call.say(demo_samples[RATE:]).hang_up()
    daemon.until("stream_end")
    assert [each["keyword"] for each in daemon.heard()] == ["Turn On The LIGHTS"]
    assert "detections: Turn On The LIGHTS 1" in ctl(daemon, "status")
    assert json.loads(ctl(daemon, "status", "--json"))["sources"]["pbx"]["streams_total"] == 1
    ctl(daemon, "add", "zorblatt")
    daemon.log.wait_for('guessed "zorblatt" as Z')


def test_muted_audio_is_ignored_but_counted_and_a_mute_ends_by_itself(serve, ctl, demo_samples):
    daemon = serve(audiosocket())
    ctl(daemon, "mute", "3600")
    call = daemon.call().say(demo_samples[: 4 * RATE])
    eventually(lambda: daemon.ask("status")["sources"]["pbx"]["audio"]["muted"] == 4)
    assert "muted for 3" in ctl(daemon, "status")
    assert ctl(daemon, "mute", "0") == "pbx: not muted\n"
    assert ctl(daemon, "mute", "0.1") == "pbx: muted for 0.1 s\n"
    eventually(lambda: not daemon.ask("status")["sources"]["pbx"]["muted"])
    call.say(demo_samples[4 * RATE :]).hang_up()
    daemon.until("stream_end", muted=4)
    demo.assert_heard(daemon.heard(), ["turn on the lights"])
    assert [each["seconds"] for each in matching(daemon.seen, "mute")] == [3600, 0, 0.1]


def test_the_check_measures_a_live_source(serve, ctl):
    recording = {"name": "demo", "type": "file", "path": str(demo.PATH), "loop": True}
    daemon = serve(recording, program=hastened("streams.audio_check", LISTEN_S=1))
    daemon.until("stream_start")
    printed = ctl(daemon, "check")
    assert printed.startswith("demo: 16000 Hz, arriving at about")
    assert "0.00% clipped" in printed


def test_reloads_drop_no_audio_and_no_call_and_a_bad_one_changes_nothing(serve, ctl, demo_samples):
    daemon = serve(pbx := audiosocket(), keywords=["hey computer"])
    call = daemon.call().say(demo_samples[:RATE])
    daemon.until("stream_start")
    taken = daemon.endpoint.removeprefix("tcp://")
    refusals = [
        ({"fa_per_hour": -1}, '"fa_per_hour"', "must be a number above 0"),
        ({"keywords": ["..."]}, '"..."', "nothing to say"),
        ({"threads": 3}, '"threads"', "restart the daemon"),
        ({"sources": [pbx, {**pbx, "name": "twin"}]}, None, 'source "pbx" already has'),
        ({"sources": [pbx, {**pbx, "name": "twin", "listen": taken}]}, None, "Address already in use"),
        ({"sources": [{**pbx, "idle_s": 999}]}, None, "would end 1 call(s)"),
    ]
    good = dict(daemon.config)
    for change, culprit, cause in refusals:
        daemon.config = dict(good)
        daemon.rewrite(**change)
        line = daemon.path.read_text().partition(culprit)[0].count("\n") + 1 if culprit else ""
        printed = ctl(daemon, "reload", status=1)
        assert f"{daemon.path}:{line}" in printed and cause in printed
        daemon.log.wait_for("reload refused")
    daemon.rewrite(keywords=[*demo.SPANS], sources=[pbx, audiosocket("new")])
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until("reconfigured")
    for each in (call.say(demo_samples[RATE:]), daemon.call(1).say(demo_samples)):
        daemon.until("stream_end", stream=each.hang_up().id, decoded=len(demo_samples) / RATE)
        demo.assert_heard(daemon.heard(stream=each.id))


def test_a_forced_reload_replaces_a_source_on_its_own_port(serve, ctl, demo_samples):
    daemon = serve(pbx := audiosocket())
    call = daemon.call().say(demo_samples[:RATE])
    daemon.until("stream_start")
    daemon.rewrite(sources=[{**pbx, "name": "renamed"}])
    ctl(daemon, "reload", "--force")
    daemon.until("stream_end", stream=call.id, reason="stopped")
    daemon.call().say(demo_samples).hang_up()
    assert daemon.until("detection")["source"] == "renamed"


def test_a_reload_says_which_edits_calls_and_learning_it_took_away(serve, ctl, demo_samples):
    def kinds(**options):
        return [(each["source"], each["kind"]) for each in daemon.ask("reload", **options)["lost"]]

    daemon = serve(pbx := audiosocket(adapt=True))
    for phrase in ("open the door", "close the door"):
        ctl(daemon, "add", phrase)
    ctl(daemon, "remove", "hey computer")
    daemon.rewrite(keywords=[*demo.SPANS, "close the door"])
    assert ctl(daemon, "reload").splitlines() == [
        'pbx: the keyword "open the door", as "ctl add" gave it, is gone',
        'pbx: the keyword "hey computer", which "ctl remove" took, is back',
    ]
    daemon.log.wait_for('warning: pbx: the keyword "open the door"')
    call = daemon.call().say(demo_samples[:RATE])
    daemon.until("stream_start", stream=call.id)
    daemon.rewrite(keywords=["hey computer", "stop the music"])
    assert kinds() == []
    daemon.rewrite(sources=[{**pbx, "adapt": False}])
    assert kinds() == [("pbx", "adaptation")]
    daemon.ask("add", phrase="hey computer", fa_per_hour=1)
    daemon.ask("remove", phrase="stop the music")
    daemon.rewrite(sources=[{**pbx, "name": "renamed"}])
    assert kinds(force=True) == [("pbx", "added"), ("pbx", "removed"), ("pbx", "calls")]


def test_a_reload_says_that_it_set_a_profile_aside(serve):
    daemon = serve(audiosocket(profile="ann"))
    daemon.rewrite(language="zh", keywords=["你好世界"])
    assert [each["kind"] for each in daemon.ask("reload")["lost"]] == ["profile"]


@pytest.mark.parametrize("action", [["reload"], ["add", "open the door"]], ids=lambda action: action[0])
def test_a_change_says_that_it_lost_the_verifier(serve, ctl, whisper, short_path, action):
    (cache := short_path / "streamkws").mkdir()
    converted = Path(shutil.copy(encoder_path(shipped_folder("en"), insist=True), cache))
    env = os.environ | {"XDG_CACHE_HOME": str(short_path), "STREAMKWS_WHISPER": str(short_path / "absent")}
    daemon = serve(audiosocket(), verifier="auto", env=env)
    assert daemon.ask("status")["sources"]["pbx"]["verifier"]
    converted.unlink()
    assert "pbx: the verifier is off" in ctl(daemon, *action)


def test_a_stop_in_the_middle_of_a_reload_is_clean(serve, demo_samples):
    daemon = serve(audiosocket())
    call = daemon.call().say(demo_samples[:RATE])
    daemon.until("stream_start")
    daemon.process.send_signal(signal.SIGHUP)
    assert daemon.stop() == 0
    assert daemon.until("stream_end", stream=call.id)["reason"] == "stopped"


def test_bad_clients_disturb_no_other_and_subscribers_can_only_replay(serve):
    daemon = serve(audiosocket())
    with connected(zmq.DEALER, f"ipc://{daemon.state}/control", rcvtimeo=1000 * PATIENCE_S) as client:
        client.send(b"\xff")
        assert json.loads(client.recv()) == {"ok": False, "error": "a request must be JSON, in UTF-8"}
        for _ in range(200):  # and it never reads the answers
            client.send(b'{"command": "status"}')
        client.send(bytes(1 << 20))
        assert daemon.ask("status")["decoding"]
    with pytest.raises(InputError, match=r"is one of: replay$"):
        Controller(daemon.until("heartbeat")["replay"]).ask("mute", seconds=1)


def test_control_over_tcp_takes_only_listed_keys(serve, short_path, ctl, monkeypatch):
    def keys(name):
        return {"key": short_path / f"{name}.key_secret", "server_key": short_path / "daemon.key"}

    for name in ("daemon", "alice", "bob"):
        assert run(["keygen", str(short_path / name)]) == 0
    assert run(["keygen", str(short_path / "bob")]) == 1
    assert stat.S_IMODE((short_path / "bob.key_secret").stat().st_mode) == 0o600
    endpoint = free_endpoint()
    events = {"control": [endpoint, "ipc://state/control"], "secret_key": "../daemon.key_secret"}
    daemon = serve(audiosocket(), events={**events, "allowed_keys": ["../alice.key"]})
    alice = ["--key", str(keys("alice")["key"]), "--server-key", str(keys("alice")["server_key"])]
    assert "pbx" in ctl(daemon, "status", "--endpoint", endpoint, *alice)
    with monkeypatch.context() as patch:
        patch.setattr(controller, "CONNECT_TIMEOUT_S", 0.5)
        for given, cause in (({}, "wants keys"), (keys("bob"), "does not accept these keys")):
            with pytest.raises(InputError, match=cause):
                Controller(endpoint, **given).ask("mute", seconds=99)
    assert not daemon.ask("status")["sources"]["pbx"]["muted"]

    public, secret = read_key_pair(keys("alice")["key"])
    curve = {"curve_publickey": public, "curve_secretkey": secret, "rcvtimeo": 1000 * PATIENCE_S}
    with connected(
        zmq.REQ, endpoint, curve_serverkey=read_public_key(short_path / "daemon.key"), **curve
    ) as held:
        daemon.rewrite(events={**daemon.config["events"], "allowed_keys": ["../bob.key"]})
        for command, is_ok in (("reload", True), ("status", False)):
            held.send_json({"command": command})
            assert held.recv_json()["ok"] == is_ok
    assert Controller(endpoint, **keys("bob")).ask("status")["decoding"]
    assert daemon.stop() == 0


def test_ctl_finds_the_default_socket_and_says_when_there_is_none(serve, short_path, monkeypatch, capsys):
    monkeypatch.setenv("STATE_DIRECTORY", str(short_path / "0" / "state"))
    monkeypatch.setattr("streamkws.settings.locations.SYSTEM_STATE_DIR", short_path / "system")
    assert run(["ctl", "status"]) == 1
    assert "no daemon of this user is at" in capsys.readouterr().err
    serve(audiosocket())
    assert run(["ctl", "status"]) == 0


def test_the_socket_of_a_killed_daemon_is_not_blamed_on_keys(short_path):
    with socket.socket(socket.AF_UNIX) as left:
        left.bind(str(short_path / "control"))
    with pytest.raises(InputError, match=r"it has stopped, or that is not its control endpoint$"):
        Controller(f"ipc://{short_path}/control", timeout_s=0.1).ask("status")


def test_ctl_finds_the_system_daemon_by_a_configuration_without_a_state_folder(
    serve, short_path, monkeypatch
):
    daemon = serve(audiosocket())
    monkeypatch.setenv("STATE_DIRECTORY", str(short_path / "root"))
    monkeypatch.setattr("streamkws.settings.locations.SYSTEM_STATE_DIR", daemon.state)
    del daemon.config["state_dir"]
    daemon.rewrite()
    assert run(["ctl", "--config", str(daemon.path), "status"]) == 0
