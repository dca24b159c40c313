"""Ties phones in context into states, with a decision tree for each phone and position."""

import heapq
import itertools
from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy

from streamkws.acoustic.states import PAUSE
from streamkws.arrays import Doubles, Flags, Ints, Longs

FEWEST_FRAMES = 500  # in a state
_PRECEDENCE = 1e9
STRESS, LEFT, RIGHT = 2, 3, 4  # axes of the tying table


@dataclass(frozen=True)
class _Leaf:
    members: Longs  # the contexts seen
    cells: Flags  # (stress, left, right): every context that falls here, seen or not
    root: tuple[int, int]


def monophone_tying(shape: tuple[int, ...]) -> Ints:
    """Returns the table that gives each phone and position one state, whatever its context."""
    phone, position = np.indices(shape, np.int32)[:2]
    return np.where(phone == PAUSE, PAUSE, (phone - 1) * shape[1] + position + 1).astype(np.int32)


def _phone_classes(phone: Longs, counts: Doubles, sums: Doubles, phones: int) -> list[Flags]:
    """Returns the sets that the tree may ask about: clusters of phones, with the word's edge or not."""
    means = [sums[phone == p].sum(axis=0) / max(counts[phone == p].sum(), 1) for p in range(1, phones)]
    _, clusters = hierarchy.to_tree(hierarchy.linkage(np.array(means), "ward"), rd=True)
    members = [[leaf + 1 for leaf in cluster.pre_order()] for cluster in clusters]
    return [np.isin(np.arange(phones), each + edge) for each in members for edge in ([], [PAUSE])]


def tie(
    shape: tuple[int, ...],
    counts: Doubles,
    sums: Doubles,
    contexts: Longs,
    states: int,
    *,
    tones_first: bool = False,
) -> Ints:
    """Grows the table of `States.tying`, from the frame counts and feature sums of the contexts seen.

    `contexts` are flat indices into the table. The features have unit covariance within a context, so a
    split gains the growth of |sum|² / count. With `tones_first`, tones are parted before anything else, since
    the features say little of pitch, which a network can learn.
    """
    place = np.array(np.unravel_index(contexts, shape))
    classes = _phone_classes(place[0], counts, sums, shape[0])
    stresses = range(shape[STRESS])
    sets = (each for size in range(len(stresses) // 2) for each in itertools.combinations(stresses, size + 1))
    questions = [(STRESS, np.isin(stresses, each)) for each in sets]
    of_stress = len(questions)
    questions += [(side, members) for side in (LEFT, RIGHT) for members in classes]
    answers = np.array([members[place[axis]] for axis, members in questions])
    order = itertools.count()

    def with_best_split(leaf: _Leaf) -> tuple[float, int, int, _Leaf]:
        yes = answers[:, leaf.members].astype(np.float64)
        count, total = counts[leaf.members], sums[leaf.members]
        gain = -(total.sum(axis=0) ** 2).sum() / max(count.sum(), 1)
        for side in (yes, 1 - yes):
            frames = side @ count
            fit = ((side @ total) ** 2).sum(axis=1) / np.maximum(frames, 1)
            gain = gain + np.where(frames >= FEWEST_FRAMES, fit, -np.inf)
        if tones_first and np.isfinite(gain[:of_stress].max()):
            gain[:of_stress] += _PRECEDENCE
        return -gain.max(), next(order), int(gain.argmax()), leaf

    roots = itertools.product(range(1, shape[0]), range(shape[1]))
    everywhere = np.ones(shape[STRESS:], bool)
    leaves = (
        _Leaf(np.flatnonzero((place[0] == p) & (place[1] == at)), everywhere, (p, at)) for p, at in roots
    )
    heap = sorted(map(with_best_split, leaves))
    grid = np.indices(shape[STRESS:])
    while len(heap) + 1 < states and np.isfinite(heap[0][0]):
        _, _, question, leaf = heapq.heappop(heap)
        axis, members = questions[question]
        for answer in (True, False):
            seen = leaf.members[answers[question, leaf.members] == answer]
            cells = leaf.cells & (members[grid[axis - STRESS]] == answer)
            heapq.heappush(heap, with_best_split(_Leaf(seen, cells, leaf.root)))

    tying = np.full(shape, PAUSE, np.int32)
    for state, leaf in enumerate(sorted((entry[-1] for entry in heap), key=lambda leaf: leaf.root), 1):
        tying[leaf.root][leaf.cells] = state
    return tying
