"""Finds the times of a transcript's words by forced alignment, as the audio goes by.

Viterbi's search sees a window of frames, and only the words that could fit into it. The words that end early
in the window are settled, and the window moves on; so time is linear and memory flat at any length.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from streamkws.acoustic.features import RATE
from streamkws.acoustic.states import PAUSE
from streamkws.arrays import Doubles, Floats
from streamkws.model.folder import Model
from streamkws.search.graph import NO_WORD, Word, build_graph
from streamkws.search.viterbi import best_paths, from_the_start, trace_back
from streamkws.text.phones import Phones

WINDOW_S, SETTLED_S = 30.0, 15.0
MOST_WAYS = 8
GARBAGE_COST = 2.0  # times the filler's, for a frame of sound that the transcript lacks
SKIP_S = 0.24  # of garbage cost as much as a word that the audio lacks
JUMP_S = 3.0  # of garbage cost as much as going on elsewhere in the transcript
SEARCHED_WINDOWS = 3  # how far on that may be, in windows of the fastest speech
_WordSpan = tuple[int, int, float]  # a word's first frame, its stop and its misfit


class Aligner:
    """Aligns one transcript, given as each word's pronunciations, with a recording of any length."""

    def __init__(self, model: Model, words: Sequence[tuple[Phones, ...]]) -> None:
        self._model, self._count = model, len(words)
        self._garbage = GARBAGE_COST * model.scoring.filler_cost
        known = {ways: self._states(ways) for ways in set(words)}
        self._numbers = [number for number, ways in enumerate(words) if known[ways]]
        self._words = [known[ways] for ways in words if known[ways]]
        self._least_frames = np.cumsum([0, *(min(map(len, ways)) for ways in self._words)])
        self._settled: list[_WordSpan] = []
        self._pending: list[Floats] = []
        self._first = self._stop = 0  # the frames of `_pending`

    def align(self, scores: Iterable[Floats]) -> Doubles:
        """Returns each word's start, end and misfit, which is above 1 where garbage would fit better.

        A word that has no place gets the whole gap between its neighbours.
        """
        for piece in scores:
            self._pending.append(piece)
            self._stop += len(piece)
            if self._stop - self._first >= self._model.frames(WINDOW_S):
                self._settle(last=False)
        self._settle(last=True)
        rows = np.tile([0.0, self._stop, np.nan], (self._count, 1))
        rows[self._numbers, 2] = np.inf
        rows[self._numbers[: len(self._settled)]] = np.reshape(self._settled, (-1, 3))
        placed = np.isfinite(rows[:, 2])
        before = np.maximum.accumulate(np.where(placed, rows[:, 1], 0))
        after = np.minimum.accumulate(np.where(placed, rows[:, 0], self._stop)[::-1])[::-1]
        rows[~placed, 0], rows[~placed, 1] = before[~placed], after[~placed]
        rows[:, :2] *= self._model.acoustics.frame / RATE
        return rows

    def _states(self, ways: tuple[Phones, ...]) -> list[Word]:
        states = self._model.states
        sayable = (way for way in ways[:MOST_WAYS] if not states.lacks(way))
        return list(dict.fromkeys(map(states.of_word, sayable)))

    def _settle(self, *, last: bool) -> None:
        if self._stop == self._first:
            return
        scores, horizon = np.concatenate(self._pending), self._model.frames(SETTLED_S)
        spans = self._spans(scores, last)
        done = spans if last else [span for span in spans if span[1] <= horizon]
        self._settled += [(self._first + start, self._first + stop, misfit) for start, stop, misfit in done]
        resume = min(spans[len(done)][0], horizon) if len(done) < len(spans) else horizon
        if not done and resume < horizon // 2:  # one word is stretched over all of it
            resume = horizon
        self._pending, self._first = [scores[resume:]], self._first + resume

    def _spans(self, scores: Floats, last: bool) -> list[_WordSpan]:
        """Aligns the next words. If few of them fit, the place may have been lost, so it looks further on."""
        scores = np.pad(scores, ((0, 0), (0, 1)), constant_values=-self._garbage * self._model.frames(SKIP_S))
        scores[:, PAUSE] = np.maximum(scores[:, PAUSE], -self._garbage)
        score, spans = self._best(scores, last, anywhere=False)
        if sum(stop - start for start, stop, misfit in spans if misfit < 1) < len(scores) / 4 and not last:
            other_score, others = self._best(scores, last, anywhere=True)
            if other_score > score + self._garbage * self._model.frames(JUMP_S):
                return others
        return spans

    def _best(self, scores: Floats, last: bool, *, anywhere: bool) -> tuple[float, list[_WordSpan]]:
        """Finds the best path. It may stop at any word unless the audio ends, and may begin `anywhere`."""
        first, skip = len(self._settled), scores.shape[1] - 1  # the state in which a word passes in a frame
        reach = self._least_frames[first] + len(scores) * (SEARCHED_WINDOWS if anywhere else 1)
        stop = int(self._least_frames.searchsorted(reach, "right")) - 1
        if stop == first:
            return 0.0, []
        phrase = [[*ways, (skip,)] for ways in self._words[first:stop]]
        graph = build_graph([(0, phrase)], self._model.states.per_phone, pause_at_ends=True)
        graph.is_first[graph.word == NO_WORD] |= anywhere
        _, last_node, came_from, tokens = best_paths(graph, scores, from_the_start(len(scores)))
        end = int(last_node[-1] if last and stop == len(self._words) else tokens.argmax())
        path = trace_back(came_from, len(scores) - 1, end)
        frames = np.flatnonzero(graph.word[path] != NO_WORD)
        states = graph.state[path[frames]]
        misfits = np.where(states == skip, np.inf, scores[frames, states] / -self._garbage)
        words, firsts, lengths = np.unique(graph.word[path[frames]], return_index=True, return_counts=True)
        passed: list[_WordSpan] = [(0, 0, np.inf)] * int(words[0] if len(words) else 0)
        return float(tokens[end]), passed + [
            (int(frames[at]), int(frames[at] + length), float(misfits[at : at + length].mean()))
            for at, length in zip(firsts, lengths, strict=True)
        ]
