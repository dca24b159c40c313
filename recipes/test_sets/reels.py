"""Joins recordings into a reel, and stores it as 24 kbit/s Opus, as the published figures' audio was."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from recipes.layouts import Recording
from recipes.test_sets.selection import Group
from streamkws import InputError
from streamkws.corpora import Utterance, sounds_of

log = logging.getLogger(__name__)

RATE = 16_000
COMPRESSION = 1 - (24 - 6) / (256 - 6)  # libsndfile's levels from 0 to 1 are 256 to 6 kbit/s


class Item(NamedTuple):
    """Where a recording lies in its reel, and what it says."""

    start_s: float
    end_s: float
    text: str


def _decode(path: Path) -> NDArray[np.float32]:
    """A damaged file is used as far as it can be read."""
    chunks, rate = [], RATE
    try:
        for sound in sounds_of([Utterance(path, str(path))]):
            rate = sound.sample_rate
            for chunk in sound.chunks:
                chunks.append(chunk)
    except InputError as error:
        if not chunks:
            raise
        log.warning("%s", error)
    if not chunks:
        raise InputError(f"{path} holds no audio")
    return np.asarray(soxr.resample(np.concatenate(chunks), rate, RATE), np.float32)


def write_reel(path: Path, recordings: Iterable[Recording], group: Group) -> list[Item]:
    """The reel ends with a second of silence, in which a spotter can decide on its last word."""
    path.parent.mkdir(parents=True, exist_ok=True)
    items = []
    with soundfile.SoundFile(path, "w", RATE, 1, "OPUS", format="OGG", compression_level=COMPRESSION) as reel:
        for recording in recordings:
            samples = _decode(recording.audio)[: round(group.longest_s * RATE) if group.longest_s else None]
            samples = np.pad(samples, (0, max(round(group.shortest_s * RATE) - len(samples), 0)))
            reel.write(np.zeros(round(group.gap_s * RATE)))
            start = reel.frames
            reel.write(samples * (group.rms / samples.std()) if group.rms else samples)
            items.append(Item(round(start / RATE, 3), round(reel.frames / RATE, 3), recording.text))
        reel.write(np.zeros(RATE))
    return items
