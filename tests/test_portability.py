"""What a laptop's user runs needs nothing that only Unix has."""

import json
import signal
import sys

import pytest
from rigs import demo, without_unix

pytestmark = pytest.mark.slow

WITHOUT_UNIX = (sys.executable, "-P", without_unix.__file__)


def test_spot_searches_on_several_cores_and_adapts(start):
    args = ("spot", *demo.OPTIONS, "--json", "--adapt", "--jobs", 2, "--demo", demo.PATH)
    command = start(*args, program=WITHOUT_UNIX)
    assert command.wait() == 0
    demo.assert_heard([json.loads(line) for line in command.out], [*demo.SPANS] * 2)


def test_listen_hears_a_microphone_and_keeps_a_profile(sound_server, start, tmp_path):
    args = ("listen", *demo.OPTIONS, "--json", "--profile", "me", "--state-dir", tmp_path)
    command = start(*args, env=sound_server.env, program=WITHOUT_UNIX)
    command.log.wait_for("listening on")
    sound_server.say("desk")
    assert command.next_json()["keyword"] == "hey computer"
    assert command.stop(signal.SIGINT) == 0
    assert list(tmp_path.rglob("me*.npz"))


def test_the_rig_does_hide_what_the_daemon_needs(start):
    command = start("serve", "--config", "absent.yaml", program=WITHOUT_UNIX)
    assert command.log.wait_for("ModuleNotFoundError: ").endswith("resource")
