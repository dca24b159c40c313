"""Phrases as graphs of nodes, held in arrays for the kernels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.states import PAUSE, STATES_PER_PHONE
from streamkws.arrays import Flags, Ints

Word = tuple[int, ...]  # one pronunciation's states
Phrase = Sequence[Sequence[Word]]  # for each word, its pronunciations
NO_WORD = -1


class Graph(NamedTuple):
    """A graph of HMM states. Every node has a loop, and comes after its sources."""

    state: Ints
    source_start: Ints  # node i's sources are sources[source_start[i] : source_start[i + 1]]
    sources: Ints
    is_first: Flags
    is_last: Flags
    begins_phone: Flags  # true for a pause too
    word: Ints  # its place in the phrase, or NO_WORD for a pause
    label: Ints


def build_graph(
    phrases: Iterable[tuple[int, Phrase]], per_phone: int = STATES_PER_PHONE, *, pause_at_ends: bool = False
) -> Graph:
    """Lays labelled phrases side by side. A pause may come between any two words."""
    nodes: list[tuple[int, list[int], bool, int, int]] = []
    last: list[int] = []
    start = -1

    def add(word: Word, sources: list[int], label: int, index: int = NO_WORD) -> int:
        for position, state in enumerate(word):
            nodes.append((state, sources, position % per_phone == 0, index, label))
            sources = [len(nodes) - 1]
        return sources[0]

    for label, phrase in phrases:
        ends = [start]
        for index, pronunciations in enumerate(phrase):
            if index or pause_at_ends:
                ends = [*ends, add((PAUSE,), ends, label)]
            ends = [add(word, ends, label, index) for word in pronunciations]
        last += [*ends, add((PAUSE,), ends, label)] if pause_at_ends else ends

    states, sources, begins_phone, words, labels = zip(*nodes, strict=True)
    inner = [[source for source in each if source != start] for each in sources]
    return Graph(
        state=np.array(states, np.int32),
        source_start=np.cumsum([0, *map(len, inner)], dtype=np.int32),
        sources=np.array([source for each in inner for source in each], np.int32),
        is_first=np.array([start in each for each in sources]),
        is_last=np.isin(np.arange(len(nodes)), last),
        begins_phone=np.array(begins_phone),
        word=np.array(words, np.int32),
        label=np.array(labels, np.int32),
    )
