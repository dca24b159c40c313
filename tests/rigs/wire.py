"""What senders put on the wire, written without the code under test."""

import base64
import hmac
import io
import json
import struct
import subprocess
import uuid

import numpy as np
import soundfile
from hypothesis import strategies as st
from websockets.frames import Frame, Opcode

from rigs.processes import PATIENCE_S, require

CALL_UUID = "40325ec2-5efd-4bd3-805f-53576e581d13"
HANG_UP = bytes(3)  # in AudioSocket
TWILIO_URL, TWILIO_TOKEN = "wss://kws.example.org/twilio", "12345"


def noise(n_bytes, seed=0):
    return np.random.default_rng(seed).bytes(n_bytes)


def cut(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def decoded(data, subtype="PCM_16", endian="LITTLE"):
    """As libsndfile, and so `spot`, reads these samples."""
    layout = {"format": "RAW", "subtype": subtype, "endian": endian, "samplerate": 8000, "channels": 1}
    return soundfile.read(io.BytesIO(data), dtype="float32", **layout)[0]


def ffmpeg(*args):
    require("ffmpeg")
    command = ["ffmpeg", "-v", "error", "-nostdin", *map(str, args)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=PATIENCE_S).stdout


def rtp(sequence, timestamp, payload, kind=0, ssrc=1, flags=0x80):
    return struct.pack("!BBHII", flags, kind, sequence % 2**16, timestamp % 2**32, ssrc) + payload


def rtp_call(payloads, sequence=0, timestamp=0, **header):
    """Packets of 20 ms."""
    return [rtp(sequence + n, timestamp + 160 * n, payload, **header) for n, payload in enumerate(payloads)]


def audiosocket(kind, payload=b""):
    return struct.pack("!BH", kind, len(payload)) + payload


def audiosocket_call(pcm, kind=0x10, identity=CALL_UUID):
    """Without its end."""
    frames = [audiosocket(kind, payload) for payload in cut(pcm, 320)]
    return b"".join([audiosocket(0x01, uuid.UUID(identity).bytes), *frames])


def twilio_signature(url=TWILIO_URL, token=TWILIO_TOKEN):
    return base64.b64encode(hmac.digest(token.encode(), url.encode(), "sha1")).decode()


def twilio_request():
    return (
        "GET /twilio HTTP/1.1\r\nHost: kws.example.org\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n"
        f"X-Twilio-Signature: {twilio_signature()}\r\n\r\n"
    ).encode()


def framed(*messages):
    """As a WebSocket client sends them."""
    return b"".join(Frame(Opcode.TEXT, message.encode()).serialize(mask=True) for message in messages)


def twilio_start(tracks=("inbound",), **more):
    layout = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
    start = {"streamSid": "MZ1", "accountSid": "AC1", "callSid": "CA1", "tracks": tracks}
    start |= {"customParameters": {}, "mediaFormat": layout, **more}
    return json.dumps({"event": "start", "sequenceNumber": "1", "start": start, "streamSid": "MZ1"})


def twilio_media(number, mulaw, track="inbound"):
    """The packet of 20 ms with this number."""
    media = {"track": track, "chunk": str(number + 1), "timestamp": str(5 + 20 * number)}
    media["payload"] = base64.b64encode(mulaw).decode()
    return json.dumps({"event": "media", "sequenceNumber": "2", "media": media, "streamSid": "MZ1"})


TWILIO_STOP = json.dumps({"event": "stop", "stop": {"callSid": "CA1"}, "streamSid": "MZ1"})

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=4,
)


@st.composite
def damaged(draw, data):
    """`data` cut short, or with a stretch replaced by random bytes or by far too many."""
    start = draw(st.integers(0, len(data)))
    stop = draw(st.sampled_from([start, start + 1, start + 4, len(data)]))
    filling = draw(st.binary(max_size=16) | st.binary(min_size=1, max_size=1).map(lambda byte: byte * 70_000))
    return data[:start] + filling + data[stop:]


@st.composite
def altered(draw, message):
    """A JSON object with one value, at any depth, removed or replaced."""
    key = draw(st.sampled_from(sorted(message)))
    others = {name: value for name, value in message.items() if name != key}
    if isinstance(message[key], dict) and message[key] and draw(st.integers(0, 4)):
        return others | {key: draw(altered(message[key]))}
    return others | draw(st.fixed_dictionaries({}, optional={key: JSON_VALUES}))
