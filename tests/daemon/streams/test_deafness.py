"""A source that cannot hear does not pass for one that listens."""

import os
import socket

import numpy as np
import pytest
from rigs import demo, wire
from rigs.daemon import audiosocket, get, hastened, matching
from rigs.processes import PATIENCE_S, free_port


@pytest.mark.parametrize(
    ("encoding", "silence"),
    [("s16le", bytes(2)), ("alaw", b"\xd5"), ("f32le", np.float32("nan").tobytes())],
    ids=["zeros", "a-law", "nan"],
)
def test_an_input_without_sound_is_lost_until_sound_returns(serve, encoding, silence):
    daemon = serve({"name": "desk", "type": "pipe", "format": encoding}, audiosocket())
    daemon.call(1).say(np.zeros(30 * demo.SAMPLE_RATE)).hang_up()  # a call on hold
    daemon.until("stream_end", source="pbx")
    daemon.process.stdin.write(silence * 30 * demo.SAMPLE_RATE)
    daemon.process.stdin.flush()
    daemon.log.wait_for("desk: only digital silence")
    assert daemon.ask("status")["sources"]["desk"]["state"] == "lost"
    daemon.process.stdin.write(wire.ffmpeg("-i", demo.PATH, "-f", encoding, "-"))
    daemon.process.stdin.flush()
    daemon.log.wait_for("desk: hears again")
    daemon.until("detection", keyword="turn on the lights")
    told = [each["type"] for each in daemon.seen if each["type"].startswith("source_")]
    assert told[-2:] == ["source_lost", "source_back"]
    assert not matching(daemon.seen, "source_lost", source="pbx")


def test_a_source_whose_thread_hangs_is_lost_until_it_goes_on(serve, short_path, demo_samples):
    (token := short_path / "token").write_text(wire.TWILIO_TOKEN)
    twilio = {"name": "twilio", "type": "twilio", "listen": free_port(), "url": wire.TWILIO_URL}
    daemon = serve(
        {**twilio, "auth_token_file": str(token)},
        audiosocket(),
        metrics=(port := free_port()),
        program=hastened("streams.faults", HUNG_S=2),
    )
    token.unlink()
    os.mkfifo(token)  # opening it blocks, as on a file server that has gone
    with socket.create_connection(("127.0.0.1", twilio["listen"]), PATIENCE_S) as caller:
        caller.sendall(wire.twilio_request())
        assert "hangs" in daemon.until("source_lost", source="twilio")["cause"]
        assert [get(port, path)[0] for path in ("/ready", "/ready/pbx")] == [503, 200]
        daemon.until("stream_end", stream=daemon.call(1).say(demo_samples).hang_up().id, detections=2)
        token.write_text(wire.TWILIO_TOKEN)
        daemon.until("source_back", source="twilio")
    assert get(port, "/ready")[0] == 200
    assert not matching(daemon.seen, "source_lost", source="pbx")
