"""Answers requests. Each is a JSON object with a "command", whose other fields are its arguments."""

import functools
import inspect
import json
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import zmq

from streamkws.daemon.resources import Resources
from streamkws.daemon.threads import MainLoop, Worker
from streamkws.errors import InputError

log = logging.getLogger(__name__)

MAX_TEXT, MAX_TEXTS = 1000, 32
MAX_SECONDS = 86_400
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")  # JSON can spell half a character, which UTF-8 cannot

Answer = Mapping[str, object]

QUEUED_MESSAGES = 16  # for each client; one that does not read loses the answers beyond these


@dataclass(frozen=True)
class RequestHandler:
    """Says how a command is run. The parameters of `run` are the fields that its request takes.

    A slow one runs outside the main thread, and waits for the others unless it has a `worker` of its own.
    """

    run: Callable[..., Answer]
    is_slow: bool = False
    worker: Worker | None = None


def _is_text(value: object) -> bool:
    is_sized = isinstance(value, str) and bool(value.strip()) and len(value) <= MAX_TEXT
    return is_sized and not _NOT_TEXT.search(str(value))


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and len(value) <= MAX_TEXTS and all(map(_is_text, value))


def _is_number(highest: float, value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= highest


_TEXT = _is_text, f"text of 1 to {MAX_TEXT} characters"
_TEXTS = _is_texts, f"a list of up to {MAX_TEXTS} texts"
_SEQ = (lambda value: type(value) is int and 0 < value < 2**62), "a whole number from 1"
_FLAG = (lambda value: type(value) is bool), "true or false"
_FIELDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "source": _TEXT,
    "name": _TEXT,
    "phrase": _TEXT,
    "run": _TEXT,
    "profile": _TEXT,
    "stream": _TEXT,
    "sounds_like": _TEXTS,
    "phones": _TEXTS,
    "fa_per_hour": (lambda value: _is_number(1e9, value) and value > 0, "a number above 0"),
    "seconds": (partial(_is_number, MAX_SECONDS), f"a number from 0 to {MAX_SECONDS}"),
    "within": (partial(_is_number, 1e12), "a number of seconds"),
    "first": _SEQ,
    "seq": _SEQ,
    "force": _FLAG,
    "right": _FLAG,
}


def parse_request(
    data: bytes, commands: Mapping[str, RequestHandler]
) -> tuple[RequestHandler, dict[str, object]]:
    """Returns the command's handler and its checked arguments. A null field counts as left out."""
    try:
        request = json.loads(data.decode())
    except (ValueError, RecursionError) as error:
        raise InputError("a request must be JSON, in UTF-8") from error
    name = request.pop("command", None) if isinstance(request, dict) else None
    if not isinstance(name, str) or name not in commands:
        raise InputError(f'a request must be an object whose "command" is one of: {", ".join(commands)}')
    arguments = {field: value for field, value in request.items() if value is not None}
    try:
        inspect.signature(commands[name].run).bind(**arguments)
    except TypeError as error:
        raise InputError(f"{name}: {error}") from error
    for field, value in arguments.items():
        is_valid, expected = _FIELDS[field]
        if not is_valid(value):
            raise InputError(f'{name}: "{field}" must be {expected}')
    return commands[name], arguments


class Responder:
    """Answers REQ and DEALER clients on a ROUTER socket, which never has to wait for one."""

    def __init__(
        self, resources: Resources, loop: MainLoop, worker: Worker, commands: Mapping[str, RequestHandler]
    ) -> None:
        self._mailbox, self._worker, self._commands = loop.mailbox, worker, commands
        self.socket = resources.socket(zmq.ROUTER, QUEUED_MESSAGES)
        self.admits: Callable[[zmq.Frame], bool] = lambda _request: True
        loop.watch(self.socket, self._read)

    def _read(self) -> None:
        *route, request = self.socket.recv_multipart(copy=False)
        reply = functools.partial(self._reply, route)
        try:
            if not self.admits(request):
                raise InputError('this key is no longer among the "allowed_keys"')
            command, arguments = parse_request(request.bytes, self._commands)
            worker = command.worker or self._worker
            if command.is_slow and worker.is_full():
                raise InputError("too many commands are waiting; try again later")
        except InputError as error:
            reply(_failure(error))
            return
        run = functools.partial(outcome, functools.partial(command.run, **arguments))
        if command.is_slow:
            worker.submit(lambda: self._mailbox.post(functools.partial(reply, run())))
        else:
            reply(run())

    def _reply(self, route: list[zmq.Frame], answer: Answer) -> None:
        self.socket.send_multipart([*route, json.dumps(answer).encode()])


def outcome(run: Callable[[], Answer]) -> Answer:
    try:
        return {"ok": True, **run()}
    except InputError as error:
        return _failure(error)
    except Exception as error:  # a bug in one command is no reason to end every call
        log.exception("a command failed")
        return _failure(f"internal error: {error!r}")


def _failure(error: object) -> Answer:
    return {"ok": False, "error": str(error)}
