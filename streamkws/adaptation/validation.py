"""Validates an update on remembered windows, and on windows that stand in for false alarms."""

import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.window import LEAD_S, Span
from streamkws.adaptation.examples import Example, score_of
from streamkws.adaptation.spaces import LogitTransform
from streamkws.arrays import Bytes, Doubles, Floats
from streamkws.pipeline.first_stage import HOLD_S, FirstStage
from streamkws.pipeline.scoring import Candidate, Pipeline
from streamkws.search.viterbi import best_paths, trace_back

WINDOWS = 3  # of each kind, for each keyword


class ReferenceSpeech(NamedTuple):
    """Two minutes of strangers' speech, as embeddings, on which every update is tried for false alarms."""

    features: Bytes  # (frames, width): the embeddings, in steps of `unit`
    unit: Floats  # (width,)
    states: np.typing.NDArray[np.int16]  # of the likeliest words

    def nearest(self, stage: FirstStage, keyword: int, count: int) -> Iterator[tuple[Floats, Span]]:
        """Yields the windows that sound most like the keyword, and the rows in each that do."""
        graph, model = stage.targets[keyword].graph, stage.model
        scores = np.ascontiguousarray(model.typical_logits[:, graph.state][self.states])
        own = graph._replace(state=np.arange(len(graph.state), dtype=np.int32))
        leaving, last_node, came_from, _ = best_paths(own, scores + 1, np.zeros(len(scores), np.float32))
        for _ in range(count):
            stop = int(leaving.argmax()) + 1
            if np.isinf(leaving[stop - 1]):
                return
            start = stop - len(trace_back(came_from, stop - 1, last_node[stop - 1]))
            leaving[start : 2 * stop - start] = -np.inf
            first = max(start - model.frames(LEAD_S), 0)
            window = self.features[first : stop + model.frames(HOLD_S)]
            yield window * self.unit, Span(start - first, stop - first)


class _Baseline(NamedTuple):
    """A window, and its scores with no adaptation."""

    embeddings: Floats
    span: Span
    narrowband: bool
    earlier_scores: tuple[float, ...]
    score: float


class UpdateValidator:
    """Measures what a transform does to the scores of one spotter's keywords."""

    def __init__(self, pipeline: Pipeline, reference: ReferenceSpeech) -> None:
        self._pipeline, self._reference = pipeline, reference
        self._of_strangers: dict[int, list[_Baseline]] = {}
        self._of_examples: weakref.WeakKeyDictionary[Example, _Baseline] = weakref.WeakKeyDictionary()

    def gain(self, keyword: int, examples: Sequence[Example], transform: LogitTransform) -> float:
        """Returns the mean rise of the examples' scores."""
        return float(self._rises(keyword, [self._own(keyword, each) for each in examples], transform).mean())

    def offset(
        self, keyword: int, said: Example, impostors: Sequence[Example], transform: LogitTransform
    ) -> float:
        """Returns what the keyword's scores must give up, so that no other speech nears an alarm."""
        doubted = sorted((each for each in impostors if each.is_right is None), key=lambda each: each.score)
        wrong = [each for each in impostors if each.is_right is False]
        kinds = [self._strangers(keyword), self._twins(keyword, self._own(keyword, said))]
        kinds += [[self._own(keyword, each) for each in own[-WINDOWS:]] for own in (doubted, wrong)]
        offsets, alarm = [0.0], score_of(self._pipeline.budgets[keyword])
        for windows in filter(None, kinds):
            before = np.array([each.score for each in windows])
            after = before + self._rises(keyword, windows, transform)
            offsets += [
                np.logaddexp.reduce(after) - np.logaddexp.reduce(before),
                *after[before < alarm] - alarm,
            ]
        return float(max(offsets))

    def _rises(self, keyword: int, windows: Sequence[_Baseline], transform: LogitTransform) -> Doubles:
        rises, stage = [], self._pipeline.deciding
        for embeddings, span, narrowband, earlier_scores, score in windows:
            logits = transform(embeddings, stage.network.logits_from(embeddings))
            scored = stage.scorer.score(Candidate(keyword, logits, span, narrowband, earlier_scores))
            assert scored
            rises.append(score_of(scored.fa_per_hour) - score)
        return np.array(rises)

    def _strangers(self, keyword: int) -> list[_Baseline]:
        if keyword not in self._of_strangers:
            windows = []
            for embeddings, span in self._reference.nearest(self._pipeline.first_stage, keyword, WINDOWS):
                if self._pipeline.commands:  # as if it were said alone
                    embeddings, span = embeddings[slice(*span)], Span(0, span.stop - span.start)
                windows.append(self._baseline(keyword, embeddings, span, False))
            self._of_strangers[keyword] = windows
        return self._of_strangers[keyword]

    def _twins(self, keyword: int, said: _Baseline) -> list[_Baseline]:
        """A sound-alike shares most of the keyword's states, and so most of its gain. These stand in for one.

        Each is the speaker's own example, with a third of it taken from a stranger's other words.
        """
        twins, rows = [], np.arange(*said.span)
        for third, stranger in zip(np.array_split(rows, WINDOWS), self._strangers(keyword), strict=False):
            embeddings, theirs = said.embeddings.copy(), stranger.embeddings[slice(*stranger.span)]
            embeddings[third] = theirs[(third - rows[0]) * len(theirs) // len(rows)]
            twins.append(self._baseline(keyword, embeddings, said.span, said.narrowband))
        return twins

    def _own(self, keyword: int, each: Example) -> _Baseline:
        if each not in self._of_examples:
            span = Span(each.start, each.stop)
            self._of_examples[each] = self._baseline(keyword, each.embeddings, span, each.narrowband)
        return self._of_examples[each]

    def _baseline(self, keyword: int, stored: np.typing.ArrayLike, span: Span, narrowband: bool) -> _Baseline:
        width = self._pipeline.deciding.network.width
        embeddings = np.ascontiguousarray(np.asarray(stored)[:, :width], np.float32)
        scored = self._pipeline.score_stored(keyword, embeddings, span, narrowband)
        return _Baseline(
            embeddings, span, narrowband, scored.candidate.earlier_scores, score_of(scored.fa_per_hour)
        )
