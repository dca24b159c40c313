"""`serve` and `listen` on real virtual microphones."""

import signal
import subprocess

import pytest
from rigs import demo
from rigs.daemon import hastened, matching
from rigs.processes import eventually


@pytest.fixture
def first_sentence(tmp_path):
    return demo.write_first_keyword(tmp_path)


def microphone(name, **more):
    return {"name": name, "type": "microphone", "device": name, **more}


def test_each_microphone_has_its_own_keywords_and_an_absent_one_disturbs_none(sound_server, serve):
    own = [microphone("desk", keywords=["hey computer"]), microphone("door", keywords=["turn on the lights"])]
    daemon = serve(*own, microphone("attic"), env=sound_server.env)
    eventually(lambda: daemon.ask("status")["streams"] == 2)
    sound_server.say("desk", "door")
    daemon.until("detection", source="door")
    heard = [(each["source"], each["keyword"]) for each in daemon.heard()]
    assert heard == [("desk", "hey computer"), ("door", "turn on the lights")]
    assert [each["source"] for each in matching(daemon.seen, "source_lost")] == ["attic"]
    assert daemon.stop() == 0
    assert sum("attic: cannot open the microphone" in line for line in daemon.log.seen) == 1


def test_a_microphone_that_vanishes_is_reported_and_heard_again(sound_server, serve, first_sentence):
    daemon = serve(microphone("desk"), env=sound_server.env)
    daemon.until("stream_start")
    sound_server.close()
    assert "lost the microphone" in daemon.until("source_lost", source="desk")["cause"]
    sound_server.start()
    daemon.until("source_back", source="desk")
    sound_server.say("desk", clip=first_sentence)
    assert daemon.until("detection")["keyword"] == "hey computer"


def test_a_microphone_that_the_sound_server_mutes_is_reported_until_it_is_unmuted(
    sound_server, serve, first_sentence
):
    def set_mute(flag):
        subprocess.run(["pactl", "set-source-mute", "desk.monitor", flag], env=sound_server.env, check=True)

    set_mute("1")
    daemon = serve(microphone("desk"), env=sound_server.env, program=hastened("streams.faults", SILENT_S=1))
    daemon.until("stream_start")
    assert "muted" in daemon.until("source_lost", source="desk")["cause"]
    set_mute("0")
    sound_server.say("desk", clip=first_sentence)
    daemon.until("source_back", source="desk")
    assert daemon.until("detection")["keyword"] == "hey computer"


def test_neither_readiness_nor_stopping_waits_for_a_device_that_hangs(sound_server, serve):
    sound_server.freeze()
    daemon = serve(microphone("desk"), env=sound_server.env)
    assert daemon.ask("status")["streams"] == 0
    assert daemon.stop() == 0


def test_listen_prints_what_the_default_microphone_hears_until_ctrl_c(sound_server, start, first_sentence):
    table, lines = (start("listen", *demo.OPTIONS, *more, env=sound_server.env) for more in ([], ["--json"]))
    table.log.wait_for("listening on")
    lines.log.wait_for("listening on")
    sound_server.say("desk", clip=first_sentence)
    assert table.out.wait_for("keyword").split() == [
        "start",
        "end",
        "keyword",
        "confidence",
        "fa/hour",
        "time",
    ]
    table.out.wait_for("  hey computer  ")
    assert lines.next_json().items() >= {"source": "microphone", "keyword": "hey computer"}.items()
    assert (table.stop(signal.SIGINT), lines.stop(signal.SIGINT)) == (0, 0)
    assert list(lines.out) == []


def test_what_is_said_while_listen_is_suspended_is_not_heard_later(sound_server, start, tmp_path):
    command = start("listen", *demo.OPTIONS, env=sound_server.env)
    command.log.wait_for("listening on")
    command.process.send_signal(signal.SIGSTOP)
    sound_server.say("desk", clip=demo.write_first_keyword(tmp_path, start_s=0))  # longer than a stall
    command.process.send_signal(signal.SIGCONT)
    command.log.wait_for("listening on")
    assert (command.stop(), list(command.out)) == (0, [])


def test_listen_names_the_microphones_there_are_when_one_is_not_found(sound_server, start):
    command = start("listen", *demo.OPTIONS, "--device", "attic", env=sound_server.env)
    assert command.wait() == 1
    assert "error: cannot open the microphone: No input device matching 'attic'" in command.log.seen[-1]
    assert "'desk', 'door'" in command.log.seen[-1]
