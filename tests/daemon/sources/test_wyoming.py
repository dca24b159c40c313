"""The Wyoming protocol, spoken and read by the `wyoming` package, as Home Assistant does."""

import contextlib
import io
import json
import queue
import socket

import ifaddr
import numpy as np
import pytest
import zeroconf
from hypothesis import given
from hypothesis import strategies as st
from rigs import wire
from rigs.processes import PATIENCE_S, eventually
from rigs.sources import RecordedSink, read_source, read_to_end
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event, read_event, write_event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, NotDetected
from wyoming.wake import Detection as WakeWord

from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.wyoming import discovery
from streamkws.daemon.sources.wyoming.session import WyomingSession
from streamkws.detection import Detection

pytestmark = pytest.mark.slow

PCM = wire.noise(6400)
START = AudioStart(16000, 2, 1)
CHUNKS = [AudioChunk(16000, 2, 1, piece) for piece in wire.cut(PCM, 2048)]


def encoded(*messages):
    buffer = io.BytesIO()
    for message in messages:
        write_event(message if isinstance(message, Event) else message.event(), buffer)
    return buffer.getvalue()


class Satellite:
    def __init__(self, source, *messages):
        self.connection = source.connect()
        self.send(*messages)

    def send(self, *messages):
        self.connection.sendall(encoded(*messages))

    def read(self):
        with self.connection.makefile("rb", buffering=0) as replies:
            return read_event(replies)


def spoken(keyword, end=1.5):
    return Detection(keyword, end - 1, end, end, 0.9, 0.01, ())


def receive(*pieces):
    """What a connection makes of these bytes, whether or not they are malformed."""
    sink = RecordedSink()
    client = WyomingSession(sink, "satellite", ("en",))
    with contextlib.suppress(Malformed):
        for piece in pieces:
            client.receive(piece, 0)
            client.tick(0)
    client.end("finished")
    return sink


def test_the_keywords_of_the_moment_are_described_as_wake_words(run_source):
    source = run_source(type="wyoming")
    satellite = Satellite(source)
    for keywords in (["hey computer"], ["hey computer", 'ça "va"']):
        source.keywords = keywords
        satellite.send(Describe())
        (program,) = Info.from_event(satellite.read()).wake
        assert program.installed
        models = [(model.name, model.phrase, model.languages, model.installed) for model in program.models]
        assert models == [(keyword, keyword, ["en"], True) for keyword in keywords]
    satellite.send(Ping("there?"))
    assert Pong.from_event(satellite.read()).text == "there?"


def test_only_the_wake_word_asked_for_is_answered_on_the_clients_clock(run_source):
    source = run_source(type="wyoming")
    request = Event("detect", {"names": ["turn on the lights"], "context": {"run": 7}})
    satellite = Satellite(source, request, AudioStart(16000, 2, 1, timestamp=10_000), *CHUNKS)
    stream = source.stream()
    stream.reply(spoken("hey computer"))
    stream.reply(spoken("turn on the lights", end=2.25))
    reply = satellite.read()
    found = WakeWord.from_event(reply)
    assert (found.name, found.timestamp, reply.data["context"]) == ("turn on the lights", 12_250, {"run": 7})
    satellite.connection.close()
    np.testing.assert_array_equal(source.ended().audio, wire.decoded(PCM))


def test_each_search_on_a_connection_is_a_fresh_stream_and_a_fruitless_one_says_so(run_source):
    source = run_source(type="wyoming")
    satellite = Satellite(source, Detect(), START, *CHUNKS)
    source.stream().reply(spoken("hey computer"))
    satellite.send(AudioStop(), Detect(), START, *CHUNKS, AudioStop())
    assert WakeWord.is_type(satellite.read().type)
    assert NotDetected.is_type(satellite.read().type)
    assert [(stream.clock, stream.ending) for stream in source.streams] == 2 * [(3200, "finished")]


def test_a_client_that_has_finished_sending_still_gets_its_answer(run_source):
    source = run_source(type="wyoming")
    source.stuck = True
    satellite = Satellite(source, START, *CHUNKS, AudioStop())
    satellite.connection.shutdown(socket.SHUT_WR)
    source.ended().reply(spoken("hey computer"))
    assert WakeWord.from_event(satellite.read()).name == "hey computer"


def test_a_client_whose_stream_the_daemon_ended_is_not_left_unheard(run_source):
    source = run_source(type="wyoming")
    satellite = Satellite(source, START, *CHUNKS)
    source.stream().reply(None)
    assert b"not-detected" in read_to_end(satellite.connection)


def test_one_long_stereo_chunk_is_mixed_down_and_heard_whole(run_source):
    source, pcm = run_source(type="wyoming"), wire.noise(4 * 4 * 48000)
    Satellite(source, AudioChunk(48000, 2, 2, pcm), AudioStop())
    stream = source.ended()
    assert stream.sample_rate == 48000
    np.testing.assert_array_equal(stream.audio, wire.decoded(pcm).reshape(-1, 2).mean(axis=1))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"hello\n", "invalid JSON"),
        (b"x" * 70_000, "oversized message"),
        (b'{"type": "audio-chunk", "payload_length": 4000000000}\n', "oversized message"),
        (b'{"type": "detect", "data_length": -1}\n', "invalid message"),
        (encoded(AudioChunk(16000, 1, 1, b"ab")), "unsupported audio format"),
        (encoded(CHUNKS[0], AudioChunk(8000, 2, 1, b"ab")), "format changed within a stream"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_or_stalled_client_never_disturbs_another(run_source, data, cause):
    source = run_source(type="wyoming")
    good, stalled, bad = Satellite(source, START, CHUNKS[0]), source.connect(), source.connect()
    source.stream()
    stalled.sendall(encoded(CHUNKS[0])[:-1])
    bad.sendall(data)
    read_to_end(bad)
    good.send(*CHUNKS[1:], AudioStop())
    np.testing.assert_array_equal(source.ended().audio, wire.decoded(PCM))
    assert source.rejections == {cause: 1}


def test_a_client_that_never_reads_its_answers_is_dropped(run_source):
    source = run_source(type="wyoming")
    source.keywords = [f"keyword {number}" for number in range(200)]
    Satellite(source, *1000 * [Describe()])
    assert eventually(lambda: source.rejections) == {"client does not read": 1}


def test_discovery_gives_the_address_that_it_listens_on(run_source):
    names = queue.Queue()
    with contextlib.closing(zeroconf.Zeroconf(interfaces=["127.0.0.1"])) as browser:
        kind = "_wyoming._tcp.local."
        with zeroconf.ServiceBrowser(browser, kind, [lambda name, **_: names.put(name)]):
            source = run_source(type="wyoming", discovery=True)
            while not (name := names.get(timeout=PATIENCE_S)).endswith(f"-{source.port}.{kind}"):
                pass
            service = browser.get_service_info(kind, name, timeout=1000 * PATIENCE_S)
    assert (service.parsed_addresses(), service.port) == (["127.0.0.1"], source.port)


@pytest.mark.parametrize(("group", "addresses"), [("127.0.0.1", ["127.0.0.1"]), ("::1", ["172.17.0.1"])])
def test_discovery_prefers_the_routed_address_to_a_container_bridges(tmp_path, monkeypatch, group, addresses):
    bridge = ifaddr.Adapter("docker0", "docker0", [ifaddr.IP("172.17.0.1", 16, "docker0")])
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: [bridge])
    monkeypatch.setattr(discovery, "MDNS_GROUP", (group, 5353))  # an IPv4 socket has no route to the second
    listening = read_source(tmp_path, type="wyoming", listen="0.0.0.0:10400").server.listening
    assert discovery.AnnouncedCapture(None, "assist", listening)._addresses() == addresses


@given(st.integers(1, 3000))
def test_messages_may_be_split_anywhere_and_hold_data_in_either_place(size):
    header = {"type": "audio-chunk", "data": {"rate": 16000, "width": 1}, "data_length": 24}
    mixed = json.dumps(header | {"payload_length": 3}).encode() + b'\n{"width":2,"channels":1}' + PCM[:3]
    (stream,) = receive(*wire.cut(mixed + encoded(AudioChunk(16000, 2, 1, PCM[3:100])), size)).streams
    np.testing.assert_array_equal(stream.audio, wire.decoded(PCM[:100]))


@given(st.binary() | wire.damaged(encoded(Describe(), Detect(["a"]), AudioChunk(16000, 2, 1, PCM[:20]))))
def test_any_bytes_are_requests_or_malformed(data):
    assert all(stream.ending and stream.clock <= len(data) for stream in receive(data).streams)


@given(
    wire.altered({"type": "detect", "data": {"names": ["a"], "context": {"run": 7}}}),
    wire.altered(
        {
            "type": "audio-chunk",
            "data": {**vars(START), "timestamp": 0},
            "data_length": 0,
            "payload_length": 4,
        }
    ),
)
def test_any_json_is_a_request_or_malformed(detect, chunk):
    for data in (json.dumps(detect).encode() + b"\n", json.dumps(chunk).encode() + b"\nabcd"):
        streams = receive(data, encoded(AudioStop())).streams
        assert all(stream.ending and stream.sample_rate >= 8000 for stream in streams)
