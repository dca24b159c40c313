"""A socket that answers requests."""

import functools
import json
import logging
from collections.abc import Callable, Mapping

import zmq

from streamkws.daemon.claims import Claims
from streamkws.daemon.loop import Loop
from streamkws.daemon.requests import Answer, Command, parse_request
from streamkws.daemon.worker import Worker
from streamkws.errors import InputError

log = logging.getLogger(__name__)

QUEUED_MESSAGES = 16  # for each client; one that does not read loses the answers beyond these


class Responder:
    """A ROUTER, so that it never waits for a client. REQ and DEALER sockets can both ask."""

    def __init__(self, claims: Claims, loop: Loop, worker: Worker, commands: Mapping[str, Command]) -> None:
        self._mailbox, self._worker, self._commands = loop.mailbox, worker, commands
        self.socket = claims.socket(zmq.ROUTER, QUEUED_MESSAGES)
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
