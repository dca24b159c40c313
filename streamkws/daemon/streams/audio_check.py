"""Measures the audio that reaches the decoder, to tell why a source that listens never fires."""

import math
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamkws.arrays import Floats
from streamkws.daemon.streams.reader import StreamReader

LISTEN_S = 3.0
MAX_BLOCKS = 128
CLIPPING = 0.98  # of full scale
SILENCE_DB = -120.0
_SEGMENT = 512
_BAND_DB = 60  # the bandwidth ends where the spectrum falls this far under its peak for good


def check_audio(readers: Mapping[str, StreamReader]) -> dict[str, dict[str, object]]:
    """Listens to all these streams at once, and describes each. It keeps none of their audio."""
    taps: dict[str, deque[Floats]] = {name: deque(maxlen=MAX_BLOCKS) for name in readers}
    began_s, before_s = time.monotonic(), {name: reader.writer.duration_s for name, reader in readers.items()}
    for name, reader in readers.items():
        reader.tap = taps[name]
    time.sleep(LISTEN_S)
    elapsed_s, speeds = time.monotonic() - began_s, {}
    for name, reader in readers.items():
        reader.tap, speeds[name] = None, (reader.writer.duration_s - before_s[name]) / elapsed_s
    return {
        name: describe(
            np.concatenate([np.empty(0, np.float32), *taps[name]]), reader.writer.sample_rate, speeds[name]
        )
        for name, reader in readers.items()
    }


def describe(samples: Floats, sample_rate: int, speed: float) -> dict[str, Any]:
    """Measures audio and lists its problems. `speed` is the seconds of it that came in each second."""
    rates = {"sample_rate": sample_rate, "real_rate": round(speed * sample_rate)}
    if len(samples) < _SEGMENT:
        return {**rates, "problems": ["no audio came; the source is muted, silent or stalled"]}
    samples = np.nan_to_num(samples).clip(-1, 1)
    level_db, clipped = decibels(float(np.var(samples))), float(np.mean(abs(samples) >= CLIPPING))
    bandwidth_hz = _bandwidth_hz(samples, sample_rate)
    problems = {
        "audio comes at another rate than the stream claims": abs(speed - 1) > 0.2,
        "every sample is zero; check the device's mute switch and permissions": not samples.any(),
        "the level is very low; raise the gain": samples.any() and level_db < -65,
        "the audio is clipped; lower the gain, or check the sample format": clipped > 0.001,
        "the bandwidth is under a telephone's": samples.any() and bandwidth_hz < 2500,
    }
    measures = {"level_db": level_db, "clipped": round(clipped, 5), "bandwidth_hz": bandwidth_hz}
    return {**rates, **measures, "problems": [problem for problem, holds in problems.items() if holds]}


def decibels(power: float) -> float:
    """Converts a mean square to decibels relative to full scale."""
    return max(SILENCE_DB, round(10 * math.log10(power), 1)) if power > 0 else SILENCE_DB


def _bandwidth_hz(samples: Floats, sample_rate: int) -> int:
    segments = (samples - samples.mean())[: len(samples) // _SEGMENT * _SEGMENT].reshape(-1, _SEGMENT)
    power = np.mean(abs(np.fft.rfft(segments * np.hanning(_SEGMENT))) ** 2, axis=0)
    audible = np.flatnonzero(power > power.max() / 10 ** (_BAND_DB / 10))
    return int(audible.max(initial=0)) * sample_rate // _SEGMENT
