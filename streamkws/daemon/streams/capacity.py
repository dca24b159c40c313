"""Measures, as it runs, how many real-time streams this machine carries."""

import math
import os
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from streamkws.audio.file import open_audio
from streamkws.model.folder import DEMO_CLIP

if TYPE_CHECKING:
    from streamkws.spotter import Spotter

MOST_DEFAULT_THREADS = 8
MEMORY_S = 5.0  # measurements fade by 1/e in this time
PROBE_WEIGHT_S = 100.0  # the probe counts as this much audio: one stream alone would overstate the cost
PROBE_MARGIN = 1.5  # for what the probe leaves out: receiving the audio, and verifying
_PROBE_STREAMS, _PROBE_RATE, _PROBE_BLOCK, _PROBE_BLOCKS = 16, 8000, 640, 25


def usable_cores() -> float:
    """Returns the cores that this process may run on, or its container's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, int(quota) / int(period))
    except (OSError, ValueError):
        return cores


def default_threads() -> int:
    return min(math.ceil(usable_cores()), MOST_DEFAULT_THREADS)


def probe(spotter: "Spotter") -> float:
    """Measures the CPU seconds for a second of a call, and compiles the kernels on the way."""
    from streamkws.stream import feed_together

    with open_audio(str(DEMO_CLIP)) as audio:
        speech = np.concatenate(list(audio.chunks()))[:: audio.sample_rate // _PROBE_RATE]
    streams = [spotter.stream(_PROBE_RATE) for _ in range(_PROBE_STREAMS)]
    costs_s = []
    for block in speech[: _PROBE_BLOCKS * _PROBE_BLOCK].reshape(_PROBE_BLOCKS, -1).copy():
        began_s = time.thread_time()
        feed_together(dict.fromkeys(streams, np.asarray(block)))
        costs_s.append(time.thread_time() - began_s)
    streams[0].finish()
    typical_s = float(np.mean(sorted(costs_s)[:-4]))  # the slowest ones compiled, or met a keyword
    return PROBE_MARGIN * typical_s / (_PROBE_STREAMS * _PROBE_BLOCK / _PROBE_RATE)


class Capacity:
    """Estimates the cost of a second of audio, in two ways.

    The decoding threads' elapsed time shows other programs' load and the wait for the GIL. The process's CPU
    time shows the sources' work. Neither rises when a sender is faster than real time.
    """

    def __init__(self, n_threads: int) -> None:
        self._n_threads, self._cores = n_threads, usable_cores()
        self._lock = threading.Lock()
        self._busy_s = self._cpu_s = self._audio_s = 0.0
        self._recorded_s, self._recorded_cpu_s = time.monotonic(), time.process_time()
        self.probed_cost = 0.0

    def record(self, busy_s: float, audio_s: float) -> None:
        with self._lock:
            now_s, cpu_s = time.monotonic(), time.process_time()
            kept = math.exp((self._recorded_s - now_s) / MEMORY_S)
            # Without audio, the process is only loading models or answering commands.
            spent_s = cpu_s - self._recorded_cpu_s if audio_s or self._audio_s > 1 else 0.0
            self._busy_s = kept * self._busy_s + busy_s
            self._cpu_s = kept * self._cpu_s + spent_s
            self._audio_s = kept * self._audio_s + audio_s
            self._recorded_s, self._recorded_cpu_s = now_s, cpu_s

    def share_of_one_stream(self) -> float:
        """Returns the part of the machine that a real-time stream takes."""
        with self._lock:
            prior_s, audio_s = PROBE_WEIGHT_S * self.probed_cost, PROBE_WEIGHT_S + self._audio_s
            of_threads = (prior_s + self._busy_s) / audio_s / self._n_threads
            of_cores = (prior_s + self._cpu_s) / audio_s / self._cores
        return max(of_threads, of_cores, 1e-6)
