"""The `file` source plays a recording in real time."""

import logging
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from streamkws.audio.blocks import reblock
from streamkws.audio.file import AudioFile, open_audio
from streamkws.daemon.sources.playout import FULL_BACKLOG_S
from streamkws.daemon.sources.source import HIGHEST_RATE, LOWEST_RATE, Ending, LiveStream, Refused, Sink
from streamkws.errors import InputError, located_at
from streamkws.settings import values

log = logging.getLogger(__name__)

KEYS = ("path", "loop")
REQUIRED = ("path",)

BLOCK_S = 0.04
RETRY_S = 5.0


@dataclass(frozen=True)
class FileSource:
    """The settings of a `file` source. It holds nothing open, so it is its own `Capture`."""

    name: str
    path: Path
    loop: bool
    origin: str = field(compare=False)
    port_or_pipe = None

    def check_files(self) -> None:
        with located_at(self.origin), open_audio(str(self.path)) as audio:
            _check_rate(audio)

    def prepare(self) -> "FileSource":
        self.check_files()
        return self

    def run(self, sink: Sink, stopping: threading.Event) -> None:
        log.info("%s: replaying %s", self.name, self.path)
        while not stopping.is_set():
            try:
                self._play(sink, stopping)
            except Refused:
                sink.lost("the daemon has no room for the file's stream")
                stopping.wait(RETRY_S)
            except InputError as error:
                sink.lost(str(error))
                stopping.wait(RETRY_S if self.loop else None)
            else:
                if not self.loop and not stopping.is_set():
                    sink.lost("the file has ended")
                    stopping.wait()

    def close(self) -> None:
        """Does nothing, since the file is open only while it plays."""

    def _play(self, sink: Sink, stopping: threading.Event) -> None:
        with open_audio(str(self.path)) as audio:
            _check_rate(audio)
            stream = sink.open(audio.sample_rate, details={"file": str(self.path)})
            reason = Ending.LOST
            try:
                sink.back()
                reason = _pace(audio, stream, stopping)
            finally:
                stream.close(reason)


def parse(name: str, fields: values.Fields) -> FileSource:
    return FileSource(
        name, values.existing_file(fields["path"]), values.flag(fields, "loop"), fields["path"].origin
    )


def _check_rate(audio: AudioFile) -> None:
    if not LOWEST_RATE <= audio.sample_rate <= HIGHEST_RATE:
        raise InputError(
            f"{audio.name}: its {audio.sample_rate} Hz is outside "
            f"{LOWEST_RATE} to {HIGHEST_RATE} Hz; resample it"
        )


def _pace(audio: AudioFile, stream: LiveStream, stopping: threading.Event) -> Ending:
    """Writes each block when its last sample would have been spoken, and returns why it ended."""
    began_s, played = time.monotonic(), 0
    for block in reblock(audio.chunks(), round(BLOCK_S * audio.sample_rate)):
        played += len(block)
        stopping.wait(began_s + played / audio.sample_rate - time.monotonic())
        while stream.backlog() > FULL_BACKLOG_S * audio.sample_rate and not stopping.wait(BLOCK_S):
            pass
        if stopping.is_set():
            return Ending.STOPPED
        stream.write(block)
    return Ending.FINISHED
