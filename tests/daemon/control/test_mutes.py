"""A mute holds until its time, or until it is lifted."""

import json
import signal
import time
from contextlib import closing

import pytest
from rigs import demo
from rigs.daemon import Served, audiosocket
from rigs.processes import eventually, free_port

from streamkws.client import Controller
from streamkws.errors import InputError

pytestmark = pytest.mark.slow

FILE_NAME = "streamkws-mutes.json"


def muted(daemon):
    return {name for name, source in daemon.ask("status")["sources"].items() if source["muted"] > 3000}


def test_a_mute_outlasts_a_kill_from_the_first_sample_and_so_does_its_end(serve, demo_samples):
    recording = {"name": "desk", "type": "file", "path": str(demo.PATH), "loop": True}
    daemon = serve(audiosocket(), recording, clips={"max_mb": 1})
    daemon.ask("mute", seconds=3600)
    daemon.restart(signal.SIGKILL)
    daemon.log.wait_for("pbx: muted for 3", from_start=True)
    call = daemon.call().say(demo_samples).hang_up()
    daemon.until("stream_end", stream=call.id, decoded=0, detections=0)
    eventually(lambda: daemon.ask("status")["sources"]["desk"]["audio"]["muted"])
    assert daemon.ask("status")["sources"]["desk"]["audio"]["decoded"] == 0
    daemon.ask("mute", seconds=0, source="pbx")
    daemon.restart()
    assert muted(daemon) == {"desk"}


def test_a_mute_follows_its_source_through_reloads(serve):
    def reloaded(*sources):
        daemon.rewrite(sources=sources)
        daemon.ask("reload")
        return muted(daemon)

    daemon = serve(one := audiosocket("a"), other := audiosocket("b"))
    daemon.ask("mute", seconds=3600, source="a")
    assert reloaded({**one, "name": "renamed"}, other, third := audiosocket("c")) == {"renamed"}
    daemon.until("mute", source="renamed")
    moved = {**one, "name": "moved", "listen": free_port()}
    assert reloaded(moved, {**other, "name": "b2"}, third) == {"moved"}
    assert reloaded(other, third) == set()
    assert reloaded(moved, other, third) == {"moved"}
    assert reloaded({**moved, "name": "b"}, third) == {"b"}
    assert "a" in reloaded(one, third)
    daemon.ask("mute", seconds=0)
    daemon.ask("mute", seconds=3600)
    daemon.ask("mute", seconds=0, source="c")
    assert reloaded({**third, "name": "c2"}, audiosocket("new")) == {"new"}


def test_neither_a_shorter_mute_nor_the_end_of_another_cuts_a_mute_short(serve):
    daemon = serve(audiosocket())
    daemon.ask("mute", seconds=3600)
    daemon.ask("mute", seconds=1)
    assert muted(daemon) == {"pbx"}
    daemon.ask("mute", seconds=3600, name="meeting")
    assert daemon.ask("mute", seconds=0)["muted"]["pbx"] > 3000
    assert daemon.ask("status")["sources"]["pbx"]["mutes"] == ["meeting"]
    assert daemon.ask("mute", seconds=0, name="meeting") == {"muted": {"pbx": 0}}
    assert not (daemon.state / FILE_NAME).exists()


def test_a_mute_that_cannot_be_saved_holds_and_says_so(serve):
    daemon = serve(audiosocket())
    (daemon.state / FILE_NAME).mkdir()
    with pytest.raises(InputError, match="in force, but a restart would undo it"):
        daemon.ask("mute", seconds=3600)
    assert muted(daemon) == {"pbx"}


@pytest.mark.parametrize(("stopped_s", "remaining_s"), [(600, 3000), (7200, 0), (-1e9, 3600)])
def test_the_time_between_two_runs_counts_unless_the_clock_went_back(short_path, stopped_s, remaining_s):
    mutes = [{"source": "desk", "input": "microphone", "name": None, "seconds": 3600}]
    record = {"format": 1, "time": time.time() - stopped_s, "inputs": {"desk": "microphone"}, "mutes": mutes}
    (short_path / FILE_NAME).write_text(json.dumps(record))
    with closing(Served(short_path, [audiosocket("desk")], state_dir=".")) as daemon:
        daemon.log.wait_for("publishing on")
        status = Controller(f"ipc://{short_path}/control").ask("status")
    assert status["sources"]["desk"]["muted"] == pytest.approx(remaining_s, abs=200)


@pytest.mark.parametrize(("text", "cause"), [("", "is damaged"), ('{"format": 2}', "from a newer streamkws")])
def test_it_does_not_listen_while_it_cannot_tell_whether_it_is_muted(short_path, text, cause):
    (short_path / FILE_NAME).write_text(text)
    with closing(Served(short_path, [audiosocket()], state_dir=".")) as daemon:
        assert daemon.wait() == 1
        assert f"{cause}, and it may hold a mute; remove it" in daemon.log.seen[-1]
    assert (short_path / FILE_NAME).read_text() == text
