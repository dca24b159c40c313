"""Recordings of detections, for those who ask for them."""

import contextlib
import io
import logging
import uuid
from collections import deque
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from streamkws.arrays import Floats
from streamkws.detection import Detection

log = logging.getLogger(__name__)

KEPT_S = 8.0
BEFORE_S, AFTER_S = 0.5, 0.3
DISK_BLOCK_BYTES = 4096


class Clip(NamedTuple):
    samples: np.typing.NDArray[np.int16]
    sample_rate: int
    start_s: float


class RecentAudio:
    """The end of one stream's unbroken audio."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._blocks: deque[tuple[int, np.typing.NDArray[np.int16]]] = deque()

    def add(self, start_sample: int, block: Floats) -> None:
        self._blocks.append((start_sample, (np.nan_to_num(block).clip(-1, 1) * 32767).astype(np.int16)))
        while self._blocks[0][0] < start_sample - KEPT_S * self._sample_rate:
            self._blocks.popleft()

    def clear(self) -> None:
        self._blocks.clear()

    def around(self, detection: Detection) -> Clip | None:
        if not self._blocks:
            return None
        origin, rate = self._blocks[0][0], self._sample_rate
        first = max(origin, round((detection.start - BEFORE_S) * rate))
        last = max(origin, round((detection.end + AFTER_S) * rate))
        samples = np.concatenate([block for _, block in self._blocks])[first - origin : last - origin]
        return Clip(samples.copy(), rate, first / rate)


class ClipStore:
    """A folder of WAV files, from which the oldest go to keep it under its cap."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = deque((path, _on_disk(path.stat().st_size)) for path in sorted(folder.glob("*.wav")))
        self._bytes = sum(size for _, size in self._files)
        self._is_failing = False

    def save(self, clip: Clip, time: datetime, cap_bytes: float) -> Path | None:
        """The name holds nothing that a keyword or a sender chose."""
        path = self._folder / f"{time:%Y%m%dT%H%M%S.%f}-{uuid.uuid4().hex[:8]}.wav"
        wav = io.BytesIO()  # libsndfile would call a full disk a "system error"
        soundfile.write(wav, clip.samples, clip.sample_rate, "PCM_16", format="WAV")
        size = _on_disk(len(data := wav.getvalue()))
        if size > cap_bytes:
            return None
        try:
            while self._bytes + size > cap_bytes:
                self._files[0][0].unlink(missing_ok=True)
                self._bytes -= self._files.popleft()[1]
            self._folder.mkdir(mode=0o700, exist_ok=True)
            path.write_bytes(data)
        except OSError as error:
            if not self._is_failing:
                log.warning("cannot save clips in %s: %s", self._folder, error.strerror)
            self._is_failing = True
            with contextlib.suppress(OSError):
                path.unlink()
            return None
        self._is_failing = False
        self._files.append((path, size))
        self._bytes += size
        return path


def _on_disk(n_bytes: int) -> int:
    return -(-n_bytes // DISK_BLOCK_BYTES) * DISK_BLOCK_BYTES
