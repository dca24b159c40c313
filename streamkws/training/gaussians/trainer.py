"""Viterbi training aligns the transcripts, ties their contexts into states, and fits the states' mixtures."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.mixtures import Mixtures
from streamkws.acoustic.states import PAUSE
from streamkws.arrays import Floats, Ints
from streamkws.errors import InputError
from streamkws.search.graph import NO_WORD, Graph
from streamkws.search.viterbi import align
from streamkws.training.data.transcripts import UNKNOWN
from streamkws.training.data.tying import tie
from streamkws.training.gaussians.estimation import Accumulators, accumulate, doubled, maximised
from streamkws.training.gaussians.features import TrainingCepstra

log = logging.getLogger(__name__)

PARTS = 4  # of the clips, each summed by one thread; fixed, so that the number of threads changes no result


class Checkpoint(NamedTuple):
    """All that the training passes have made so far."""

    mixtures: Mixtures
    tying: Ints  # from the contexts that the graphs hold to the mixtures' states
    nodes: Ints  # each frame's place in its clip's graph, or UNKNOWN
    done: Ints  # the number of passes made


@dataclass(frozen=True)
class Trainer:
    """Makes the passes of training over some of the clips. Each takes a checkpoint and returns the next."""

    cepstra: TrainingCepstra
    graphs: Sequence[Graph]  # of every clip, with a state for each context
    untied: Ints  # the table of those contexts
    most_states: int
    threads: int
    clips: Sequence[int]  # the numbers of those that it reads

    def spread(self, checkpoint: Checkpoint) -> Checkpoint:
        """Makes the flat start, by sharing the loud frames evenly among the transcript's states."""
        for clip in self.clips:
            graph, level = self.graphs[clip], self.cepstra.clean(clip)[:, 0]
            loud = level > np.percentile(level, [10, 95]) @ [0.7, 0.3]
            spoken = np.flatnonzero(graph.word != NO_WORD)
            nodes = np.zeros(len(level), np.int32)  # a graph opens with a pause
            nodes[loud] = spoken[np.arange(loud.sum()) * len(spoken) // max(loud.sum(), 1)]
            checkpoint.nodes[self.cepstra.spans[clip]] = nodes
        return self._afresh(checkpoint)

    def align(self, checkpoint: Checkpoint) -> Checkpoint:
        def one(clip: int) -> None:
            graph = self.graphs[clip]
            states, columns = np.unique(checkpoint.tying.ravel()[graph.state], return_inverse=True)
            scores = checkpoint.mixtures.log_likelihoods(self.cepstra.clean(clip), states)
            path = align(graph._replace(state=columns.astype(np.int32)), scores)
            checkpoint.nodes[self.cepstra.spans[clip]] = UNKNOWN if path is None else path

        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(one, self.clips))
        return checkpoint

    def fit(self, checkpoint: Checkpoint) -> Checkpoint:
        mixtures = checkpoint.mixtures
        totals = self._accumulated(
            checkpoint, checkpoint.tying, mixtures.means.shape[1], mixtures.by_gaussian
        )
        return checkpoint._replace(mixtures=maximised(mixtures, totals))

    def split(self, checkpoint: Checkpoint) -> Checkpoint:
        return self.fit(checkpoint._replace(mixtures=doubled(checkpoint.mixtures)))

    def tie(self, checkpoint: Checkpoint) -> Checkpoint:
        """Grows the decision tree on one Gaussian for each context that occurs."""
        seen = np.unique(np.concatenate([np.unique(self.graphs[clip].state) for clip in self.clips]))
        numbers = np.zeros(self.untied.size, np.int32)
        numbers[seen] = np.arange(len(seen))
        frames, sums, squares = (part[:, 0] for part in self._accumulated(checkpoint, numbers, 1, _undivided))
        scatter = squares - sums**2 / np.maximum(frames, 1)[:, None]
        deviation = np.sqrt(scatter[seen != PAUSE].sum(axis=0) / frames[seen != PAUSE].sum())
        # Halved, since a frame's two versions are one piece of evidence.
        tying = tie(
            self.untied.shape, frames / 2, sums / 2 / deviation, seen.astype(np.int64), self.most_states
        )
        return self._afresh(checkpoint._replace(tying=tying.ravel()[self.untied]))

    def _afresh(self, checkpoint: Checkpoint) -> Checkpoint:
        totals = self._accumulated(checkpoint, checkpoint.tying, 1, _undivided)
        return checkpoint._replace(mixtures=maximised(checkpoint.mixtures, totals))

    def _accumulated(
        self,
        checkpoint: Checkpoint,
        tying: Ints,
        gaussians: int,
        by_gaussian: Callable[[Floats, Ints], Floats],
    ) -> Accumulators:
        def of_part(part: int) -> tuple[Accumulators, float]:
            totals, log_likelihood = Accumulators.none(int(tying.max()) + 1, gaussians), 0.0
            for clip in self.clips[part::PARTS]:
                if (nodes := checkpoint.nodes[self.cepstra.spans[clip]])[0] != UNKNOWN:
                    states = tying.ravel()[self.graphs[clip].state[nodes]]
                    for features in self.cepstra.both(clip):
                        log_likelihood += accumulate(totals, features, states, by_gaussian(features, states))
            return totals, log_likelihood

        with ThreadPoolExecutor(self.threads) as pool:
            parts, log_likelihoods = zip(*pool.map(of_part, range(PARTS)), strict=True)
        totals = Accumulators._make(map(sum, zip(*parts, strict=True)))
        if not (frames := totals.frames.sum()):
            raise InputError("every recording is too short for its transcript; check the manifest")
        log.debug("%d x %d Gaussians: %.3f a frame", *totals.frames.shape, sum(log_likelihoods) / frames)
        return totals


def _undivided(features: Floats, _: Ints) -> Floats:
    return np.zeros((len(features), 1), np.float32)
