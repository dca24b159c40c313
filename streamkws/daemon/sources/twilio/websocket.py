"""Opens a WebSocket, but only for a signed request. The `websockets` library does the framing."""

import logging
from collections.abc import Callable, Iterator
from http import HTTPStatus

from websockets.exceptions import PayloadTooBig
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from streamkws.daemon.sources import rejections
from streamkws.daemon.sources.rejections import Malformed

MAX_REQUEST_BYTES = 16384
MAX_MESSAGE_BYTES = 65536

_DATA = (Opcode.TEXT, Opcode.CONT, Opcode.BINARY)

# The library would log every connection, and at the debug level its signature.
_SILENT = logging.Logger("websockets", logging.CRITICAL + 1)


class WebSocket:
    """The server's side of one WebSocket. It takes and gives bytes, and has no socket of its own."""

    def __init__(self, is_signed: Callable[[str], bool]) -> None:
        self.opened = False
        self.closed = False  # by the client, in good order
        self._is_signed = is_signed
        self._protocol = ServerProtocol(max_size=MAX_MESSAGE_BYTES, logger=_SILENT)
        self._request_bytes = 0
        self._fragments = bytearray()

    def feed(self, data: bytes) -> Iterator[bytearray]:
        """Yields the messages that `data` completes."""
        self._protocol.receive_data(data)
        for event in self._protocol.events_received():
            if isinstance(event, Request):
                self._answer(event)
            elif not isinstance(event, Frame):
                continue
            elif event.opcode in _DATA:
                self._fragments += event.data
                if event.fin:
                    message, self._fragments = self._fragments, bytearray()
                    yield message
            elif event.opcode is Opcode.CLOSE:
                self.closed = True
                return
        if not self.opened:
            self._request_bytes += len(data)
            if self._protocol.handshake_exc or self._request_bytes > MAX_REQUEST_BYTES:
                raise Malformed("invalid WebSocket request")
        elif isinstance(self._protocol.parser_exc, PayloadTooBig):
            raise Malformed("oversized message")
        elif self._protocol.parser_exc:
            raise Malformed("invalid WebSocket frame")

    def close(self, code: CloseCode) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(code)

    def to_send(self) -> bytes:
        return b"".join(self._protocol.data_to_send())

    def _answer(self, request: Request) -> None:
        signatures = request.headers.get_all("X-Twilio-Signature")
        if len(signatures) != 1 or not self._is_signed(signatures[0]):
            self._protocol.send_response(self._protocol.reject(HTTPStatus.FORBIDDEN, "Bad signature.\n"))
            raise Malformed(rejections.BAD_SIGNATURE if signatures else rejections.NO_SIGNATURE)
        response = self._protocol.accept(request)
        self._protocol.send_response(response)
        if response.status_code != HTTPStatus.SWITCHING_PROTOCOLS:
            raise Malformed("invalid WebSocket request")
        self.opened = True
