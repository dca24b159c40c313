"""Viterbi training: align the transcripts, tie their contexts into states, and fit those states' mixtures."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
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
from streamkws.training.gaussians.estimation import Moments, accumulate, doubled, maximised
from streamkws.training.gaussians.features import Takes

log = logging.getLogger(__name__)

PARTS = 4  # of the clips, each summed by one thread; fixed, so that the number of threads changes no result


class Progress(NamedTuple):
    """All that training has made so far."""

    mixtures: Mixtures
    tying: Ints  # from the contexts that the graphs hold to the mixtures' states
    nodes: Ints  # each frame's place in its clip's graph, or UNKNOWN
    done: Ints  # a scalar: how many steps


class Trainer:
    """Each step takes the progress, and gives the next. It reads only the clips with these numbers."""

    def __init__(self, takes: Takes, graphs: Sequence[Graph], clips: Sequence[int], threads: int) -> None:
        self._takes, self._graphs, self._clips, self._threads = takes, graphs, clips, threads

    def spread(self, progress: Progress) -> Progress:
        """The flat start: the loud frames are shared evenly among the transcript's states."""
        for clip in self._clips:
            graph, level = self._graphs[clip], self._takes.plain(clip)[:, 0]
            loud = level > np.percentile(level, [10, 95]) @ [0.7, 0.3]
            spoken = np.flatnonzero(graph.word != NO_WORD)
            nodes = np.zeros(len(level), np.int32)  # a graph opens with a pause
            nodes[loud] = spoken[np.arange(loud.sum()) * len(spoken) // max(loud.sum(), 1)]
            progress.nodes[self._takes.spans[clip]] = nodes
        return self._afresh(progress)

    def align(self, progress: Progress) -> Progress:
        def one(clip: int) -> None:
            graph = self._graphs[clip]
            states, columns = np.unique(progress.tying.ravel()[graph.state], return_inverse=True)
            scores = progress.mixtures.log_likelihoods(self._takes.plain(clip), states)
            path = align(graph._replace(state=columns.astype(np.int32)), scores)
            progress.nodes[self._takes.spans[clip]] = UNKNOWN if path is None else path

        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(one, self._clips))
        return progress

    def fit(self, progress: Progress) -> Progress:
        mixtures = progress.mixtures
        moments = self._moments(progress, progress.tying, mixtures.means.shape[1], mixtures.by_gaussian)
        return progress._replace(mixtures=maximised(mixtures, moments))

    def split(self, progress: Progress) -> Progress:
        return self.fit(progress._replace(mixtures=doubled(progress.mixtures)))

    def tie(self, progress: Progress, untied: Ints, states: int) -> Progress:
        """Grows the tree on one Gaussian for each context that was heard."""
        heard = np.unique(np.concatenate([np.unique(self._graphs[clip].state) for clip in self._clips]))
        numbers = np.zeros(untied.size, np.int32)
        numbers[heard] = np.arange(len(heard))
        frames, sums, squares = (part[:, 0] for part in self._moments(progress, numbers, 1, _undivided))
        scatter = squares - sums**2 / np.maximum(frames, 1)[:, None]
        deviation = np.sqrt(scatter[heard != PAUSE].sum(axis=0) / frames[heard != PAUSE].sum())
        # Halved, since a frame's two versions are one piece of evidence.
        tying = tie(untied.shape, frames / 2, sums / 2 / deviation, heard.astype(np.int64), states)
        return self._afresh(progress._replace(tying=tying.ravel()[untied]))

    def _afresh(self, progress: Progress) -> Progress:
        moments = self._moments(progress, progress.tying, 1, _undivided)
        return progress._replace(mixtures=maximised(progress.mixtures, moments))

    def _moments(
        self, progress: Progress, tying: Ints, gaussians: int, by_gaussian: Callable[[Floats, Ints], Floats]
    ) -> Moments:
        def of_part(part: int) -> tuple[Moments, float]:
            moments, log_likelihood = Moments.none(int(tying.max()) + 1, gaussians), 0.0
            for clip in self._clips[part::PARTS]:
                if (nodes := progress.nodes[self._takes.spans[clip]])[0] != UNKNOWN:
                    states = tying.ravel()[self._graphs[clip].state[nodes]]
                    for features in self._takes.both(clip):
                        log_likelihood += accumulate(moments, features, states, by_gaussian(features, states))
            return moments, log_likelihood

        with ThreadPoolExecutor(self._threads) as pool:
            parts, log_likelihoods = zip(*pool.map(of_part, range(PARTS)), strict=True)
        moments = Moments._make(map(sum, zip(*parts, strict=True)))
        if not (frames := moments.frames.sum()):
            raise InputError("every recording is too short for its transcript; check the manifest")
        log.debug("%d x %d Gaussians: %.3f a frame", *moments.frames.shape, sum(log_likelihoods) / frames)
        return moments


def _undivided(features: Floats, _: Ints) -> Floats:
    return np.zeros((len(features), 1), np.float32)
