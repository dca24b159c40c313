"""Decodes a corpus once into one file, which every later step maps into memory."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import soxr

from streamkws.acoustic.features import FRAME, RATE
from streamkws.arrays import Floats, Longs
from streamkws.corpora import Utterance, by_file, sounds_of
from streamkws.corpora.faults import Faults
from streamkws.errors import InputError
from streamkws.files import replacing
from streamkws.progress import with_progress

SPEECH, HELD_OUT, NOISE, ROOM = ROLES = ("speech", "held-out", "noise", "room")
MARGIN_FRAMES = 15  # of quiet that is kept around speech


@dataclass(frozen=True)
class PackedClip:
    """One row of the corpus, with the place of its audio in the packed file."""

    audio: str
    role: str
    speaker: str
    text: str
    first_frame: int = 0  # in the corpus's one long recording
    frames: int = 0

    @property
    def span(self) -> slice:
        return slice(self.first_frame, self.first_frame + self.frames)


def _frames(samples: Floats, rate: int, role: str) -> Floats:
    """Cuts audio into whole frames that peak just below full scale. Speech loses its long quiet ends."""
    samples = soxr.resample(samples, rate, RATE)
    frames: Floats = np.pad(samples, (0, FRAME - len(samples) % FRAME)).reshape(-1, FRAME)
    if role in (SPEECH, HELD_OUT):
        energy = frames.var(axis=1)
        loud = np.flatnonzero(energy >= energy.max() * 10**-3.2)
        frames = frames[max(loud[0] - MARGIN_FRAMES, 0) : loud[-1] + MARGIN_FRAMES]
    return frames * np.float32(0.99 / (np.abs(frames).max() + 1e-9))


def _decoded(rows: Sequence[Utterance], faults: Faults) -> Iterator[tuple[Utterance, Floats]]:
    files = by_file(rows)
    for segments in with_progress("decoding", files.values(), len(files)):
        origin = segments[0].origin
        try:
            for row, rate, chunks in sounds_of(segments):
                origin, samples = row.origin, np.concatenate([np.zeros(0, np.float32), *chunks])
                if samples.any() or (len(samples) and row.role == SPEECH and not row.text):
                    yield row, _frames(samples, rate, row.role)
                else:
                    faults.add(origin, "the audio is empty or silent")
        except InputError as error:
            faults.add(origin, error)


def pack(rows: Sequence[Utterance], folder: Path, *, skip_bad: bool = False) -> None:
    """Writes the packed corpus. Damage past a file's header shows only here, and is reported by line."""
    packed, position, faults = [], 0, Faults()
    with (folder / "audio.pcm").open("wb") as pcm:
        for row, frames in _decoded(rows, faults):
            pcm.write(np.rint(frames * 32767).astype(np.int16).tobytes())
            packed.append(
                asdict(
                    PackedClip(str(row.audio), row.role, row.speaker, row.text or "", position, len(frames))
                )
            )
            position += len(frames)
    faults.report(fatal=not (skip_bad and packed))
    with replacing(folder / "clips.json") as unfinished:
        unfinished.write_text(json.dumps(packed), encoding="utf-8")


class Corpus:
    """A packed corpus, which is a list of clips and one long recording with a row for each frame."""

    def __init__(self, folder: Path) -> None:
        self.clips = [
            PackedClip(**row) for row in json.loads((folder / "clips.json").read_text(encoding="utf-8"))
        ]
        self.pcm = np.asarray(np.memmap(folder / "audio.pcm", np.int16, "r")).reshape(-1, FRAME)

    def of(self, *roles: str) -> list[PackedClip]:
        return [clip for clip in self.clips if clip.role in roles]

    def samples(self, frames: slice | Longs) -> Floats:
        return self.pcm[frames].ravel().astype(np.float32) / np.float32(32768)

    def rows(self, role: str) -> Longs:
        """Returns the numbers of all frames that have this role."""
        return np.concatenate([np.zeros(0, np.int64), *(np.r_[clip.span] for clip in self.of(role))])
