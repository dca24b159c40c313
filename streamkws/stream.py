"""One audio stream's way through the pipeline, from samples to detections."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from streamkws.acoustic.features import RATE
from streamkws.acoustic.network import BATCH
from streamkws.acoustic.stream import LONGEST_PIECE, AcousticStream, acoustic_scores, in_pieces, scores_in
from streamkws.adaptation.adapters import CommandAdapter, KeywordAdapter
from streamkws.adaptation.dereverberation import Dereverberator, ReverbEstimate
from streamkws.adaptation.estimator import AdaptationEstimator
from streamkws.adaptation.profile import Profile
from streamkws.arrays import Floats
from streamkws.detection import Detection
from streamkws.errors import InputError
from streamkws.pipeline.commands import CommandDetector
from streamkws.pipeline.keywords import KeywordDetector
from streamkws.pipeline.samples import Block, SampleConverter
from streamkws.pipeline.scoring import Pipeline
from streamkws.pipeline.timeline import Timeline

LOWEST_RATE, HIGHEST_RATE = 8000, 768_000


class Stream:
    """One stream of audio with its own clock, made by `Spotter.stream` for one thread at a time."""

    def __init__(self, estimator: AdaptationEstimator, sample_rate: int) -> None:
        if not LOWEST_RATE <= sample_rate <= HIGHEST_RATE:
            raise InputError(
                f"a sample rate of {sample_rate} Hz is outside {LOWEST_RATE} to {HIGHEST_RATE} Hz"
            )
        self._estimator, self._sample_rate = estimator, sample_rate
        self.profile: Profile | None = None
        self._reverb: ReverbEstimate | None = None
        self._consumed = 0  # input samples, skipped ones included
        self._run: _Run | None = None

    @property
    def _pipeline(self) -> Pipeline:
        return self._estimator.pipeline

    @property
    def removes_echoes(self) -> bool:
        return self._reverb is not None and self._reverb.predictor is not None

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
        level = self._run.converter.level if self._run else None
        found = self._settle()
        if level and 0 < level.n_samples == level.n_broken:
            raise InputError(f"all {level.n_samples} samples were NaN or infinite, so nothing could be heard")
        return found

    def adapt(self, profile: Profile | bool) -> list[Detection]:
        """Starts or stops adapting, as in `Spotter.stream`. Returns what that settles."""
        chosen = profile if isinstance(profile, Profile) else Profile() if profile else None
        if chosen:
            chosen.serve(self._estimator)
        found = self._settle()
        self.profile = chosen
        self._reverb = (
            (self._reverb or ReverbEstimate()) if chosen and "room" in self._estimator.methods else None
        )
        return found

    def switch(self, estimator: AdaptationEstimator) -> list[Detection]:
        """Takes up another spotter's keywords, as `Spotter.adopt` describes."""
        pipeline = estimator.pipeline
        same_model = pipeline.first_stage.model is self._pipeline.first_stage.model
        seamless = same_model and pipeline.commands == self._pipeline.commands
        found = (
            self._stamped(self._run.detector.switch(pipeline)) if self._run and seamless else self._settle()
        )
        self._estimator = estimator
        if self.profile:
            self.profile = self.profile if self.profile.suits(estimator) else self.profile.blank()
            self.profile.serve(estimator)
        return found

    def _settle(self) -> list[Detection]:
        run, self._run = self._run, None
        return self._stamped(run.finish(self._pipeline)) if run else []

    def _take(self, block: Block) -> "_Run":
        if self._run is None:
            origin_s = self._consumed / self._sample_rate
            self._run = _Run(self._pipeline, self._sample_rate, origin_s, self.profile, self._reverb)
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
                scorer = streams[0]._pipeline.first_stage.extractor.scorer
                scored = acoustic_scores(scorer, [run.acoustic for run in runs], pieces)
                for stream, run, scores in zip(streams, runs, scored, strict=True):
                    if settled := run.detector.decode(scores):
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
    """The pipeline's state for one run of unbroken audio."""

    def __init__(
        self,
        pipeline: Pipeline,
        sample_rate: int,
        origin_s: float,
        profile: Profile | None,
        reverb: ReverbEstimate | None,
    ) -> None:
        acoustics = pipeline.first_stage.model.acoustics
        self._timeline = Timeline(origin_s, acoustics.frame / RATE)
        self._piece = int(LONGEST_PIECE * sample_rate / RATE)
        self.converter = SampleConverter(sample_rate)
        self._dereverberator = Dereverberator(reverb) if reverb else None
        self.acoustic = AcousticStream(acoustics)
        detector = CommandDetector if pipeline.commands else KeywordDetector
        adapter = CommandAdapter if pipeline.commands else KeywordAdapter
        self.detector = detector(
            pipeline, self.acoustic, self._timeline, [adapter(profile)] if profile else []
        )

    def pieces(self, block: Block) -> Iterator[Floats]:
        """Yields the block at the model's rate, in pieces that the network can take at once."""
        for at in range(0, len(block), self._piece):
            yield from in_pieces(self._cleaned(self.converter.convert(block[at : at + self._piece])))

    def finish(self, pipeline: Pipeline) -> list[Detection]:
        rest = self._cleaned(self.converter.flush(), last=True)
        silence = self.acoustic.closing_silence(self.acoustic.frames(self.detector.settling_s))
        scored = scores_in(pipeline.first_stage.extractor.scorer, self.acoustic, [rest, silence])
        return [found for scores in scored for found in self.detector.decode(scores)] + self.detector.finish()

    def _cleaned(self, samples: Floats, *, last: bool = False) -> Floats:
        self._timeline.n_samples += len(samples)
        return self._dereverberator.clean(samples, last=last) if self._dereverberator else samples
