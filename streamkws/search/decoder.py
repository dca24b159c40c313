"""Frame-synchronous token passing over keywords and a filler loop.

The filler is a free loop over every state, which pays `filler_cost` a frame for its freedom. All scores
are kept relative to the filler's token, so they stay small on an endless stream, and a token that leaves
the filler for a keyword starts at zero. With `scores` relative to each frame's best state,

    token[node] = max(token[node], token[sources], 0 if a keyword begins here) + scores[state] + filler_cost

A token also carries the frames that it spent in each node, which are its phone boundaries. It dies when it
falls under its keyword's floor, or stays in one node for `longest` frames. The best token to leave a keyword
becomes a hypothesis once `hold` frames have brought none better.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Flags, Floats, Ints, Longs
from streamkws.jit import kernel
from streamkws.search.graph import Graph

Durations = np.typing.NDArray[np.uint8]
IMPROVEMENT = 1.0  # by which a hypothesis must beat an earlier one of its keyword that it overlaps


class Search(NamedTuple):
    """The search graph and its limits, which all streams share.

    Each pronunciation is a run of nodes, labelled with its keyword's number.
    """

    graph: Graph
    run_start: Ints  # run i has the nodes from run_start[i] up to run_start[i + 1]
    skips: Flags  # where a later word begins, a token may come from before the pause
    floor: Floats  # for each keyword
    filler_cost: float
    longest: int
    hold: int

    @classmethod
    def over(cls, graph: Graph, floor: Floats, filler_cost: float, longest: int, hold: int) -> "Search":
        run_start = np.append(np.flatnonzero(graph.is_first), len(graph.state)).astype(np.int32)
        return cls(graph, run_start, np.diff(graph.source_start) == 2, floor, filler_cost, longest, hold)


@dataclass(frozen=True)
class Hypothesis:
    """The path of a token that has left a keyword."""

    keyword: int
    start: int  # frame
    nodes: Ints  # one for each frame
    score: float

    @property
    def stop(self) -> int:
        return self.start + len(self.nodes)


class _Tokens(NamedTuple):
    score: Floats
    start: Longs
    durations: Durations  # (tokens, places)


class _Leaders(NamedTuple):
    """Each keyword's best token to have left it lately."""

    tokens: _Tokens
    node: Ints
    stop: Longs
    waiting: Flags


def _no_tokens(count: int, places: int) -> _Tokens:
    return _Tokens(
        np.full(count, -np.inf, np.float32), np.zeros(count, np.int64), np.zeros((count, places), np.uint8)
    )


class Decoder:
    """One stream's tokens, in fixed memory."""

    def __init__(self, search: Search, frame: int = 0) -> None:
        keywords, places = len(search.floor), int(np.diff(search.run_start).max())
        self._search = search
        self._tokens = _no_tokens(len(search.skips), places)
        self._deepest = np.zeros(len(search.run_start) - 1, np.int32)  # each run's last place with a token
        self._leaders = _Leaders(
            _no_tokens(keywords, places),
            np.zeros(keywords, np.int32),
            np.zeros(keywords, np.int64),
            np.zeros(keywords, bool),
        )
        self.frame = frame  # the next to be consumed

    def advance(self, scores: Floats) -> list[Hypothesis]:
        """Consumes rows of `scores` (frames, states) until one brings hypotheses, or all are used."""
        self.frame, ripe = _pass_tokens(
            self._search, self._tokens, self._deepest, self._leaders, self.frame, scores
        )
        return self._take() if ripe else []

    def under_way(self, earliest: int, latest: int, least_score: float = -np.inf) -> set[int]:
        """Returns the keywords that began between these frames, beat this score, and may yet finish."""

        def fitting(tokens: _Tokens) -> Flags:
            return (tokens.score > least_score) & (earliest <= tokens.start) & (tokens.start <= latest)

        leading = np.flatnonzero(fitting(self._leaders.tokens) & self._leaders.waiting)
        return {*leading.tolist(), *self._search.graph.label[fitting(self._tokens)].tolist()}

    def _take(self) -> list[Hypothesis]:
        (score, start, durations), node, stop, waiting = self._leaders
        hypotheses, run_start = [], self._search.run_start
        for keyword in np.flatnonzero(waiting & (stop <= self.frame - self._search.hold)).tolist():
            waiting[keyword] = False
            last = node[keyword]
            run = np.arange(run_start[run_start.searchsorted(last, "right") - 1], last + 1, dtype=np.int32)
            nodes = run.repeat(durations[keyword, : len(run)])
            hypotheses.append(Hypothesis(keyword, int(start[keyword]), nodes, float(score[keyword])))
        return hypotheses


@kernel
def _pass_tokens(
    search: Search, tokens: _Tokens, deepest: Ints, leaders: _Leaders, frame: int, scores: Floats
) -> tuple[int, bool]:
    state, label, run_start, floor = search.graph.state, search.graph.label, search.run_start, search.floor
    skips, filler_cost, dead = search.skips, np.float32(search.filler_cost), np.float32(-np.inf)
    (score, start, durations), waiting, stop = tokens, leaders.waiting, leaders.stop
    for row in range(len(scores)):
        for run in range(len(deepest) - 1, -1, -1):
            first, last = run_start[run], run_start[run + 1] - 1
            # Most nodes are empty, and a token moves two places at most.
            lowest, reach = floor[label[first]], min(deepest[run] + 2, last - first)
            deepest[run] = 0
            for place in range(reach, -1, -1):  # backwards, so that sources still hold the previous frame
                node = first + place
                best, back = score[node] if durations[node, place] < search.longest else dead, 0
                if skips[node] and score[node - 2] > best:
                    best, back = score[node - 2], 2
                offered = score[node - 1] if place else np.float32(0)
                back = 1 if offered > best else back
                best = max(best, offered) + (scores[row, np.uint32(state[node])] + filler_cost)
                if best < lowest:
                    score[node] = dead
                    continue

                score[node], deepest[run] = best, max(deepest[run], place)
                if back:
                    start[node] = start[node - back] if place else frame
                    for at in range(place):
                        durations[node, at] = durations[node - back, at] if at <= place - back else 0
                    durations[node, place] = 0
                durations[node, place] += 1
            if score[last] > dead:
                _challenge(leaders, label[last], tokens, last, frame + 1)
        frame += 1
        for keyword in range(len(floor)):
            if waiting[keyword] and frame - stop[keyword] >= search.hold:
                return frame, True
    return frame, False


@kernel
def _challenge(leaders: _Leaders, keyword: int, tokens: _Tokens, node: int, stop: int) -> None:
    to_beat = leaders.tokens.score[keyword]
    if not leaders.waiting[keyword]:
        overlaps = 2 * (leaders.stop[keyword] - tokens.start[node]) > stop - tokens.start[node]
        to_beat = to_beat + np.float32(IMPROVEMENT) if overlaps else np.float32(-np.inf)
    if tokens.score[node] > to_beat:
        leaders.tokens.score[keyword], leaders.tokens.start[keyword] = tokens.score[node], tokens.start[node]
        for at in range(tokens.durations.shape[1]):
            leaders.tokens.durations[keyword, at] = tokens.durations[node, at]
        leaders.node[keyword], leaders.stop[keyword], leaders.waiting[keyword] = node, stop, True
