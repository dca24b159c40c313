"""Cuts out and saves the audio of detections, if the configuration asks for clips."""

import contextlib
import io
import logging
import re
import stat
import uuid
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from streamkws.arrays import Floats
from streamkws.detection import Detection
from streamkws.files import create_private, make_private_folder

log = logging.getLogger(__name__)

KEPT_S = 8.0
BEFORE_S, AFTER_S = 0.5, 0.3
DISK_BLOCK_BYTES = 4096

_OWN_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}-[0-9a-f]{8}\.wav")


class AudioClip(NamedTuple):
    """The audio around one detection, and where it starts in its stream."""

    samples: np.typing.NDArray[np.int16]
    sample_rate: int
    start_s: float


class RecentAudio:
    """Keeps the last seconds of one stream's unbroken audio, to cut clips from."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._blocks: deque[tuple[int, np.typing.NDArray[np.int16]]] = deque()

    def add(self, start_sample: int, block: Floats) -> None:
        self._blocks.append((start_sample, (np.nan_to_num(block).clip(-1, 1) * 32767).astype(np.int16)))
        while self._blocks[0][0] < start_sample - KEPT_S * self._sample_rate:
            self._blocks.popleft()

    def clear(self) -> None:
        self._blocks.clear()

    def around(self, detection: Detection) -> AudioClip | None:
        if not self._blocks:
            return None
        origin, rate = self._blocks[0][0], self._sample_rate
        first = max(origin, round((detection.start - BEFORE_S) * rate))
        last = max(origin, round((detection.end + AFTER_S) * rate))
        samples = np.concatenate([block for _, block in self._blocks])[first - origin : last - origin]
        return AudioClip(samples.copy(), rate, first / rate)


class ClipStore:
    """A folder of WAV files, from which the oldest go to keep it under its cap.

    The folder may hold the user's own files too. Those are neither counted nor touched.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = deque(_earlier_clips(folder))
        self._bytes = sum(size for _, size in self._files)
        self._is_failing = False

    def save(self, clip: AudioClip, time: datetime, cap_bytes: float) -> Path | None:
        """Saves a clip if it can, under a name that holds nothing that a keyword or a sender chose."""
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
            make_private_folder(self._folder)
            create_private(path, data)
        except OSError as error:
            if not self._is_failing:
                log.warning("cannot save clips in %s: %s", self._folder, error.strerror)
            self._is_failing = True
            return None
        self._is_failing = False
        self._files.append((path, size))
        self._bytes += size
        return path


def _earlier_clips(folder: Path) -> Iterator[tuple[Path, int]]:
    """Yields the clips of earlier runs with their sizes, oldest first, and makes each private."""
    for path in sorted(folder.glob("*.wav")):
        with contextlib.suppress(OSError):  # it has gone, or is another user's
            if _OWN_NAME.fullmatch(path.name) and stat.S_ISREG((found := path.lstat()).st_mode):
                if found.st_mode & 0o077:
                    path.chmod(0o600)
                yield path, _on_disk(found.st_size)


def _on_disk(n_bytes: int) -> int:
    return -(-n_bytes // DISK_BLOCK_BYTES) * DISK_BLOCK_BYTES
