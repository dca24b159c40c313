"""A call through `streamkws serve` gives what `spot` gives on the same audio."""

import asyncio
import contextlib
import json
import os
import signal
import socket

import pytest
from rigs import demo, wire
from rigs.daemon import Served, audiosocket
from rigs.processes import PATIENCE_S, Command, free_port
from rigs.sources import read_to_end
from websockets.exceptions import ConnectionClosedOK
from websockets.sync.client import connect
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info
from wyoming.wake import Detect, Detection

pytestmark = pytest.mark.slow

START_S, LENGTH_S = 1.6, 4.9  # it fits the daemon's buffer, so RTP may be sent all at once


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """The demo clip, as a telephone and as a wideband device would have it."""
    folder = tmp_path_factory.mktemp("calls")
    excerpt = ("-ss", START_S, "-t", LENGTH_S, "-i", demo.PATH)
    wire.ffmpeg(*excerpt, "-ar", 8000, "-c", "pcm_mulaw", folder / "narrow.wav")
    wire.ffmpeg(*excerpt, folder / "wide.wav")
    return folder / "narrow.wav", folder / "wide.wav"


@pytest.fixture(scope="module")
def spotted(recordings):
    with contextlib.closing(Command("spot", "--json", *demo.OPTIONS, *recordings)) as spot:
        found = [json.loads(line) for line in spot.out]
    by_file = {path: [each for each in found if each["file"] == str(path)] for path in recordings}
    for detections in by_file.values():
        demo.assert_heard(detections, offset_s=-START_S)
    return by_file


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    sources = [
        {"type": "rtp", "listen": free_port(), "idle_s": 1},
        {"type": "audiosocket", "listen": free_port()},
        {"type": "twilio", "listen": free_port(), "url": wire.TWILIO_URL, "auth_token_env": "TOKEN"},
        {"type": "wyoming", "listen": free_port()},
        {"type": "pipe", "format": "mulaw", "rate": 8000},
    ]
    named = [{"name": source["type"], **source} for source in sources]
    folder, env = tmp_path_factory.mktemp("d"), os.environ | {"TOKEN": wire.TWILIO_TOKEN}
    with contextlib.closing(Served(folder, named, env)) as daemon:
        daemon.until("heartbeat")
        yield daemon
        assert daemon.stop() == 0


def port(daemon, name):
    return next(source["listen"] for source in daemon.config["sources"] if source["name"] == name)


def raw(recording, encoding):
    return wire.ffmpeg("-i", recording, "-c", f"pcm_{encoding}", "-f", encoding, "-")


def assert_same(daemon, expected, **stream):
    daemon.seen.clear()
    end = daemon.until("stream_end", **stream)
    assert (end["lost"], end["dropped"]) == (0, 0)
    heard = daemon.heard(stream=end["stream"])
    for field in ("keyword", "start", "end"):
        assert [each[field] for each in heard] == [each[field] for each in expected]
    confidences = [each["confidence"] for each in expected]
    assert [each["confidence"] for each in heard] == pytest.approx(confidences, abs=1e-4)


def test_rtp_from_ffmpeg(daemon, recordings, spotted):
    url = "rtp://127.0.0.1:{0}?rtcpport={0}&localaddr=127.0.0.1&pkt_size=172".format(port(daemon, "rtp"))
    wire.ffmpeg("-i", recordings[0], "-c", "copy", "-f", "rtp", url)
    assert_same(daemon, spotted[recordings[0]], source="rtp")


def test_times_stay_true_across_lost_packets_and_suppressed_silence(daemon, recordings):
    payloads = wire.cut(raw(recordings[0], "mulaw"), 160)
    before, after = wire.rtp_call(payloads[:100], -50), wire.rtp_call(payloads[100:], 50, (2 + 30) * 8000)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for packet in before + after[:5] + after[25:]:
            sender.sendto(packet, ("127.0.0.1", port(daemon, "rtp")))
    end = daemon.until("stream_end", source="rtp")
    assert (end["duration"], end["lost"]) == pytest.approx((LENGTH_S + 30, 0.4))
    first, second = daemon.heard(stream=end["stream"])
    demo.assert_heard([first], ["hey computer"], offset_s=-START_S)
    demo.assert_heard([second], ["turn on the lights"], offset_s=30 - START_S)


@pytest.mark.parametrize(("recording", "kind"), [(0, 0x10), (1, 0x12)])
def test_audiosocket(daemon, recordings, spotted, recording, kind):
    with socket.create_connection(("127.0.0.1", port(daemon, "audiosocket")), PATIENCE_S) as call:
        call.sendall(wire.audiosocket_call(raw(recordings[recording], "s16le"), kind))
    assert_same(daemon, spotted[recordings[recording]], stream=wire.CALL_UUID)


def test_twilio(daemon, recordings, spotted):
    payloads = wire.cut(raw(recordings[0], "mulaw"), 160)
    media = [wire.twilio_media(number, payload) for number, payload in enumerate(payloads)]
    url, headers = f"ws://127.0.0.1:{port(daemon, 'twilio')}", {"X-Twilio-Signature": wire.twilio_signature()}
    with connect(url, additional_headers=headers, proxy=None) as call, pytest.raises(ConnectionClosedOK):
        for message in (wire.twilio_start(), *media, wire.TWILIO_STOP):
            call.send(message)
        call.recv(PATIENCE_S)
    assert_same(daemon, spotted[recordings[0]], stream="MZ1-inbound")


def test_wyoming(daemon, recordings, spotted):
    async def ask():
        async with AsyncTcpClient("127.0.0.1", port(daemon, "wyoming")) as client:
            await client.write_event(Describe().event())
            names = [model.name for model in Info.from_event(await client.read_event()).wake[0].models]
            chunks = [AudioChunk(16000, 2, 1, pcm) for pcm in wire.cut(raw(recordings[1], "s16le"), 2048)]
            for message in (Detect(names[1:]), AudioStart(16000, 2, 1), *chunks, AudioStop()):
                await client.write_event(message.event())
            return Detection.from_event(await client.read_event())

    found, expected = asyncio.run(asyncio.wait_for(ask(), PATIENCE_S)), spotted[recordings[1]]
    assert (found.name, found.timestamp) == ("turn on the lights", round(1000 * expected[1]["end"]))
    assert_same(daemon, expected, source="wyoming")


def test_standard_input(daemon, recordings, spotted):
    with daemon.process.stdin as pipe:
        pipe.write(raw(recordings[0], "mulaw"))
    assert_same(daemon, spotted[recordings[0]], source="pipe")


def test_asterisk_is_told_of_every_call_that_the_daemon_drops(serve, demo_samples):
    def call():
        made = daemon.call().say(demo_samples[:1600])
        daemon.until("stream_start", stream=made.id)
        return made.socket

    daemon = serve(pbx := audiosocket(idle_s=2))
    assert read_to_end(call()) == wire.HANG_UP
    daemon.rewrite(sources=[{**pbx, "idle_s": 600}])
    daemon.ask("reload")
    reloaded = call()
    daemon.rewrite(sources=[{**pbx, "idle_s": 601}])
    daemon.ask("reload", force=True)
    assert read_to_end(reloaded) == wire.HANG_UP
    stopped = call()
    daemon.restart()
    assert read_to_end(stopped) == wire.HANG_UP
    killed = call()
    daemon.stop(signal.SIGKILL)
    with pytest.raises(ConnectionResetError):  # an older Asterisk notices an error, but not an end of file
        killed.recv(1)


def test_the_dialplans_streams_finish_at_a_hang_up_and_keep_their_id_when_they_connect_again(
    daemon, demo_samples
):
    for _ in range(2):
        daemon.seen.clear()
        for party in [daemon.call(1, wire.CALL_UUID[:35] + side) for side in "01"]:
            party.say(demo_samples).socket.close()  # as Asterisk hangs up
            assert daemon.until("stream_end", stream=party.id)["reason"] == "finished"
            demo.assert_heard(daemon.heard(stream=party.id))


def test_an_rtp_stream_names_the_port_by_which_ari_knows_its_channel(daemon):
    with socket.socket(type=socket.SOCK_DGRAM) as channel:
        channel.connect(("127.0.0.1", port(daemon, "rtp")))
        for packet in wire.rtp_call([bytes(160)] * 5):
            channel.send(packet)
        assert daemon.until("stream_start", source="rtp")["details"]["sender"].endswith(
            f":{channel.getsockname()[1]}"
        )
    daemon.until("stream_end", source="rtp")
