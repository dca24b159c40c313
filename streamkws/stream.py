"""One audio stream's way through the pipeline, from samples to detections."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import soxr

from streamkws.acoustic.features import RATE
from streamkws.acoustic.network import BATCH
from streamkws.acoustic.stream import LONGEST_PIECE, STEP, AcousticStream, in_pieces
from streamkws.adaptation.profile import Profile
from streamkws.adaptation.pupil import Pupil
from streamkws.adaptation.room import EchoFilter, Room
from streamkws.adaptation.teacher import Teacher
from streamkws.arrays import Floats
from streamkws.audio.level import Level
from streamkws.commands.listener import CommandListener
from streamkws.detection import Detection
from streamkws.errors import InputError
from streamkws.first_stage import FirstStage, hear
from streamkws.judge import Panel
from streamkws.keyword_listener import KeywordListener
from streamkws.report import Timeline

LOWEST_RATE, HIGHEST_RATE = 8000, 768_000
Block = np.typing.NDArray[Any]  # as a caller gave it


class Stream:
    """Made by `Spotter.stream`. One thread at a time may use it."""

    def __init__(self, teacher: Teacher, sample_rate: int) -> None:
        if not LOWEST_RATE <= sample_rate <= HIGHEST_RATE:
            raise InputError(
                f"a sample rate of {sample_rate} Hz is outside {LOWEST_RATE} to {HIGHEST_RATE} Hz"
            )
        self._teacher, self._sample_rate = teacher, sample_rate
        self.profile: Profile | None = None
        self._room: Room | None = None
        self._consumed = 0  # input samples, skipped ones included
        self._run: _Run | None = None

    @property
    def _panel(self) -> Panel:
        return self._teacher.panel

    @property
    def removes_echoes(self) -> bool:
        return self._room is not None and self._room.predictor is not None

    def feed(self, samples: np.typing.ArrayLike) -> list[Detection]:
        """Takes mono samples, int16 or floats with a full scale of 1, and returns what they settle."""
        return feed_together({self: samples})[self]

    def skip(self, n_samples: int) -> list[Detection]:
        """Audio was lost: settles what is pending, and moves the clock on. No keyword spans the gap."""
        if operator.index(n_samples) < 0:
            raise InputError(f"cannot skip {n_samples} samples")
        found = self._settle()
        self._consumed += n_samples
        return found

    def finish(self) -> list[Detection]:
        """Settles what is pending. Audio fed afterwards is heard afresh, on the same clock.

        Raises InputError if the audio held nothing but NaN and infinity, which would pass for silence.
        """
        level = self._run.level if self._run else None
        found = self._settle()
        if level and 0 < level.n_samples == level.n_broken:
            raise InputError(f"all {level.n_samples} samples were NaN or infinite, so nothing could be heard")
        return found

    def adapt(self, profile: Profile | bool) -> list[Detection]:
        """Starts or stops adapting, as in `Spotter.stream`. Returns what that settles."""
        chosen = profile if isinstance(profile, Profile) else Profile() if profile else None
        if chosen:
            chosen.serve(self._teacher)
        found = self._settle()
        self.profile = chosen
        self._room = (self._room or Room()) if chosen and "room" in self._teacher.methods else None
        return found

    def switch(self, teacher: Teacher) -> list[Detection]:
        """See `Spotter.adopt`."""
        panel = teacher.panel
        same_model = panel.first_stage.model is self._panel.first_stage.model
        seamless = same_model and bool(panel.commands) == bool(self._panel.commands)
        found = self._stamped(self._run.listener.switch(panel)) if self._run and seamless else self._settle()
        self._teacher = teacher
        if self.profile:
            self.profile = self.profile if self.profile.suits(teacher) else self.profile.blank()
            self.profile.serve(teacher)
        return found

    def _settle(self) -> list[Detection]:
        run, self._run = self._run, None
        return self._stamped(run.finish(self._panel.first_stage)) if run else []

    def _take(self, block: Block) -> "_Run":
        if self._run is None:
            origin_s = self._consumed / self._sample_rate
            self._run = _Run(self._panel, self._sample_rate, origin_s, self.profile, self._room)
        self._consumed += len(block)
        return self._run

    def _stamped(self, found: list[Detection]) -> list[Detection]:
        return [replace(detection, decided=self._consumed / self._sample_rate) for detection in found]


def feed_together(blocks: Mapping[Stream, np.typing.ArrayLike]) -> dict[Stream, list[Detection]]:
    """Gives what feeding each stream its block would, in less time: the streams share the model's work."""
    checked = {stream: _checked(samples) for stream, samples in blocks.items()}
    found: dict[Stream, list[Detection]] = {stream: [] for stream in blocks}
    by_model: dict[int, list[tuple[Stream, _Run, Iterator[Floats]]]] = {}
    for stream, block in checked.items():
        run = stream._take(block)
        by_model.setdefault(id(run.acoustic.acoustics), []).append((stream, run, run.pieces(block)))
    for feeding in by_model.values():
        for at in range(0, len(feeding), BATCH):
            batch = feeding[at : at + BATCH]
            while ready := [
                (s, run, piece) for s, run, rest in batch if (piece := next(rest, None)) is not None
            ]:
                streams, runs, pieces = zip(*ready, strict=True)
                heard = hear(streams[0]._panel.first_stage, [run.acoustic for run in runs], pieces)
                for stream, run, scores in zip(streams, runs, heard, strict=True):
                    if settled := run.listener.decode(scores):
                        found[stream] += stream._stamped(settled)
    return found


def _checked(samples: np.typing.ArrayLike) -> Block:
    block = np.asarray(samples)
    if block.ndim != 1:
        raise InputError(
            f"samples must be one-dimensional, not of shape {block.shape}; mix or pick a channel"
        )
    if block.dtype.kind != "f" and block.dtype != np.int16:
        raise InputError(f"samples must be int16 or floats, not {block.dtype}")
    return block


class _Run:
    """Unbroken audio."""

    def __init__(
        self, panel: Panel, sample_rate: int, origin_s: float, profile: Profile | None, room: Room | None
    ) -> None:
        acoustics = panel.first_stage.model.acoustics
        self._timeline = Timeline(origin_s, acoustics.frame / RATE)
        self._resampler = None if sample_rate == RATE else soxr.ResampleStream(sample_rate, RATE, 1)
        self.level = Level(sample_rate)
        self._piece = int(LONGEST_PIECE * sample_rate / RATE)
        self.acoustic = AcousticStream(acoustics)
        kind = CommandListener if panel.commands else KeywordListener
        self.listener: CommandListener | KeywordListener = kind(
            panel, self.acoustic, self._timeline, Pupil(profile) if profile else None
        )
        self._echoes = EchoFilter(room) if room else None

    def pieces(self, block: Block) -> Iterator[Floats]:
        """At the model's rate, and short enough to be heard at once."""
        for at in range(0, len(block), self._piece):
            yield from self._resampled(self.level.scaled(block[at : at + self._piece]))

    def finish(self, stage: FirstStage) -> list[Detection]:
        frames = self.acoustic.delay_frames + self.acoustic.frames(self.listener.settling_s)
        silence = np.zeros(frames * self.acoustic.acoustics.frame + STEP, np.float32)
        found = []
        for piece in (*self._resampled(np.empty(0, np.float32), last=True), *in_pieces(silence)):
            found += self.listener.decode(*hear(stage, [self.acoustic], [piece]))
        return found + self.listener.finish()

    def _resampled(self, samples: Floats, last: bool = False) -> list[Floats]:
        if self._resampler is not None:
            samples = self._resampler.resample_chunk(samples, last)
        self._timeline.heard += len(samples)
        if self._echoes:
            samples = self._echoes.clean(samples, last=last)
        return in_pieces(samples)
