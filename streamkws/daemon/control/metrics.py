"""Serves the status over HTTP, as metrics for Prometheus and as readiness for a load balancer."""

import contextlib
import re
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamkws.daemon.control.status import Status
from streamkws.errors import InputError
from streamkws.settings.locations import host_and_port

MAX_CLIENTS = 16
CLIENT_TIMEOUT_S = 5.0
GIVE_WAY_S = 1.0
POLL_S = 0.1  # a stop waits this long for the server

# Each row is a metric's name, its key in the status, and its help.
_OF_THE_DAEMON = (
    ("decoding", "decoding", "1 while every decoding thread is turning"),
    ("capacity_streams", "capacity", "Streams that there is room for, the open ones included"),
    ("load_ratio", "load", "Share of the CPU time that the open streams take"),
)
_OF_A_SOURCE = (
    ("source_up", "up", "1 while the source hears"),
    ("source_ready", "ready", "1 unless the source hangs or would turn a call away"),
    ("verifier", "verifier", "1 if the second stage is in use"),
    ("streams", "streams", "Open streams"),
    ("lag_seconds", "lag", "Audio waiting to be decoded, in the stream that is furthest behind"),
    ("level_dbfs", "level_db", "Level of the last second, over all streams"),
    ("muted_seconds", "muted", "How much longer the source is muted"),
)
_COUNTERS = (  # with the name of a second label
    ("audio_seconds", "audio", "Audio that was decoded, lost on its way, dropped or muted", "fate"),
    ("detections", "detections", "Detections", "keyword"),
    ("refused_streams", "refused", "Streams that were turned away", "cause"),
    ("rejected_inputs", "rejected", "Bad packets, clients and senders", "cause"),
)


class _Collector:
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        sources = {
            name: {**each, "up": each["state"] == "listening"} for name, each in status["sources"].items()
        }
        for name, key, text in _OF_THE_DAEMON:
            yield GaugeMetricFamily(f"streamkws_{name}", text, status[key])
        for name, key, text in _OF_A_SOURCE:
            gauge = GaugeMetricFamily(f"streamkws_{name}", text, labels=["source"])
            for source, each in sources.items():
                gauge.add_metric([source], each[key])
            yield gauge
        for name, key, text, label in _COUNTERS:
            counter = CounterMetricFamily(f"streamkws_{name}", text, labels=["source", label])
            for source, each in sources.items():
                for value, total in each[key].items():
                    counter.add_metric([source, value], total)
            yield counter


class _Handler(MetricsHandler):
    server: "MetricsServer"
    timeout = CLIENT_TIMEOUT_S

    def do_GET(self) -> None:
        if match := re.fullmatch("/ready(?:/(.+))?", self.path):
            status = self.server.status()
            asked = status["sources"].get(unquote(match[1])) if match[1] else status
            self.send_response(404 if asked is None else 200 if asked["ready"] else 503)
            self.end_headers()
        else:
            super().do_GET()


class MetricsServer(socketserver.ThreadingTCPServer):
    """An HTTP server that limits its clients and their time, which the library's own does not."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: str, status: Callable[[], Status]) -> None:
        registry = CollectorRegistry()
        registry.register(_Collector(status))
        ProcessCollector(registry=registry)
        self.status = status
        self._places = threading.Semaphore(MAX_CLIENTS)
        self._clients: dict[socket.socket, None] = {}  # oldest first
        self.address_family = socket.AF_INET6 if "[" in address else socket.AF_INET
        try:
            super().__init__(host_and_port(address), _Handler.factory(registry))
        except OSError as error:
            raise InputError(f'cannot listen on {address}: {error.strerror}; change "metrics"') from error
        threading.Thread(target=self.serve_forever, args=(POLL_S,), name="metrics", daemon=True).start()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Makes the oldest client give way, so that idle ones cannot keep a load balancer out."""
        for oldest in list(self._clients)[: 1 - MAX_CLIENTS]:
            with contextlib.suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)
        if has_place := self._places.acquire(timeout=GIVE_WAY_S):
            self._clients[request] = None
        return has_place

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            del self._clients[request]
            self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Stays silent, since a client that hangs up deserves no traceback."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()
