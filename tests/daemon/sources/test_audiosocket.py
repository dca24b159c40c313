"""AudioSocket, and through it the TCP server that Twilio and Wyoming share."""

import contextlib
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rigs.processes import eventually
from rigs.sources import RecordedSink, read_to_end
from rigs.wire import CALL_UUID, HANG_UP, audiosocket, audiosocket_call, cut, damaged, decoded, noise

from streamkws.daemon.sources import tcp
from streamkws.daemon.sources.audiosocket import AudioSocketSession
from streamkws.daemon.sources.rejections import Malformed

pytestmark = pytest.mark.slow

PCM = noise(3200)
CALL, END = audiosocket_call(PCM), audiosocket(0x00)
GREETING = audiosocket_call(b"")


@pytest.mark.parametrize(("kind", "sample_rate"), [(0x10, 8000), (0x11, 12000), (0x12, 16000), (0x16, 48000)])
def test_a_call_is_a_stream_named_by_its_uuid(run_source, kind, sample_rate):
    source = run_source(type="audiosocket")
    connection = source.connect()
    connection.sendall(audiosocket_call(PCM, kind) + audiosocket(0x03, b"#") + END)
    stream = source.ended()
    assert (stream.identity, stream.sample_rate, stream.ending) == (CALL_UUID, sample_rate, "finished")
    assert stream.digits == [(1600, "#")]
    np.testing.assert_array_equal(stream.audio, decoded(PCM))
    assert read_to_end(connection) == b""


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (audiosocket(0x10, PCM), "no UUID"),
        (b"GET / HTTP/1.1\r\n" + bytes(20_000), "no UUID"),
        (audiosocket(0x01, b"short"), "invalid UUID"),
        (GREETING + audiosocket(0x01, bytes(16)), "second UUID"),
        (GREETING + audiosocket(0x10, b"odd"), "partial sample"),
        (GREETING + audiosocket(0xFF, b"\x01"), "sender reported an error"),
        (GREETING + 5 * (audiosocket(0x10, b"ab") + audiosocket(0x12, b"ab")), "too many format changes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_or_stalled_client_never_disturbs_another(run_source, data, cause):
    source = run_source(type="audiosocket")
    good, stalled, bad = source.connect(), source.connect(), source.connect()
    good.sendall(CALL[:1000])
    source.stream()
    stalled.sendall(GREETING + b"\x10\xff\xff")
    bad.sendall(data)
    assert read_to_end(bad) == HANG_UP
    good.sendall(CALL[1000:] + END)
    np.testing.assert_array_equal(source.ended().audio, decoded(PCM))
    assert source.rejections == {cause: 1}


def test_an_unknown_frame_or_key_does_not_hang_up_on_the_caller():
    sink = RecordedSink()
    AudioSocketSession(sink, "pbx").receive(
        CALL + audiosocket(0x42, b"new") + audiosocket(0x03, b"!") + CALL, 0
    )
    np.testing.assert_array_equal(sink.streams[0].audio, decoded(PCM + PCM))
    assert sink.rejections == {"unknown frame type": 1, "invalid DTMF": 1}


def test_a_stream_says_why_it_ended(run_source):
    source = run_source(type="audiosocket", idle_s=1.5)
    source.connect().sendall(CALL)
    source.stream()
    for number, sent in enumerate([CALL, CALL[:-1]], 1):  # Asterisk hangs up by closing after a whole frame
        with source.connect() as connection:
            connection.sendall(sent)
        source.stream(number)
    assert [source.ended(number).ending for number in range(3)] == ["idle", "finished", "disconnected"]


def test_a_keyword_is_settled_when_audio_stops_and_the_call_goes_on(run_source):
    source = run_source(type="audiosocket")
    connection = source.connect()
    connection.sendall(CALL)
    assert eventually(lambda: source.stream().pauses) == [(1600, 0)]
    connection.sendall(CALL)
    source.close()
    assert (source.stream().clock, source.stream().ending) == (3200, "stopped")


def test_only_listed_senders_may_connect(run_source):
    source = run_source(type="audiosocket", allow="127.0.0.2")
    assert read_to_end(source.connect()) == HANG_UP
    source.connect("127.0.0.2").sendall(CALL)
    assert source.stream().details["sender"].startswith("127.0.0.2:")
    assert source.rejections == {"sender not allowed": 1}


@pytest.mark.parametrize("limit", ["connections", "streams"])
def test_a_call_beyond_a_limit_is_closed_and_the_one_in_progress_stays_whole(run_source, limit):
    source = run_source(type="audiosocket", max_connections=1 if limit == "connections" else 9)
    source.room = 1
    first = source.connect()
    first.sendall(CALL[:1000])
    source.stream()
    second = source.connect()
    second.sendall(CALL)
    assert read_to_end(second) == HANG_UP
    first.sendall(CALL[1000:] + END)
    np.testing.assert_array_equal(source.ended().audio, decoded(PCM))
    expected = (1, 0) if limit == "connections" else (0, 1)
    assert (source.rejections["too many connections"], source.refusals) == expected


def test_a_client_that_says_nothing_is_dropped(run_source):
    source = run_source(type="audiosocket", idle_s=0.1)
    assert read_to_end(source.connect()) == HANG_UP
    assert source.rejections == {"no greeting in time": 1}


def test_a_client_that_says_nothing_yields_its_place_to_a_call(run_source, monkeypatch):
    monkeypatch.setattr(tcp, "_YIELDS_ITS_PLACE_S", 0)
    source = run_source(type="audiosocket", max_connections=1)
    mute = source.connect()
    source.connect().sendall(CALL + END)
    assert source.ended().clock == 1600
    assert read_to_end(mute) == HANG_UP


def test_a_sender_far_ahead_of_real_time_waits_for_the_decoder_and_loses_nothing(run_source):
    source, pcm = run_source(type="audiosocket"), noise(120 * 16000)
    source.stuck = True
    sender = threading.Thread(target=source.connect().sendall, args=[audiosocket_call(pcm)], daemon=True)
    sender.start()
    fast = source.stream()
    source.connect().sendall(CALL + END)
    assert source.ended(1).clock == 1600
    assert fast.clock < 60 * 8000
    fast.stuck = False
    eventually(lambda: fast.clock == 120 * 8000)
    np.testing.assert_array_equal(fast.audio, decoded(pcm))


def test_a_sender_in_real_time_is_read_even_when_decoding_has_stopped():
    sink = RecordedSink()
    sink.stuck = True
    call = AudioSocketSession(sink, "pbx")
    for number in range(300):
        call.receive(CALL, 0.2 * number)
        assert not call.should_wait(0.2 * number + 0.06)


@pytest.mark.parametrize(("frame_bytes", "n_reports"), [(160, 1), (320, 0), (640, 1), (32000, 0)])
def test_another_codec_that_is_labelled_as_8_khz_linear_is_noticed(frame_bytes, n_reports):
    call = AudioSocketSession(sink := RecordedSink(), "pbx")
    for number in range(250):
        call.receive(GREETING + audiosocket(0x10, bytes(frame_bytes)), 0.02 * number)
    assert sink.rejections["audio comes at another rate than its frames say"] == n_reports


@given(st.integers(1, len(CALL)), st.integers(400, len(CALL)))
def test_a_call_that_is_split_anywhere_or_cut_short_gives_its_whole_frames(size, length):
    sink = RecordedSink()
    call = AudioSocketSession(sink, "pbx")
    for piece in cut(CALL[:length], size):
        call.receive(piece, 0)
    np.testing.assert_array_equal(sink.streams[0].audio, decoded(PCM)[: (length - 19) // 323 * 160])


@given(st.binary() | damaged(CALL))
def test_any_input_is_audio_or_malformed(data):
    sink = RecordedSink()
    call = AudioSocketSession(sink, "pbx")
    with contextlib.suppress(Malformed):
        call.receive(data, 0)
    call.end("malformed")
    assert all(stream.ending for stream in sink.streams)
    assert sum(2 * stream.clock for stream in sink.streams) <= len(data)
