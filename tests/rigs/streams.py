"""The daemon's threads without its sockets, with the test in a source's place."""

import contextlib
import threading
from dataclasses import dataclass

from rigs import demo
from rigs.daemon import matching
from rigs.processes import PATIENCE_S, eventually
from streamkws.daemon.config import Limits, SourceConfig
from streamkws.daemon.streams.supervisor import Supervisor
from streamkws.daemon.threads import MainLoop
from streamkws.settings.spotting import SpotterSettings

RATE = demo.SAMPLE_RATE
SETTINGS = SpotterSettings()


@dataclass(frozen=True)
class Idle:
    """A source that opens no stream itself."""

    name: str = "pbx"
    port_or_pipe = None

    def prepare(self):
        return self

    def run(self, sink, stopping):
        stopping.wait()

    def close(self):
        """It holds nothing."""


class Rig:
    """Runs a supervisor with one source. The loop runs only while the test waits in `until`."""

    def __init__(self, spotter, n_threads=1, source=None):
        self.loop, self.seen = MainLoop(), []
        self.supervisor = Supervisor(n_threads, self.loop, lambda event: self.seen.append(event.fields()))
        self.supervisor.pool.limits = Limits(max_load=100)
        self._config = SourceConfig(source or Idle(), SETTINGS, "audiosocket", dtmf=True)
        self.use(spotter)
        self.sink = self.supervisor.sources["pbx"].sink

    def use(self, spotter):
        self.supervisor.apply([self._config], {SETTINGS: spotter})

    def until(self, condition):
        return eventually(lambda: self.loop.turn() or condition())

    def reader(self, stream):
        """Returns the decoding thread's side of this stream."""
        return next(each for each in self.sink.readers if each.writer is stream)

    def heard(self, stream):
        """Ends the stream, and gives its detections."""
        stream.close("finished")
        self.until(lambda: matching(self.seen, "stream_end", stream=stream.identity))
        return matching(self.seen, "detection", stream=stream.identity)

    @contextlib.contextmanager
    def stalled(self):
        """Holds the decoding thread inside a reply."""
        held, released = threading.Event(), threading.Event()
        self.sink.open(RATE, reply=lambda _: held.set() or released.wait()).close("finished")
        assert held.wait(PATIENCE_S)
        try:
            yield
        finally:
            released.set()

    def close(self):
        self.supervisor.close()
        self.loop.close()


def say(stream, samples):
    """Writes a second at a time, and waits until each is decoded."""
    for at in range(0, len(samples), RATE):
        stream.write(samples[at : at + RATE])
        eventually(lambda: not stream.backlog())
