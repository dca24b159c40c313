"""Strangers' speech, as features, on which every update is tried for false alarms."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Bytes, Floats
from streamkws.first_stage import HOLD_S, LEAD_S, FirstStage
from streamkws.search.arbiter import Span
from streamkws.search.viterbi import best_paths, trace_back


class Reference(NamedTuple):
    features: Bytes  # (frames, width), as an `Example` has them, in steps of `unit`
    unit: Floats  # (width,)
    states: np.typing.NDArray[np.int16]  # of the likeliest words

    def nearest(self, stage: FirstStage, keyword: int, count: int) -> Iterator[tuple[Floats, Span]]:
        """The windows that sound most like the keyword, and the rows in each that do."""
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
