"""Twilio Media Streams, from the `websockets` library's client."""

import contextlib
import json
import ssl
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rigs import wire
from rigs.processes import PATIENCE_S, require
from rigs.sources import RecordedSink, read_source, read_to_end
from rigs.wire import TWILIO_STOP, TWILIO_TOKEN, TWILIO_URL, twilio_media, twilio_signature, twilio_start
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from streamkws.daemon.sources.rejections import Malformed
from streamkws.daemon.sources.twilio.session import TwilioSession
from streamkws.errors import InputError

pytestmark = pytest.mark.slow

MULAW = wire.noise(160 * 30)
PAYLOADS, AUDIO = wire.cut(MULAW, 160), wire.decoded(MULAW, "ULAW")
MEDIA = [twilio_media(number, payload) for number, payload in enumerate(PAYLOADS)]
DTMF = json.dumps({"event": "dtmf", "dtmf": {"track": "inbound_track", "digit": "7"}})
REQUEST = wire.twilio_request()
SIGNATURE = twilio_signature()


@pytest.fixture
def run_twilio(run_source, tmp_path):
    (tmp_path / "token").write_text(TWILIO_TOKEN + "\n")
    return lambda **more: run_source(type="twilio", url=TWILIO_URL, auth_token_file="token", **more)


def dial(source, signature=SIGNATURE, tls=None):
    headers = {"X-Twilio-Signature": signature} if signature else {}
    url = f"{'wss' if tls else 'ws'}://127.0.0.1:{source.port}/twilio"
    return connect(url, additional_headers=headers, ssl=tls, proxy=None, open_timeout=PATIENCE_S)


def send(websocket, *messages):
    """The code that the server then closes with."""
    with pytest.raises(ConnectionClosed) as closed:
        for message in messages:
            websocket.send(message)
        websocket.recv(PATIENCE_S)
    return closed.value.rcvd and closed.value.rcvd.code


def receive(*pieces):
    """What a call makes of these bytes, whether or not they are malformed."""
    sink = RecordedSink()
    call = TwilioSession(sink, "twilio", SIGNATURE.__eq__)
    with contextlib.suppress(Malformed):
        for piece in pieces:
            call.receive(piece, 0)
    call.end("finished")
    return sink


def test_each_track_of_a_call_is_a_stream_of_its_own(run_twilio):
    source = run_twilio()
    start = twilio_start(["inbound", "outbound"], customParameters={"agent": "17", "forged": "a\nb"})
    outbound = [twilio_media(number, payload, "outbound") for number, payload in enumerate(PAYLOADS[::-1])]
    media = [message for pair in zip(MEDIA, outbound, strict=True) for message in pair]
    with dial(source) as websocket:
        assert send(websocket, '{"event": "connected"}', start, *media, DTMF, TWILIO_STOP) == 1000
    first, second = source.ended(0), source.ended(1)
    assert (first.identity, second.identity) == ("MZ1-inbound", "MZ1-outbound")
    del second.details["sender"]
    assert second.details == {"track": "outbound", "call_sid": "CA1", "parameter_agent": "17"}
    np.testing.assert_array_equal(first.audio, AUDIO)
    np.testing.assert_array_equal(second.audio, wire.decoded(b"".join(PAYLOADS[::-1]), "ULAW"))
    assert (first.digits, second.digits, first.ending) == ([(len(AUDIO), "7")], [], "finished")


@pytest.mark.parametrize(
    ("signature", "cause"),
    [
        (None, "no signature"),
        (twilio_signature(token="another"), "bad signature"),
        (twilio_signature(url="wss://kws.example.org/another"), "bad signature"),
    ],
)
def test_a_request_that_twilio_did_not_sign_is_forbidden(run_twilio, signature, cause):
    source = run_twilio()
    with pytest.raises(InvalidStatus, match="403"), dial(source, signature):
        pass
    assert (source.rejections, source.streams) == ({cause: 1}, [])


def test_a_new_token_applies_to_the_next_call(run_twilio, tmp_path):
    source = run_twilio()
    (tmp_path / "token").write_text("renewed")
    with dial(source, twilio_signature(TWILIO_URL + "/", "renewed")) as websocket:
        assert send(websocket, TWILIO_STOP) == 1000
    with pytest.raises(InvalidStatus, match="403"), dial(source):
        pass


def test_a_token_may_be_saved_as_windows_saves_it(run_twilio, tmp_path):
    (tmp_path / "token").write_text(TWILIO_TOKEN + "\r\n", "utf-8-sig")
    with dial(run_twilio()) as websocket:
        assert send(websocket, TWILIO_STOP) == 1000


@pytest.mark.parametrize("saved", [b'"s3cret"', b"TWILIO_AUTH_TOKEN=s3cret", "s3cret".encode("utf-16")])
def test_a_file_that_holds_more_than_the_token_is_refused_before_any_call(run_twilio, tmp_path, saved):
    (tmp_path / "token").write_bytes(saved)
    with pytest.raises(InputError, match="must hold only the auth token") as error:
        run_twilio()
    assert "s3cret" not in str(error.value)


def test_a_token_given_in_place_of_its_variable_is_not_repeated(tmp_path):
    source = read_source(tmp_path, type="twilio", url=TWILIO_URL, auth_token_env="s3cret")
    with pytest.raises(InputError, match=r"source\.yaml:1: the variable .* holds nothing") as error:
        source.prepare()
    assert "s3cret" not in str(error.value) + repr(source)


def test_tls_is_served_and_a_renewed_certificate_does_not_end_a_call(run_twilio, tmp_path):
    def issue():
        require("openssl")
        command = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out chain.pem -subj /CN=kws"
        address = ["-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*command.split(), *address], cwd=tmp_path, check=True, capture_output=True)
        return ssl.create_default_context(cafile=tmp_path / "chain.pem")

    old = issue()
    source = run_twilio(tls_certificate="chain.pem", tls_key="key.pem")
    with dial(source, tls=old) as first, dial(source, tls=issue()) as second:
        plain = source.connect()
        plain.sendall(REQUEST)
        assert b"HTTP" not in read_to_end(plain)
        for number, websocket in enumerate((first, second)):
            assert send(websocket, twilio_start(), *MEDIA, TWILIO_STOP) == 1000
            np.testing.assert_array_equal(source.ended(number).audio, AUDIO)
    assert source.rejections == {"TLS failed": 1}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("{", "invalid JSON"),
        ("[" * 60_000, "invalid JSON"),
        ("x" * 70_000, "oversized message"),
        (MEDIA[0], "media for a track that did not start"),
        (MEDIA[0].replace('"payload": "', '"payload": "*'), "invalid media"),
        (twilio_start(mediaFormat={"encoding": "audio/x-alaw"}), "unsupported audio format"),
        (twilio_start(streamSid="a/b\n"), "invalid message"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_or_stalled_client_never_disturbs_another(run_twilio, message, cause):
    source = run_twilio()
    source.connect().sendall(REQUEST[:50])
    with dial(source) as good, dial(source) as bad:
        good.send(twilio_start())
        send(bad, message)
        send(good, *MEDIA, TWILIO_STOP)
    np.testing.assert_array_equal(source.ended().audio, AUDIO)
    assert source.rejections == {cause: 1}


def test_a_call_with_room_for_only_one_track_is_told_to_try_later(run_twilio):
    source = run_twilio()
    source.room = 1
    with dial(source) as websocket:
        assert send(websocket, twilio_start(["inbound", "outbound"])) == 1013
    assert source.ended().ending == "refused"


def test_audio_that_twilio_discarded_still_counts_on_the_clock():
    (stream,) = receive(REQUEST, wire.framed(twilio_start(), *MEDIA[:5], *MEDIA[25:])).streams
    assert stream.losses == [(800, 3200)]
    np.testing.assert_array_equal(stream.audio[4000:], AUDIO[4000:])


@given(st.integers(1, 2000))
def test_a_call_may_be_split_anywhere(size):
    (stream,) = receive(REQUEST, *wire.cut(wire.framed(twilio_start(), *MEDIA[:5]), size)).streams
    np.testing.assert_array_equal(stream.audio, AUDIO[:800])


@given(st.binary() | wire.damaged(REQUEST) | wire.damaged(REQUEST + wire.framed(twilio_start(), MEDIA[0])))
def test_any_bytes_are_a_signed_call_or_malformed(data):
    streams = receive(*wire.cut(data, 16384)).streams
    assert all(stream.ending for stream in streams)
    assert SIGNATURE.encode() in data or not streams


@given(*(wire.altered(json.loads(message)) for message in (twilio_start(), MEDIA[1], DTMF)))
def test_any_json_is_a_call_or_malformed(start, media, dtmf):
    for messages in ([start], [json.loads(twilio_start()), media], [json.loads(twilio_start()), dtmf]):
        for stream in receive(REQUEST, wire.framed(*map(json.dumps, messages))).streams:
            assert stream.ending and stream.clock <= 160 and stream.identity.isprintable()
