"""The `microphone` source records a device, and opens it again after it is unplugged or stalls.

Each opening is a process of its own. PortAudio lists devices only when it starts, restarting it stops every
other microphone, and its calls can hang for good on a dead device, where only a kill helps.
"""

import contextlib
import itertools
import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, cast

import numpy as np

from streamkws.arrays import Floats
from streamkws.daemon.sources import recorder
from streamkws.daemon.sources.source import MAX_CHANNELS, Ending, Refused, Sink
from streamkws.errors import InputError, os_errors_of
from streamkws.settings import values

log = logging.getLogger(__name__)

KEYS = ("device", "channel")
REQUIRED = ()

OPEN_TIMEOUT_S = 15.0
STALL_TIMEOUT_S = 3.0
FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 8.0


@dataclass(frozen=True)
class MicrophoneSource:
    """The settings of a `microphone` source."""

    name: str
    device: str | None = None  # words from the device's name; None is the system's default
    required: bool = False  # give up if the very first opening fails
    channel: int | None = None  # from 1; None asks the device for mono
    port_or_pipe = None

    def prepare(self) -> "_MicrophoneCapture":
        return _MicrophoneCapture(self)


def parse(name: str, fields: values.Fields) -> MicrophoneSource:
    return MicrophoneSource(
        name,
        fields["device"].text() if "device" in fields else None,
        channel=values.whole_or(fields, "channel", None, 1, MAX_CHANNELS),
    )


class InputDevice(NamedTuple):
    """A device that can record, as PortAudio lists it."""

    name: str
    system: str  # PortAudio's host API, such as ALSA
    channels: int
    sample_rate: int
    is_default: bool


def inputs() -> list[InputDevice]:
    with contextlib.closing(Recorder(None, threading.Event())) as listing:
        return listing.inputs()


def with_advice(cause: object) -> str:
    """Adds advice to why a microphone did not open, if systemd keeps it from the user's sound server."""
    if "INVOCATION_ID" not in os.environ or {"XDG_RUNTIME_DIR", "PULSE_SERVER"} & os.environ.keys():
        return str(cause)
    return (
        f"{cause}; a system service cannot reach PipeWire or PulseAudio, so install the user unit, "
        "or name a sound card that no sound server holds"
    )


class _MicrophoneCapture:
    def __init__(self, microphone: MicrophoneSource) -> None:
        self._microphone = microphone
        self._opened_s: float | None = None  # when the latest attempt began to deliver

    def run(self, sink: Sink, stopping: threading.Event) -> None:
        retry_s = FIRST_RETRY_S
        must_open = self._microphone.required
        while not stopping.is_set():
            self._opened_s = None
            try:
                self._record(sink, stopping)
            except Refused:
                sink.lost("the daemon has no room for the microphone's stream")
            except InputError as error:
                if stopping.is_set():
                    return
                if self._opened_s is not None:
                    sink.lost(f"lost the microphone: {error}")
                elif must_open:
                    raise InputError(f"cannot open the microphone: {with_advice(error)}") from error
                else:
                    sink.lost(f"cannot open the microphone: {with_advice(error)}")
            must_open = False
            if self._opened_s is not None and time.monotonic() - self._opened_s > LONGEST_RETRY_S:
                retry_s = FIRST_RETRY_S
            stopping.wait(retry_s)
            retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    def close(self) -> None:
        """Does nothing, since nothing is held between attempts."""

    def _record(self, sink: Sink, stopping: threading.Event) -> None:
        with contextlib.closing(Recorder(self._microphone, stopping)) as recording:
            device, sample_rate = recording.describe()
            blocks = recording.blocks()
            first = next(blocks)  # a device that opens may still deliver nothing
            stream = sink.open(sample_rate, details={"device": device})
            try:
                self._opened_s = time.monotonic()
                sink.back()
                log.info('%s: listening on "%s" at %d Hz', self._microphone.name, device, sample_rate)
                for samples, lost in itertools.chain([first], blocks):
                    stream.write(samples, lost)
                    if stopping.is_set():
                        break
            finally:
                stream.close(Ending.STOPPED if stopping.is_set() else Ending.LOST)


class Recorder:
    """Runs one recording process. However that ends, the reader gets an InputError with the cause."""

    def __init__(self, microphone: MicrophoneSource | None, stopping: threading.Event) -> None:
        """Starts the process. Without a microphone it can only list the `inputs`."""
        choice = [microphone.device or "", str(microphone.channel or 0)] if microphone else []
        with os_errors_of("cannot start the recording process"):
            self._process = subprocess.Popen(
                [sys.executable, "-P", recorder.__file__, *choice],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # ALSA prints pages of notes on devices that nobody asked for
                start_new_session=True,  # Ctrl-C is for the parent, which flushes first
            )
        self._output = cast(IO[bytes], self._process.stdout)
        self._heard_s = time.monotonic()
        self._timeout_s = OPEN_TIMEOUT_S
        self._stalled = False
        threading.Thread(target=self._watch, args=(stopping,), name="stall watch", daemon=True).start()

    def inputs(self) -> list[InputDevice]:
        return [InputDevice(**each) for each in self._receive()[0]["inputs"]]

    def describe(self) -> tuple[str, int]:
        """Returns the device's full name and its sample rate."""
        header, _ = self._receive()
        return header["name"], header["sample_rate"]

    def blocks(self) -> Iterator[tuple[Floats, int]]:
        """Yields each block of samples, and how many were lost before it."""
        while True:
            header, payload = self._receive()
            # A sound server keeps what was said during Ctrl-Z, which the user does not expect to be heard.
            if (pause_s := time.monotonic() - self._heard_s) > self._timeout_s:
                raise InputError(f"nothing was read for {pause_s:.0f} s, as when the program is suspended")
            self._heard_s, self._timeout_s = time.monotonic(), STALL_TIMEOUT_S
            yield np.frombuffer(payload, np.float32), header["lost"]

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def _receive(self) -> tuple[dict[str, Any], bytes]:
        text = self._output.readline()
        if text.endswith(b"\n"):
            header = json.loads(text)
            if "error" in header:
                raise InputError(header["error"])
            payload = self._output.read(n_bytes := header.get("bytes", 0))
            if len(payload) == n_bytes:
                return header, payload
        if self._stalled:
            raise InputError(f"no audio came for {self._timeout_s:g} s; the driver or the sound server hangs")
        raise InputError(f"the recording process ended with status {self._process.wait()}")

    def _watch(self, stopping: threading.Event) -> None:
        while not self._stalled and not stopping.wait(0.25) and self._process.poll() is None:
            self._stalled = time.monotonic() - self._heard_s > self._timeout_s
        self._process.kill()
