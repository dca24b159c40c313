"""A source on its own, with a recorder in the daemon's place."""

import contextlib
import json
import socket
import threading
from collections import Counter

import numpy as np

from rigs.processes import PATIENCE_S, eventually, free_port
from streamkws.daemon.sources.catalog import parse_source
from streamkws.daemon.sources.source import Refused
from streamkws.settings.document import read_yaml


def read_source(folder, **entry):
    (folder / "source.yaml").write_text(json.dumps({"name": "test", **entry}))
    return parse_source(read_yaml(folder / "source.yaml"), ())[0]


def read_to_end(connection):
    received = b""
    with contextlib.suppress(ConnectionError):
        while data := connection.recv(65536):
            received += data
    return received


class RecordedStream:
    def __init__(self, sample_rate, identity, details, reply):
        self.sample_rate, self.identity, self.details, self.reply = sample_rate, identity, details, reply
        self.clock = 0
        self.blocks = []  # each with its place on the clock
        self.pauses, self.losses, self.digits = [], [], []  # places on the clock, with lengths or digits
        self.stuck = False  # as if nothing were being decoded
        self.ending = None

    def write(self, samples, lost_before=0):
        assert self.ending is None and samples.dtype == np.float32 and samples.ndim == 1
        if lost_before:
            self.losses.append((self.clock, lost_before))
        self.blocks.append((self.clock + lost_before, samples.copy()))
        self.clock += lost_before + len(samples)

    def pause(self, samples=0):
        assert self.ending is None and samples >= 0
        self.pauses.append((self.clock, samples))
        self.clock += samples

    def dtmf(self, digit):
        self.digits.append((self.clock, digit))

    def backlog(self):
        return self.clock if self.stuck else 0

    def close(self, reason):
        assert self.ending is None
        self.ending = reason
        if self.reply and not self.stuck:
            self.reply(None)

    @property
    def audio(self):
        """Everything on its clock, with zeros for pauses and losses."""
        blocks = list(self.blocks)
        audio = np.zeros(blocks[-1][0] + len(blocks[-1][1]) if blocks else 0, np.float32)
        for at, block in blocks:
            audio[at : at + len(block)] = block
        return audio


class RecordedSink:
    def __init__(self):
        self.streams, self.rejections = [], Counter()
        self.states = []  # "back", or the cause of a loss
        self.keywords = ["hey computer", "turn on the lights"]
        self.room, self.refusals = 1 << 30, 0
        self.stuck = False

    def open(self, sample_rate, *, identity=None, details=None, reply=None):
        if sum(stream.ending is None for stream in self.streams) >= self.room:
            self.refusals += 1
            raise Refused
        stream = RecordedStream(sample_rate, identity, details, reply)
        stream.stuck = self.stuck
        self.streams.append(stream)
        return stream

    def phrases(self):
        return self.keywords

    def lost(self, cause):
        self.states.append(cause)

    def back(self):
        self.states.append("back")

    def full(self, is_full):
        self.is_full = is_full

    def rejected(self, cause, sender=None):
        self.rejections[cause] += 1

    def stream(self, number=0):
        """Waits for this stream to begin."""
        eventually(lambda: len(self.streams) > number)
        return self.streams[number]

    def ended(self, number=0):
        """Waits for this stream to end."""
        eventually(lambda: self.stream(number).ending)
        return self.streams[number]


class Running(RecordedSink):
    """A source in its thread. A network source gets a free port on its default address."""

    def __init__(self, folder, **entry):
        super().__init__()
        if entry["type"] not in ("microphone", "pipe", "file"):
            self.port = entry["listen"] = free_port()
        self._capture = read_source(folder, **entry).prepare()
        self._sockets = contextlib.ExitStack()
        self._stopping = threading.Event()
        self._failure = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        try:
            self._capture.run(self, self._stopping)
        except Exception as error:
            self._failure = error
        finally:
            self._capture.close()

    def connect(self, sender="127.0.0.1", kind=socket.SOCK_STREAM):
        connection = self._sockets.enter_context(socket.socket(type=kind))
        connection.settimeout(PATIENCE_S)
        connection.bind((sender, 0))
        connection.connect(("127.0.0.1", self.port))
        return connection

    def close(self):
        self._stopping.set()
        self._thread.join(PATIENCE_S)
        self._sockets.close()
        if self._failure:
            raise self._failure
        assert not self._thread.is_alive()
        assert all(stream.ending for stream in self.streams)
        assert "internal error" not in self.rejections
