"""The common words of the language, as the filler that a candidate has to beat.

A loop of free states explains any sound, so it cannot tell a keyword that was heard badly from a similar
word that was heard well. A loop of real words can: only the similar word has a cheap rival explanation.
"""

import itertools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.states import PAUSE
from streamkws.arrays import Doubles, Floats, Ints
from streamkws.jit import kernel
from streamkws.search.graph import Word
from streamkws.search.viterbi import ENTERED

ROOT = 0
_SPARE = 16  # times `most_tokens` may be made in a frame, before the worst are dropped
_BINS = 64


class Vocabulary(NamedTuple):
    """A prefix tree, in breadth-first order. A word's weights add up to its log probability."""

    state: np.typing.NDArray[np.int16]
    child_start: Ints  # node i's children are child_start[i] up to child_start[i + 1]
    entering: Floats  # the weight of the arc into each node
    ending: Floats  # of ending a word after each node; minus infinity where none ends

    @classmethod
    def of(cls, probabilities: Mapping[Word, float]) -> "Vocabulary":
        words = {**probabilities, (PAUSE,): 0.5}
        best: dict[Word, float] = {}
        for word, probability in words.items():
            for length in range(len(word) + 1):
                best[word[:length]] = max(best.get(word[:length], 0), probability)
        best[()] = 1
        prefixes = sorted(best, key=lambda prefix: (len(prefix), prefix))
        number = {prefix: index for index, prefix in enumerate(prefixes)}
        children = np.bincount([number[prefix[:-1]] for prefix in prefixes[1:]], minlength=len(prefixes))
        with np.errstate(divide="ignore"):
            return cls(
                np.array([PAUSE, *(prefix[-1] for prefix in prefixes[1:])], np.int16),
                np.cumsum([1, *children], dtype=np.int32),
                np.log([best[prefix] / best[prefix[:-1]] for prefix in prefixes]).astype(np.float32),
                np.log([words.get(prefix, 0) / best[prefix] for prefix in prefixes]).astype(np.float32),
            )

    def log_probabilities(self) -> Doubles:
        """Returns the log probability of the word that ends at each node."""
        path = self.entering.astype(np.float64)
        for parent, (first, stop) in enumerate(itertools.pairwise(self.child_start.tolist())):
            path[first:stop] += path[parent]
        return path + self.ending

    def last_nodes(self, words: Iterable[Word]) -> Ints:
        """Returns the node at which each word ends, for those that the tree has."""
        found = []
        for word in words:
            node = ROOT
            for state in word:
                first = int(self.child_start[node])
                children = self.state[first : self.child_start[node + 1]].tolist()
                if state not in children:
                    break
                node = first + children.index(state)
            else:
                found.append(node)
        return np.array(found, np.int32)


@kernel
def decode_word_loop(
    vocabulary: Vocabulary, scores: Floats, entry: Floats, banned: Ints, beam: float, most_tokens: int
) -> tuple[Floats, float, Ints]:
    """Finds the best word sequences through `scores` (frames, states), ending no word at a `banned` node.

    A sequence may begin before frame t with the score `entry[t]`. Returns the best score between two words
    before each frame; and the score and the states of the best path through the last frame.
    """
    state, child_start, entering, ending = vocabulary
    between, room = entry.copy(), _SPARE * most_tokens
    slot = np.empty(len(state), np.uint16)  # each node's token; checked before it is trusted, so not cleared
    all_nodes, all_origins = np.empty((2, len(scores) * room), np.int32)  # each frame's tokens, end to end
    score, next_score = np.empty(room + 1, np.float32), np.empty(room + 1, np.float32)
    first, count, top, leader = 0, 0, np.float32(-np.inf), 0
    for frame in range(len(scores) + 1):
        nodes, finisher = all_nodes[first:], ENTERED
        for token in range(count):
            ended = score[token] + ending[nodes[token]]
            if ended > between[frame] and nodes[token] not in banned:
                between[frame], finisher = ended, first + token
        if frame == len(scores):
            break

        floor, row = top - np.float32(_narrowed(score[:count], top, beam, most_tokens)), scores[frame]
        stayed = top + row[state[nodes[leader]]] if count else np.float32(-np.inf)
        cut = stayed - np.float32(beam)
        score[count] = between[frame]
        next_nodes, origins = nodes[count:], all_origins[first + count :]
        made, top = 0, np.float32(-np.inf)
        for token in range(count + 1):
            if score[token] <= max(cut, floor):
                continue
            node, origin = (nodes[token], first + token) if token < count else (ROOT, finisher)
            for child in range(child_start[node] - (node != ROOT), child_start[node + 1]):
                stays = child < child_start[node]
                target = node if stays else child
                moved = score[token] + row[state[target]] + (np.float32(0) if stays else entering[child])
                if moved <= cut:
                    continue
                at = int(slot[target])
                if at >= made or next_nodes[at] != target:
                    if made == room:
                        continue
                    at = slot[target] = made
                    next_nodes[at], next_score[at] = target, -np.inf
                    made += 1
                if moved > next_score[at]:
                    next_score[at], origins[at] = moved, origin
                    if moved > top:
                        top, leader, cut = moved, at, max(cut, moved - np.float32(beam))
        score, next_score, first, count = next_score, score, first + count, made

    path, begins = np.empty(len(scores), np.int32), len(scores)
    token = first + leader if top > between[-1] else finisher
    while token != ENTERED:
        begins -= 1
        path[begins], token = state[all_nodes[token]], all_origins[token]
    return between, float(max(top, between[-1])), path[begins:]


@kernel
def _narrowed(score: Floats, top: np.float32, beam: float, most_tokens: int) -> float:
    """Returns the beam that keeps about `most_tokens`, so that noise, which fits any word, costs no more."""
    if len(score) <= most_tokens:
        return beam
    histogram = np.zeros(_BINS + 1, np.int32)
    for value in score:
        histogram[min(int((top - value) * (_BINS / beam)), _BINS)] += 1
    kept = 0
    for index in range(_BINS):
        kept += histogram[index]
        if kept >= most_tokens:
            return beam * (index + 1) / _BINS
    return beam
