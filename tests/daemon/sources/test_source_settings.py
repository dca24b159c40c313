"""A source's entry in the configuration."""

import re
import sys

import pytest
from rigs.sources import read_source
from rigs.wire import TWILIO_URL

from streamkws.errors import InputError

TWILIO = {"type": "twilio", "url": TWILIO_URL, "auth_token_env": "TOKEN"}


@pytest.mark.parametrize(
    ("entry", "address"),
    [
        ({"type": "rtp"}, "127.0.0.1:40000"),
        ({"type": "audiosocket"}, "127.0.0.1:9092"),
        (TWILIO, "127.0.0.1:8765"),
        ({"type": "wyoming"}, "127.0.0.1:10400"),
        ({"type": "wyoming", "listen": 7000}, "127.0.0.1:7000"),
        ({"type": "wyoming", "listen": "[::1]:7000"}, "[::1]:7000"),
    ],
)
def test_a_source_listens_on_loopback_unless_told_otherwise(tmp_path, entry, address):
    source = read_source(tmp_path, **entry)
    assert str(getattr(source, "server", source).listening) == address


def test_an_allow_list_applies_to_ipv4_senders_on_an_ipv6_socket(tmp_path):
    allows = read_source(tmp_path, type="rtp", allow=["192.0.2.0/24", "2001:db8::/32"]).listening.allows
    assert all(map(allows, ["192.0.2.7", "::ffff:192.0.2.7", "2001:db8::7"]))
    assert not any(map(allows, ["192.0.3.7", "::ffff:192.0.3.7", "::1"]))


@pytest.mark.parametrize(("entry", "warned"), [({}, True), ({"allow": "192.0.2.7"}, False)])
def test_a_port_that_is_open_to_everyone_gets_a_warning(tmp_path, caplog, entry, warned):
    read_source(tmp_path, type="rtp", listen="0.0.0.0:40000", **entry).listening.warn_if_open("line")
    assert ("anyone who can reach 0.0.0.0:40000" in caplog.text) == warned


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"type": "radio"}, '"type" must be one of microphone, rtp, audiosocket'),
        ({"type": "rtp", "device": "USB"}, 'unknown key "device"'),
        ({"type": "rtp", "listen": "pbx:70000"}, '"listen" must be a port, or like'),
        ({"type": "rtp", "listen": "²"}, '"listen" must be a port, or like'),
        ({"type": "rtp", "allow": []}, '"allow" must be a list of one or more'),
        ({"type": "rtp", "allow": "192.0.2.7/24"}, '"allow" must be like 192.0.2.7 or 192.0.2.0/24'),
        ({"type": "rtp", "payload_types": {96: "L16"}}, "payload type 96 must be PCMU, PCMA, G722"),
        ({"type": "rtp", "payload_types": {72: "PCMU"}}, "payload type 72 cannot be told from RTCP"),
        ({"type": "audiosocket", "idle_s": "nan"}, '"idle_s" must be a number from 0.1'),
        ({"type": "pipe", "channels": 2, "channel": 3}, '"channel" must be a whole number from 1 to 2'),
        ({"type": "pipe", "format": "mp3"}, '"format" must be one of s16le'),
        ({"type": "file", "path": "absent.wav"}, "absent.wav: No such file"),
        ({"type": "twilio", "url": TWILIO_URL}, 'needs either "auth_token_file" or "auth_token_env"'),
        (TWILIO | {"url": "https://kws.example.org"}, '"url" must be the url of the TwiML'),
        (TWILIO | {"tls_key": "key.pem"}, 'give both "tls_certificate" and "tls_key"'),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, entry, message):
    with pytest.raises(InputError, match=rf"source\.yaml:1: .*{re.escape(message)}"):
        read_source(tmp_path, **entry)


@pytest.mark.parametrize(
    ("entry", "module", "extra"),
    [
        (TWILIO, "websockets", "twilio"),
        ({"type": "wyoming", "discovery": True}, "zeroconf", "discovery"),
        ({"type": "rtp", "payload_types": {9: "G722"}}, "G722", "g722"),
    ],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, entry, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=re.escape(f'pip install "streamkws[{extra}]"')):
        read_source(tmp_path, **entry)


@pytest.mark.parametrize("kind", ["rtp", "audiosocket"])
def test_a_second_daemon_cannot_take_the_port(run_source, tmp_path, kind):
    port = run_source(type=kind).port
    with pytest.raises(InputError, match=rf"cannot listen on 127\.0\.0\.1:{port}: Address already in use"):
        read_source(tmp_path, type=kind, listen=port).prepare()
