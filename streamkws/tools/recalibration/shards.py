"""Cuts the user's audio into shards of a few minutes, each of which fits in memory and has a checkpoint."""

import itertools
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from streamkws.acoustic.features import RATE
from streamkws.arrays import Floats
from streamkws.corpora import Utterance, sounds_of
from streamkws.corpora.occurrences import Occurrence
from streamkws.model.folder import Model
from streamkws.pipeline.endpointer import Endpointer
from streamkws.pipeline.samples import at_model_rate, scores_of
from streamkws.tools.evaluation.matching import UtteranceResult
from streamkws.training.confidence.keyword_runs import LabelledSpeech

SHARD_S = 120.0
EDGE_S = 0.3  # of quiet around an utterance, which count as speech, as in the recipe
_SILENCE = np.zeros(RATE, np.float32)  # settles what is pending at a shard's end


class Shard:
    """Pieces of audio, end to end. `transcribed_only` phrases may be said wherever there is no transcript."""

    def __init__(self, transcribed_only: Collection[str]) -> None:
        self.hours = 0.0
        self._transcribed_only = transcribed_only
        self._pieces: list[Floats] = []
        self._said: dict[tuple[Utterance, Occurrence], Occurrence] = {}  # once, though pieces may cut it
        self._untranscribed: list[tuple[float, float]] = []

    def add(self, samples: Floats, result: UtteranceResult, start_s: float) -> None:
        """Appends samples that begin at `start_s` in their file."""
        here_s, length_s = self.hours * 3600, len(samples) / RATE
        shift_s = here_s - start_s
        for said in result.occurrences:
            if said.start_s < start_s + length_s and said.end_s > start_s:
                span, counts = (
                    (said.start_s + shift_s, said.end_s + shift_s),
                    said.counts and not said.doubtful,
                )
                self._said[result.utterance, said] = Occurrence(said.keyword, *span, counts)
        if not result.utterance.text:
            self._untranscribed.append((here_s, here_s + length_s))
        self._pieces.append(samples)
        self.hours += length_s / 3600

    def speech(self) -> LabelledSpeech:
        unknown = itertools.product(self._transcribed_only, self._untranscribed)
        said = [*self._said.values(), *(Occurrence(phrase, *span, False) for phrase, span in unknown)]
        return LabelledSpeech(lambda: [*self._pieces, _SILENCE], said, self.hours)

    def speech_hours(self, model: Model) -> float:
        endpointer, scores = Endpointer(model), scores_of(model, [*self._pieces, _SILENCE], RATE)
        frames = [stop - start for piece in scores for start, stop in endpointer.advance(piece)]
        seconds = sum(frames) * model.acoustics.frame / RATE + 2 * EDGE_S * len(frames)
        return min(seconds / 3600, self.hours)


def shards_of(
    results: Sequence[UtteranceResult], transcribed_only: Collection[str], most_hours: float
) -> Iterator[Shard]:
    by_utterance = {each.utterance: each for each in results}
    shard, hours = Shard(transcribed_only), 0.0
    for utterance, rate, chunks in sounds_of(by_utterance):
        start_s = utterance.start_s
        for samples in filter(len, at_model_rate(chunks, rate)):
            shard.add(samples, by_utterance[utterance], start_s)
            start_s += len(samples) / RATE
            if hours + shard.hours >= most_hours:
                yield shard
                return
            if shard.hours * 3600 >= SHARD_S:
                yield shard
                shard, hours = Shard(transcribed_only), hours + shard.hours
    if shard.hours:
        yield shard
