"""RTP from ffmpeg, and from senders whose every packet and moment the test chooses."""

import socket
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rigs import demo
from rigs.processes import eventually
from rigs.sources import RecordedSink
from rigs.wire import cut, damaged, decoded, ffmpeg, noise, rtp, rtp_call

from streamkws.daemon.sources.rtp.call import RETRY_S, PortContext
from streamkws.daemon.sources.rtp.payloads import default_types
from streamkws.daemon.sources.rtp.senders import Senders

MULAW = noise(160 * 30)
PAYLOADS, AUDIO = cut(MULAW, 160), decoded(MULAW, "ULAW")
ALICE, BOB = ("127.0.0.1", 5000), ("127.0.0.1", 5002)


class Port(RecordedSink):
    """An RTP source without its socket, on the test's clock."""

    def __init__(self, max_senders=10):
        super().__init__()
        self.now_s = 100.0
        context = PortContext(self, default_types(), 0.08, 10, lambda kind: self.rejected(f"type {kind}"))
        self.senders = Senders(context, lambda _host: True, max_senders)

    def send(self, *packets, sender=ALICE, every_s=0.02):
        for packet in packets:
            self.senders.receive(packet, sender, self.now_s)
            self.wait(every_s)
        return self

    def wait(self, seconds):
        self.now_s += seconds
        self.senders.tick(self.now_s)

    def only_stream(self):
        self.senders.end(self.now_s)
        (stream,) = self.streams
        return stream


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoding", "sample_rate", "payload_type", "codec"),
    [
        ("mulaw", 8000, 0, "PCMU"),
        ("alaw", 8000, 8, "PCMA"),
        ("g722", 16000, 9, "G722"),
        ("s16be", 44100, 11, "L16"),
        ("s16be", 16000, 96, "L16"),
    ],
)
def test_what_ffmpeg_sends_is_decoded_exactly_as_ffmpeg_decodes_it(
    run_source, tmp_path, encoding, sample_rate, payload_type, codec
):
    source = run_source(type="rtp", payload_types={96: "L16/16000"})
    encoded, rate = tmp_path / "encoded", [] if encoding == "g722" else ["-ar", sample_rate]
    ffmpeg("-ss", 2, "-t", 1, "-i", demo.PATH, "-ar", sample_rate, "-f", encoding, encoded)
    reading = ["-f", encoding, *rate, "-i", encoded]
    expected = decoded(ffmpeg(*reading, "-f", "s16le", "-"))
    url = f"rtp://127.0.0.1:{source.port}?rtcpport={source.port}&localaddr=127.0.0.1"
    ffmpeg(*reading, "-c", "copy", "-payload_type", payload_type, "-f", "rtp", url)
    stream = source.stream()
    eventually(lambda: stream.clock >= len(expected))
    assert (stream.sample_rate, stream.details["codec"]) == (sample_rate, codec)
    np.testing.assert_array_equal(stream.audio, expected)
    assert not source.rejections


def test_only_listed_senders_are_heard(run_source):
    source = run_source(type="rtp", allow=["127.0.0.2", "127.1.0.0/16"])
    for sender in ("127.0.0.1", "127.1.2.3"):
        connection = source.connect(sender, socket.SOCK_DGRAM)
        for packet in rtp_call(PAYLOADS):
            connection.send(packet)
    eventually(lambda: source.stream().clock == len(AUDIO))
    assert [stream.details["sender"].partition(":")[0] for stream in source.streams] == ["127.1.2.3"]
    assert source.rejections == {"sender not allowed": len(PAYLOADS)}


def test_an_unknown_payload_type_is_counted_and_explained_once(run_source, caplog):
    source = run_source(type="rtp")
    connection = source.connect(kind=socket.SOCK_DGRAM)
    for packet in rtp_call(PAYLOADS, kind=111):
        connection.send(packet)
    eventually(lambda: source.rejections["unknown payload type"] == len(PAYLOADS))
    assert not source.streams
    assert caplog.text.count('ignoring payload type 111: name its codec under "payload_types"') == 1


@given(st.lists(st.integers(0, 3), min_size=30, max_size=30), st.integers(-30, 0), st.integers(-4800, 0))
def test_reordering_duplicates_and_wrap_around_change_nothing(delays, sequence, timestamp):
    packets = rtp_call(PAYLOADS, sequence, timestamp)
    port = Port()
    for number in sorted(range(30), key=lambda number: number + delays[number]):
        port.send(packets[number], every_s=0)
        port.send(*[packets[number]] * (number % 7 == 6), every_s=0)
        port.wait(0.015)
    np.testing.assert_array_equal(port.only_stream().audio, AUDIO)
    assert not port.rejections


def test_a_short_loss_is_concealed_and_the_rest_stays_in_place():
    tone = (8000 * np.sin(2 * np.pi * 250 * np.arange(4800) / 16000)).astype(">i2")
    packets = [rtp(n, 320 * n, payload, kind=118) for n, payload in enumerate(cut(tone.tobytes(), 640))]
    port = Port().send(*packets[:8], *packets[9:], packets[8])
    stream, hole = port.only_stream(), slice(8 * 320, 9 * 320)
    np.testing.assert_array_equal(np.delete(stream.audio, hole), np.delete(tone / 32768, hole))
    assert np.corrcoef(stream.audio[hole], tone[hole])[0, 1] > 0.95
    assert (stream.pauses, stream.losses, port.rejections) == ([], [], {"packets missing": 1})


def test_a_long_loss_is_reported_with_its_exact_length():
    packets = rtp_call(PAYLOADS)
    stream = Port().send(*packets[:8], *packets[24:]).only_stream()
    assert stream.losses == [(8 * 160, 16 * 160)]
    np.testing.assert_array_equal(stream.audio[24 * 160 :], AUDIO[24 * 160 :])


@pytest.mark.parametrize(("silent_s", "pauses"), [(0.3, 0), (7, 1)])
def test_suppressed_silence_counts_on_the_clock_and_comfort_noise_is_not_audio(silent_s, pauses):
    gap = round(silent_s * 8000)
    port = Port().send(*rtp_call(PAYLOADS[:10]), rtp(10, 1600, b"\x40", kind=13))
    stream = port.send(*rtp_call(PAYLOADS[10:], 11, 1600 + gap)).only_stream()
    np.testing.assert_array_equal(stream.audio, np.insert(AUDIO, 1600, np.zeros(gap)))
    assert (len(stream.pauses), stream.losses) == (pauses, [])


def test_a_keyword_before_a_silence_is_settled_without_waiting_for_more_packets():
    port = Port().send(*rtp_call(PAYLOADS))
    port.wait(0.3)
    assert port.streams[0].pauses == []
    port.wait(0.3)
    assert (port.streams[0].pauses, port.streams[0].ending) == ([(len(AUDIO), 0)], None)
    port.wait(10)
    assert port.streams[0].ending == "idle"


def test_each_key_press_is_one_digit_and_never_audio():
    def press(sequence, timestamp, event):
        payloads = [struct.pack("!BBH", event, 10, 160)] + 3 * [struct.pack("!BBH", event, 0x80 | 10, 320)]
        return [rtp(sequence + n, timestamp, payload, kind=101) for n, payload in enumerate(payloads)]

    port = Port().send(*rtp_call(PAYLOADS[:10]), *press(10, 1600, 5), *press(14, 2000, 5))
    stream = port.send(*press(18, 2400, 11), *rtp_call(PAYLOADS[10:], 22, 2800)).only_stream()
    assert [digit for _, digit in stream.digits] == ["5", "5", "#"]
    np.testing.assert_array_equal(stream.audio, np.insert(AUDIO, 1600, np.zeros(1200)))


@pytest.mark.parametrize("ssrc", [1, 2])
def test_a_sender_that_restarts_its_counters_or_changes_ssrc_keeps_its_stream(ssrc):
    port = Port().send(*rtp_call(PAYLOADS[:15]), *rtp_call(PAYLOADS[15:], 40_000, 3_000_000_000, ssrc=ssrc))
    np.testing.assert_array_equal(port.only_stream().audio, AUDIO)


def test_the_wait_between_two_ssrcs_counts_on_the_clock():
    port = Port().send(*rtp_call(PAYLOADS[:15]))
    port.wait(2)
    stream = port.send(*rtp_call(PAYLOADS[15:], ssrc=2)).only_stream()
    assert stream.clock - len(AUDIO) == pytest.approx(2 * 8000, abs=161)


def test_each_packet_is_decoded_by_its_own_payload_type():
    port = Port().send(*rtp_call(PAYLOADS[:15]), *rtp_call(PAYLOADS[15:], 15, 2400, kind=8))
    port.send(*[rtp(30 + n, 4800 + 80 * n, payload, kind=118) for n, payload in enumerate(PAYLOADS)])
    narrow, wide = port.streams
    np.testing.assert_array_equal(narrow.audio, np.append(AUDIO[:2400], decoded(MULAW[2400:], "ALAW")))
    np.testing.assert_array_equal(wide.audio, decoded(MULAW, endian="BIG"))
    assert (narrow.ending, wide.sample_rate) == ("format changed", 16000)


@pytest.mark.parametrize(("sender", "ssrc"), [(BOB, 1), (ALICE, 2)])
def test_each_sender_on_a_port_has_its_own_stream_and_origin(sender, ssrc):
    first, second = rtp_call(PAYLOADS), rtp_call(PAYLOADS[:9:-1], 500, 77_777, ssrc=ssrc)
    port = Port().send(*first[:10])
    for one, other in zip(first[10:], second, strict=True):
        port.send(one, every_s=0).send(other, sender=sender)
    np.testing.assert_array_equal(port.streams[0].audio, AUDIO)
    np.testing.assert_array_equal(port.streams[1].audio, decoded(b"".join(PAYLOADS[:9:-1]), "ULAW"))


def test_contributors_extensions_padding_and_rtcp_are_skipped():
    extras = bytes(8) + struct.pack("!HH", 0xBEDE, 3) + bytes(12)
    packets = rtp_call([extras + payload + b"\0\0\3" for payload in PAYLOADS], flags=0xB2)
    port = Port().send(*packets[:9], struct.pack("!BBHI", 0x80, 201, 1, 1), *packets[9:])
    np.testing.assert_array_equal(port.only_stream().audio, AUDIO)
    assert not port.rejections


def test_senders_beyond_the_limit_are_turned_away():
    port = Port(max_senders=1).send(*rtp_call(PAYLOADS)).send(*rtp_call(PAYLOADS), sender=BOB)
    assert port.only_stream().details["sender"] == "127.0.0.1:5000"
    assert set(port.rejections) == {"too many senders"}


def test_a_refused_sender_is_asked_about_seldom_and_gets_in_when_there_is_room():
    port = Port()
    port.room = 0
    port.send(*rtp_call(PAYLOADS))
    port.room = 1
    port.wait(RETRY_S)
    np.testing.assert_array_equal(port.send(*rtp_call(PAYLOADS, 30, 4800)).only_stream().audio, AUDIO)
    assert port.refusals == 1


def linear_call(kind, ticks, n_bytes, n_packets=250):
    """Packets whose timestamps step by `ticks`, and all their samples."""
    payloads = cut(data := noise(n_bytes * n_packets), n_bytes)
    packets = [rtp(n, ticks * n - 5000, payload, kind=kind) for n, payload in enumerate(payloads)]
    return packets, decoded(data, endian="BIG")


@pytest.mark.parametrize(("kind", "packet_ms"), [(10, 20), (11, 20), (10, 10), (11, 40)])
def test_asterisks_slin_is_noticed_by_its_clock_and_heard_at_8_khz(kind, packet_ms):
    packets, audio = linear_call(kind, 8 * packet_ms, 16 * packet_ms, 5000 // packet_ms)
    port = Port().send(*packets, every_s=packet_ms / 1000)
    mistaken, stream = port.streams
    assert (mistaken.ending, stream.sample_rate) == ("format changed", 8000)
    assert len(stream.audio) > 2.7 * 8000
    np.testing.assert_array_equal(stream.audio, audio[-len(stream.audio) :])
    assert port.rejections == {"payload type of 44.1 kHz with a clock of 8 kHz": 1}


@pytest.mark.parametrize(
    ("kind", "ticks", "n_bytes"),
    [
        (118, 160, 320),
        (118, 960, 1920),
        (11, 320, 640),
        (0, 320, 320),
        (0, 160, 320),
        (118, 320, 1280),
        (8, 160, 20),
    ],
    ids=["8 for 16 kHz", "48 for 16", "16 for 44.1", "16 for 8", "linear for mu-law", "stereo", "G.729"],
)
def test_any_other_clock_that_contradicts_its_payload_type_is_reported_once(kind, ticks, n_bytes):
    port = Port().send(*linear_call(kind, ticks, n_bytes)[0])
    assert port.rejections == {"clock contradicts payload type": 1}


def test_slin_that_comes_in_bursts_is_noticed_too():
    port, packets = Port(), linear_call(11, 160, 320)[0]
    for first in range(0, 250, 25):
        port.send(*packets[first : first + 25], every_s=0).wait(0.5)
    assert [stream.sample_rate for stream in port.streams] == [44100, 8000]


def test_jitter_stalls_bursts_and_suppressed_silence_are_not_taken_for_a_wrong_clock():
    port, packets = Port(), linear_call(11, 882, 1764, 900)[0]
    for packet, wait_s in zip(packets[:300], np.random.default_rng(0).exponential(0.02, 300), strict=True):
        port.send(packet, every_s=wait_s)
    for first in range(300, 600, 10):  # a sender that stops its clock while it is silent
        port.send(*packets[first : first + 10]).wait(0.9)
    port.send(*packets[600:], every_s=0)
    spurts = [rtp(n, 160 * n + 800 * (n // 3), PAYLOADS[0]) for n in range(600)]
    for first in range(0, 600, 3):
        port.send(*spurts[first : first + 3], sender=BOB).wait(0.1)
    assert ([stream.sample_rate for stream in port.streams], port.rejections) == ([44100, 8000], {})


ODD_PACKETS = st.builds(
    rtp,
    st.integers(0, 40) | st.integers(0, 2**16),
    st.integers(0, 8000) | st.integers(0, 2**32),
    st.binary(max_size=9),
    st.sampled_from([0, 8, 9, 10, 13, 101, 118, 120]),
    st.integers(1, 2),
    st.just(0x80) | st.integers(0x80, 0xBF),
)


@pytest.mark.slow
@given(st.lists(st.binary() | damaged(rtp(6, 960, PAYLOADS[0])) | ODD_PACKETS, min_size=25, max_size=25))
def test_no_datagram_disturbs_another_sender(garbage):
    port, packets = Port(), rtp_call(PAYLOADS)
    port.send(*packets[:5]).send(*packets[:5], sender=BOB)
    for packet, datagram in zip(packets[5:], garbage, strict=True):
        port.send(packet, every_s=0).send(datagram, sender=BOB)
    port.senders.end(port.now_s)
    np.testing.assert_array_equal(port.streams[0].audio, AUDIO)
    assert all(stream.ending for stream in port.streams)
