"""The `pipe` source reads raw samples from standard input or a named pipe."""

import contextlib
import fcntl
import logging
import os
import select
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from streamkws.audio.pcm import ENCODINGS, PcmFormat
from streamkws.daemon.sources.playout import Playout
from streamkws.daemon.sources.source import HIGHEST_RATE, LOWEST_RATE, MAX_CHANNELS, Ending, Refused, Sink
from streamkws.errors import os_errors_of
from streamkws.settings import values

log = logging.getLogger(__name__)

KEYS = ("path", "format", "rate", "channels", "channel")
REQUIRED = ()

STALL_S = 3.0
RETRY_S = 5.0
_READ_S = 0.5
_FULL_WAIT_S = 0.002
_NO_WRITER_WAIT_S = 0.02
_TAKEN_WAIT_S = 0.25


@dataclass(frozen=True)
class PipeSource:
    """The settings of a `pipe` source."""

    name: str
    path: Path | None  # None is standard input
    format: PcmFormat
    origin: str = field(compare=False)

    @property
    def port_or_pipe(self) -> str:
        return str(self.path or "standard input")

    def check_files(self) -> None:
        if self.path:
            with self._explained():
                _refuse_other_file(self.path)

    def prepare(self) -> "_PipeCapture":
        with self._explained():
            return _PipeCapture(self)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        with os_errors_of(f"{self.origin}: {self.port_or_pipe}"):
            yield


def parse(name: str, fields: values.Fields) -> PipeSource:
    channels = values.whole_or(fields, "channels", 1, 1, MAX_CHANNELS)
    pcm = PcmFormat(
        values.choice(fields["format"], ENCODINGS) if "format" in fields else "s16le",
        values.whole_or(fields, "rate", 16000, LOWEST_RATE, HIGHEST_RATE),
        channels,
        values.whole_or(fields, "channel", None, 1, channels),
    )
    path = fields.get("path")
    return PipeSource(
        name, values.path(path) if path and path.text() != "-" else None, pcm, fields["name"].origin
    )


def _refuse_other_file(path: Path) -> None:
    if path.exists() and not path.is_fifo():
        raise OSError(0, 'this is not a named pipe; remove it, or use "type: file" for a recording')


def _open_fifo(path: Path) -> int:
    _refuse_other_file(path)
    if not path.exists():
        os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


class _PipeCapture:
    def __init__(self, pipe: PipeSource) -> None:
        self._pipe, self._format = pipe, pipe.format
        if pipe.path is None and os.isatty(0):
            raise OSError(0, 'this is a terminal; pipe audio in, or give a "path"')
        self._descriptor = _open_fifo(pipe.path) if pipe.path else os.dup(0)
        self._playout: Playout | None = None
        self._rest = b""  # part of a frame
        self._heard_s: float | None = None  # None while the source is lost
        self._retry_s = 0.0

    def run(self, sink: Sink, stopping: threading.Event) -> None:
        log.info("%s: listening on %s", self._pipe.name, self._pipe.port_or_pipe)
        self._heard_s = time.monotonic()
        try:
            while not stopping.is_set():
                if self._playout and self._playout.is_full():
                    stopping.wait(_FULL_WAIT_S)
                elif not self._playout and self._is_taken():
                    self._heard_s = None
                    sink.lost(f"another source or daemon is reading {self._pipe.path}")
                    stopping.wait(_TAKEN_WAIT_S)
                elif data := self._read():
                    self._deliver(data, sink)
                elif data is None:
                    self._await_audio(sink)
                elif self._pipe.path:
                    self._end(Ending.FINISHED)
                    self._await_audio(sink)
                    stopping.wait(_NO_WRITER_WAIT_S)
                else:
                    self._end(Ending.FINISHED)
                    sink.lost("standard input has ended")
                    stopping.wait()
        finally:
            self._end(Ending.STOPPED)

    def close(self) -> None:
        os.close(self._descriptor)

    def _is_taken(self) -> bool:
        """Locks a named pipe, or returns True if another reader has it: each would get only scraps."""
        try:
            if self._pipe.path:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # only Linux can lock a pipe
            return isinstance(error, BlockingIOError)
        return False

    def _read(self) -> bytes | None:
        """Returns the next bytes, which are empty without a writer, or None if it wrote nothing."""
        poll = select.poll()
        poll.register(self._descriptor, select.POLLIN)
        if not poll.poll(100):
            return None
        try:
            size = int(_READ_S * self._format.sample_rate) * self._format.frame_bytes
            return os.read(self._descriptor, size)
        except BlockingIOError:
            return None

    def _deliver(self, data: bytes, sink: Sink) -> None:
        data = self._rest + data
        whole = len(data) - len(data) % self._format.frame_bytes
        self._rest = data[whole:]
        now_s = time.monotonic()
        opening = self._playout is None
        if self._playout is None:
            if now_s < self._retry_s:
                return
            try:
                self._playout = Playout(sink.open(self._format.sample_rate), self._format.sample_rate)
            except Refused:
                self._retry_s, self._heard_s = now_s + RETRY_S, None
                sink.lost("the daemon has no room for the pipe's stream")
                return
        if opening or self._heard_s is None:
            sink.back()
        self._heard_s = now_s
        self._playout.write(self._format.decode(data[:whole]), now_s)

    def _await_audio(self, sink: Sink) -> None:
        now_s = time.monotonic()
        if self._playout:
            self._playout.settle_if_quiet(now_s)
        if self._heard_s is not None and now_s - self._heard_s > STALL_S:
            self._heard_s = None
            sink.lost(f"no audio came for {STALL_S:g} s")
        if self._playout is None and self._pipe.path:
            self._follow_replacement(self._pipe.path, sink)

    def _follow_replacement(self, path: Path, sink: Sink) -> None:
        """Opens the pipe again if it was replaced, as a writer's start-up script may do."""
        try:
            if path.exists() and not os.path.samestat(path.stat(), os.fstat(self._descriptor)):
                replaced, self._descriptor = self._descriptor, _open_fifo(path)
                os.close(replaced)
        except OSError as error:
            sink.lost(f"{path}: {error.strerror}")

    def _end(self, reason: Ending) -> None:
        if self._playout:
            self._playout.stream.close(reason)
        self._playout, self._rest = None, b""
