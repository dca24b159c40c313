"""The control socket's parser."""

import json
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from rigs import wire

from streamkws.daemon.control.commands import DaemonCommands
from streamkws.daemon.control.requests import MAX_TEXT, parse_request
from streamkws.errors import InputError

COMMANDS = DaemonCommands(None, None, SimpleNamespace(worker=None), lambda: {}).table
ADD = {"command": "add", "phrase": "stop", "source": "pbx", "phones": ["S T AA P"], "fa_per_hour": 1}
KINDS = {"phrase": str, "source": str, "phones": list, "fa_per_hour": int | float}


def parse(request):
    return parse_request(json.dumps(request).encode(), COMMANDS)


@given(st.binary(max_size=40) | wire.damaged(json.dumps(ADD).encode()) | wire.altered(ADD).map(json.dumps))
@example(b"[" * 60_000)
@example(b'{"command": "mute", "seconds": ' + b"9" * 60_000 + b"}")
@example(b'{"command": ["add"]}')
def test_a_request_is_either_refused_or_has_the_right_types(data):
    with suppress(InputError):
        command, arguments = parse_request(data.encode() if isinstance(data, str) else data, COMMANDS)
        assert command is COMMANDS["add"]
        assert all(isinstance(value, KINDS[name]) for name, value in arguments.items())
        assert 0 < len(arguments["phrase"]) <= MAX_TEXT


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        ({"command": "mute"}, "missing a required argument: 'seconds'"),
        ({"command": "mute", "seconds": 1, "soruce": "pbx"}, "unexpected keyword argument 'soruce'"),
        ({"command": "mute", "seconds": float("nan")}, '"seconds" must be a number from 0 to 86400'),
        ({"command": "mute", "seconds": True}, '"seconds" must be a number'),
        ({"command": "reload", "force": "no"}, '"force" must be true or false'),
        ({"command": "add", "phrase": "a" + " " * MAX_TEXT}, '"phrase" must be text'),
        ({"command": "add", "phrase": "a\ud83d"}, '"phrase" must be text'),
        ({"command": "halt"}, "is one of: status, list,"),
    ],
)
def test_a_mistake_is_named(sent, message):
    with pytest.raises(InputError, match=message):
        parse(sent)
