"""A real daemon's life: starting, limits, metrics, logs and stopping."""

import os
import signal
import socket
import stat
import subprocess
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families
from rigs import demo, wire
from rigs.daemon import Served, audiosocket, get, matching
from rigs.processes import PATIENCE_S, STREAMKWS, eventually, free_port
from rigs.sources import read_to_end

RATE = demo.SAMPLE_RATE


def test_a_call_is_told_from_start_to_end_and_leaves_no_audio_behind(serve, start, demo_samples):
    daemon = serve(audiosocket(), events={"heartbeat_s": 3600})
    printer = start("subscribe", daemon.endpoint, "--topic", "detection/pbx/hey computer/")
    printer.log.wait_for("connected to")
    beat = daemon.until("heartbeat", decoding=True, streams=0, interval=3600)
    assert beat["sources"]["pbx"].keys() == {"state", "streams", "lag", "muted"}
    for _ in range(2):  # each has its own identity and clock
        call = daemon.call().say(demo_samples).hang_up()
        end = daemon.until("stream_end", stream=call.id)
        story = [event["type"] for event in daemon.seen if event.get("stream") == call.id]
        assert story == ["stream_start", "detection", "detection", "stream_end"]
        demo.assert_heard(daemon.heard(stream=call.id))
        assert (end["reason"], end["decoded"], end["dropped"]) == ("finished", len(demo_samples) / RATE, 0)
        assert printer.next_json() == daemon.heard(stream=call.id)[0]
    assert [event["seq"] for event in daemon.seen] == list(range(1, len(daemon.seen) + 1))
    assert stat.S_IMODE(daemon.state.stat().st_mode) == 0o700
    assert stat.S_IMODE((daemon.state / "control").stat().st_mode) == 0o600
    assert daemon.stop() == 0
    assert [path.name for path in daemon.state.iterdir() if path.stat().st_size] == ["streamkws-runs.json"]


def test_a_keyword_is_published_while_the_call_goes_on_and_sigterm_flushes_the_next(serve, demo_samples):
    daemon = serve(audiosocket())
    call = daemon.call().say(demo_samples[: 4 * RATE])
    assert daemon.until("detection")["keyword"] == "hey computer"
    call.say(demo_samples[4 * RATE : round(6.25 * RATE)])
    eventually(lambda: daemon.ask("status")["sources"]["pbx"]["audio"]["decoded"] == 6.25)
    assert daemon.stop() == 0
    daemon.until("stopped")
    demo.assert_heard(daemon.heard())
    assert matching(daemon.seen, "stream_end", reason="stopped", dropped=0)


def test_calls_past_a_limit_are_refused_and_counted_and_the_others_stay_whole(serve, demo_samples):
    port = free_port()
    daemon = serve(audiosocket(max_streams=1), audiosocket("other"), max_streams=2, metrics=port)
    with socket.create_connection(("127.0.0.1", port)):  # a scraper that stalls
        assert get(port, "/ready")[0] == 200
    calls = []
    for source, cause in enumerate(["source_limit", "daemon_limit"]):
        calls.append(daemon.call(source).say(demo_samples[:RATE]))
        daemon.until("stream_start", stream=calls[-1].id)
        with daemon.call(source).say(demo_samples[:160]).socket as refused:
            assert read_to_end(refused) == wire.HANG_UP
        assert daemon.until("overload", cause=cause)["refused"] == 1
        daemon.log.wait_for("refused 1 new stream(s)")
    assert get(port, "/ready")[0] == 503
    for call in calls:
        call.say(demo_samples[RATE:]).hang_up()
        daemon.until("stream_end", stream=call.id, dropped=0)
        demo.assert_heard(daemon.heard(stream=call.id))
    families = text_string_to_metric_families(get(port, "/metrics")[1])
    values = {(each.name, *sorted(each.labels.values())): each.value for f in families for each in f.samples}
    assert values.items() >= {
        ("streamkws_detections_total", "hey computer", "pbx"): 1,
        ("streamkws_refused_streams_total", "pbx", "source_limit"): 1,
        ("streamkws_audio_seconds_total", "decoded", "pbx"): len(demo_samples) / RATE,
        ("streamkws_audio_seconds_total", "dropped", "pbx"): 0,
        ("streamkws_streams", "pbx"): 0,
        ("streamkws_lag_seconds", "pbx"): 0,
        ("streamkws_level_dbfs", "pbx"): -120,
        ("streamkws_source_up", "pbx"): 1,
        ("streamkws_decoding",): 1,
    }.items()  # fmt: skip


def test_the_log_names_a_sender_that_was_turned_away_and_the_remedy(serve):
    strict = {"allow": "192.0.2.10"}
    daemon = serve(audiosocket(**strict), {"name": "line", "type": "rtp", "listen": free_port(), **strict})
    for source, kind in zip(daemon.config["sources"], (socket.SOCK_STREAM, socket.SOCK_DGRAM), strict=True):
        with socket.socket(type=kind) as sender:
            sender.connect(("127.0.0.1", source["listen"]))
            sender.send(b"")
            line = daemon.log.wait_for(f"{source['name']}: rejected")
            assert f"from 127.0.0.1:{sender.getsockname()[1]}: sender not allowed; " in line
            assert '"allow"' in line


def test_a_second_daemon_can_take_neither_state_nor_sockets(serve, short_path):
    first = serve(audiosocket(), events={"publish": f"ipc://{short_path}/events"}, metrics=free_port())
    (short_path / "notes").write_text("mine")
    replay = first.until("heartbeat")["replay"]
    attempts = [
        ({"state_dir": str(first.state)}, "another daemon is using it"),
        ({"events": {"publish": first.endpoint}}, "another daemon is using it"),
        ({"events": {"control": f"ipc://{first.state}/control"}}, "another daemon is using it"),
        ({"events": {"control": f"ipc://{short_path}/notes"}}, "a file is in the way"),
        ({"events": {"replay": replay}}, "another daemon is using it"),
        ({"metrics": first.config["metrics"]}, "Address already in use"),
    ]
    for settings, cause in attempts:
        with closing(Served(short_path / "second", [audiosocket()], **settings)) as second:
            assert second.wait() == 1
            assert cause in second.log.seen[-1]
    assert first.ask("status")["decoding"]
    first.stop(signal.SIGKILL)
    with closing(Served(first.path.parent, first.config["sources"], events=first.config["events"])) as heir:
        heir.log.wait_for("publishing on")
        assert heir.ask("status")["decoding"]


@pytest.mark.parametrize("prefix", ["", "@"])
def test_systemd_is_told_of_readiness_progress_reloads_and_the_stop(serve, short_path, prefix):
    def next_state():
        return eventually(lambda: (state := manager.recv(100)) != b"WATCHDOG=1" and state)

    address = f"{prefix}{short_path}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(PATIENCE_S)
        manager.bind(address.replace("@", "\0"))
        daemon = serve(audiosocket(), env=os.environ | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "1000000"})
        assert [manager.recv(100), manager.recv(100)] == [b"READY=1", b"WATCHDOG=1"]
        daemon.rewrite(verifier="maybe")
        daemon.process.send_signal(signal.SIGHUP)
        assert next_state().startswith(b"RELOADING=1\nMONOTONIC_USEC=")
        assert next_state() == b"READY=1"
        daemon.process.terminate()
        assert next_state() == b"STOPPING=1"
        assert daemon.wait() == 0


def test_journald_gets_a_priority_and_text_cannot_forge_a_line(tmp_path):
    (tmp_path / "c.yaml").write_text('{sources: [], "x\\n<0>forged": 1}')
    with (tmp_path / "journal").open("w") as journal:
        status = os.fstat(journal.fileno())
        env = os.environ | {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
        done = subprocess.run([*STREAMKWS, "serve", "--config", tmp_path / "c.yaml"], stderr=journal, env=env)
    (line,) = (tmp_path / "journal").read_text().splitlines()
    assert done.returncode == 1
    assert line.startswith(f'<3>{tmp_path}/c.yaml:1: unknown key "x\\n<0>forged"')
