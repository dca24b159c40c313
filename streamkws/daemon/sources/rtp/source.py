"""Reads the settings of an `rtp` source, and receives on its socket."""

import contextlib
import logging
import selectors
import socket
import threading
import time
from dataclasses import dataclass, replace

from streamkws.daemon.sources import listening
from streamkws.daemon.sources.listening import ListenSettings
from streamkws.daemon.sources.rtp.call import PortContext
from streamkws.daemon.sources.rtp.packet import MAX_DATAGRAM_BYTES
from streamkws.daemon.sources.rtp.payloads import Codec, advice_on_unknown, default_types, parse_codec
from streamkws.daemon.sources.rtp.senders import Senders
from streamkws.daemon.sources.source import Sink
from streamkws.settings import values
from streamkws.settings.document import Value

log = logging.getLogger(__name__)


TICK_S = 0.06
RECEIVE_BUFFER_BYTES = 4 << 20

_SHORTEST_GATHER_S = 0.005
_PACKETS_PER_TURN = 4096
_CALL_BYTES_PER_S = 50 * 1024  # the kernel charges about 1 kB for a small packet
_SAFE_BUFFER_S = 0.1

KEYS = (*listening.KEYS, "payload_types", "reorder_ms", "max_senders")
REQUIRED = ()


@dataclass(frozen=True)
class RtpSource:
    """The settings of an `rtp` source."""

    name: str
    listening: ListenSettings
    types: dict[int, Codec]
    reorder_s: float
    max_senders: int

    @property
    def port_or_pipe(self) -> str:
        return f"UDP {self.listening}"

    def prepare(self) -> "RtpCapture":
        self.listening.warn_if_open(self.name)
        return RtpCapture(self)


class RtpCapture:
    """Reads the port's datagrams in batches, and hands them to `Senders`."""

    def __init__(self, settings: RtpSource) -> None:
        self._settings = settings
        self._socket = settings.listening.bind(socket.SOCK_DGRAM)
        with contextlib.suppress(OSError):  # Linux grants what it can; others refuse
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        self._buffer_bytes = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
        # Waking costs more than a packet does, so packets gather for as long as half the buffer holds them.
        holds_s = self._buffer_bytes / (settings.max_senders * _CALL_BYTES_PER_S)
        self._gather_s = min(max(holds_s / 2, _SHORTEST_GATHER_S), TICK_S)
        self._buffer_reported = self._buffer_bytes >= RECEIVE_BUFFER_BYTES
        self._types_reported: set[int] = set()

    def run(self, sink: Sink, stopping: threading.Event) -> None:
        settings = self._settings
        context = PortContext(
            sink,
            settings.types,
            settings.reorder_s,
            settings.listening.idle_s,
            lambda kind: self._report_type(sink, kind),
        )
        senders = Senders(context, settings.listening.allows, settings.max_senders)
        sink.back()
        log.info("%s: listening on %s", settings.name, settings.listening)
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            tick_s = 0.0
            try:
                while not stopping.is_set():
                    selector.select(TICK_S)
                    now_s = time.monotonic()
                    emptied = self._read(senders, now_s)
                    if now_s >= tick_s:
                        tick_s = now_s + TICK_S
                        senders.tick(now_s)
                        sink.full(len(senders) >= settings.max_senders)
                        self._report_buffer(len(senders))
                    if emptied:
                        stopping.wait(min(now_s + self._gather_s, tick_s) - time.monotonic())
                self._read(senders, time.monotonic())
            finally:
                senders.end(time.monotonic())

    def close(self) -> None:
        self._socket.close()

    def _read(self, senders: Senders, now_s: float) -> bool:
        """Reads a batch of datagrams, and returns True if none is left."""
        recvfrom, receive = self._socket.recvfrom, senders.receive
        for _ in range(_PACKETS_PER_TURN):
            try:
                datagram, address = recvfrom(MAX_DATAGRAM_BYTES + 1)
            except BlockingIOError:
                return True
            receive(datagram, address, now_s)
        return False

    def _report_type(self, sink: Sink, kind: int) -> None:
        sink.rejected("unknown payload type")
        if kind not in self._types_reported:
            self._types_reported.add(kind)
            log.warning(
                "%s: ignoring payload type %d: %s", self._settings.name, kind, advice_on_unknown(kind)
            )

    def _report_buffer(self, n_calls: int) -> None:
        if not self._buffer_reported and n_calls * _CALL_BYTES_PER_S * _SAFE_BUFFER_S > self._buffer_bytes:
            self._buffer_reported = True
            log.warning(
                "%s: the receive buffer is small for %d calls; run sysctl net.core.rmem_max=%d and restart",
                self._settings.name,
                n_calls,
                RECEIVE_BUFFER_BYTES,
            )


def parse(name: str, fields: values.Fields) -> RtpSource:
    return RtpSource(
        name,
        listening.parse(fields, default_port=40000, default_idle_s=10),
        default_types() | (_types(fields["payload_types"]) if "payload_types" in fields else {}),
        values.whole_or(fields, "reorder_ms", 80, 0, 400) / 1000,
        values.whole_or(fields, "max_senders", 1024, 1, 65536),
    )


def _types(value: Value) -> dict[int, Codec]:
    types: dict[int, Codec] = {}
    for key, codec in value.pairs('one might be "96: L16/16000"'):
        number = values.whole(replace(key, label="a payload type"), 0, 127)
        if 64 <= number <= 95:
            raise key.error(f"payload type {number} cannot be told from RTCP; use one from 96 to 127")
        if number in types:
            raise key.error(f"payload type {number} is given twice; remove one")
        types[number] = replace(codec, label=f"payload type {number}").parse(parse_codec)
        if types[number].name == "G722":
            values.need_extra(key, "G722", "g722", "G.722")
    return types
