"""`streamkws doctor` finds out why nothing is heard, from the sound system to the verifier."""

import itertools
import logging
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from typing import Literal, NamedTuple

import numpy as np

from streamkws.arrays import Floats
from streamkws.cli.console import write_line
from streamkws.daemon.sources.microphone import MicrophoneSource, Recorder, inputs, with_advice
from streamkws.daemon.streams.audio_check import describe
from streamkws.errors import InputError
from streamkws.settings.spotting import SpotterSettings
from streamkws.verifier.cache import cached_path, is_intact
from streamkws.verifier.verifier import Verifier

log = logging.getLogger(__name__)

LISTEN_S = 5.0
SETTLING_S = 0.5  # a device's first audio comes in a burst, which would look like a wrong rate
NARROWBAND_HZ = 4600
SPEECH_SWING = 10.0  # in power, between loud and quiet tenths of a second
_NO_DEVICE = {
    "linux": "plug one in. Under PipeWire or PulseAudio, see that it runs and that libasound2-plugins is "
    "installed; with plain ALSA, join the group audio",
}.get(sys.platform, "plug one in, and let this terminal use it in the system's privacy settings")


class Diagnosis(NamedTuple):
    """The result of one check, which is printed as one line."""

    verdict: Literal["ok", "warning", "problem"]
    subject: str
    text: str


def run(args: Namespace) -> int:
    settings = SpotterSettings(verifier=args.verifier, language=args.language, model=args.model)
    microphone = MicrophoneSource("microphone", args.device, channel=args.channel)
    has_problem = False
    for verdict, subject, text in itertools.chain(_of_input(microphone), _of_model(settings)):
        write_line(f"{verdict:<9}{subject:<12}{text}")
        has_problem |= verdict == "problem"
    return int(has_problem)


def _of_input(microphone: MicrophoneSource) -> Iterator[Diagnosis]:
    try:
        found = inputs()
    except InputError as error:
        yield Diagnosis("problem", "PortAudio", with_advice(error))
        return
    yield Diagnosis("ok", "PortAudio", f"{len(found)} input device(s)")
    if not found:
        yield Diagnosis("problem", "microphone", with_advice(f"there is none; {_NO_DEVICE}"))
        return
    try:
        with closing(Recorder(microphone, threading.Event())) as recording:
            name, sample_rate = recording.describe()
            yield Diagnosis("ok", "microphone", f'"{name}" at {sample_rate} Hz')
            samples, lost, elapsed_s = _listen(recording)
    except InputError as error:
        yield Diagnosis("problem", "microphone", with_advice(error))
        return
    if lost:
        yield Diagnosis("warning", "audio", f"{lost / sample_rate:.2f} s were lost; the computer is too busy")
    yield from _of_audio(samples, sample_rate, (len(samples) + lost) / sample_rate / elapsed_s)


def _listen(recording: Recorder) -> tuple[Floats, int, float]:
    """Returns a few seconds of samples, how many more were lost, and the time that they took."""
    blocks, heard = recording.blocks(), []
    next(blocks)
    settled_s = time.monotonic() + SETTLING_S
    while (began_s := time.monotonic()) < settled_s:
        next(blocks)
    log.info("say a sentence; listening for %g s", LISTEN_S)
    while (elapsed_s := time.monotonic() - began_s) < LISTEN_S:
        heard.append(next(blocks))
    samples, lost = zip(*heard, strict=True)
    return np.concatenate(samples), sum(lost), elapsed_s


def _of_audio(samples: Floats, sample_rate: int, speed: float) -> Iterator[Diagnosis]:
    found = describe(samples, sample_rate, speed)
    if found["problems"]:
        yield from (Diagnosis("problem", "audio", problem) for problem in found["problems"])
        return
    level, band = f"level {found['level_db']:.0f} dBFS", f"sound up to {found['bandwidth_hz']} Hz"
    powers = [part.var() for part in np.array_split(samples, round(10 * LISTEN_S))]
    if max(powers) < SPEECH_SWING * min(powers):
        text = f"{level}, but steady, unlike speech; if you spoke, choose another input with --device"
        yield Diagnosis("warning", "audio", text)
    elif found["bandwidth_hz"] < NARROWBAND_HZ:
        text = f"narrowband, {band}, as from a Bluetooth headset; it works, but more keywords are missed"
        yield Diagnosis("warning", "audio", text)
    else:
        yield Diagnosis("ok", "audio", f"{level}, {band}")


def _of_model(settings: SpotterSettings) -> Iterator[Diagnosis]:
    """Checks the model and the verifier, and downloads nothing."""
    subject = "model"
    try:
        model = settings.load_model()
        yield Diagnosis("ok", subject, str(model.folder))
        subject = "verifier"
        if settings.verifier == "off":
            yield Diagnosis("ok", subject, "not wanted")
        elif model.has_verifier and is_intact(cached_path(model.folder)):
            Verifier.load(model, insist=False)
            yield Diagnosis("ok", subject, "ready")
        elif model.has_verifier:
            state = "damaged" if cached_path(model.folder).exists() else "not downloaded"
            text = f"{state}, and more keywords are missed without it; run: streamkws fetch-verifier"
            yield Diagnosis("problem" if settings.verifier == "on" else "warning", subject, text)
        else:
            yield Diagnosis("problem" if settings.verifier == "on" else "ok", subject, "this model has none")
    except InputError as error:
        yield Diagnosis("problem", subject, str(error))
