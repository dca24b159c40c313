"""The best paths through a graph, over frames that are all at hand."""

import numpy as np

from streamkws.arrays import Floats, Ints
from streamkws.jit import kernel
from streamkws.search.graph import Graph

ENTERED = -1


@kernel
def best_paths(graph: Graph, scores: Floats, entry: Floats) -> tuple[Floats, Ints, Ints, Floats]:
    """Returns the score and node of the best path to leave at each frame, the back-pointers and the last
    tokens.

    `scores` is (frames, states). A path that begins at frame t starts with the score `entry[t]`.
    """
    frames, nodes = len(scores), len(graph.state)
    leaving = np.full(frames, -np.inf, np.float32)
    last_node = np.zeros(frames, np.int32)
    came_from = np.empty((frames, nodes), np.int32)
    token = np.full(nodes, -np.inf, np.float32)
    for frame in range(frames):
        for node in range(nodes - 1, -1, -1):  # backwards, so that sources still hold the previous frame
            best, origin = token[node], node
            for arc in range(graph.source_start[node], graph.source_start[node + 1]):
                if token[graph.sources[arc]] > best:
                    best, origin = token[graph.sources[arc]], graph.sources[arc]
            if graph.is_first[node] and entry[frame] > best:
                best, origin = entry[frame], ENTERED
            token[node] = best + scores[frame, graph.state[node]]
            came_from[frame, node] = origin
            if graph.is_last[node] and token[node] > leaving[frame]:
                leaving[frame], last_node[frame] = token[node], node
    return leaving, last_node, came_from, token


@kernel
def trace_back(came_from: Ints, frame: int, node: int) -> Ints:
    """Returns the nodes, one for each frame, of the path that is in `node` at `frame`."""
    path = np.empty(frame + 1, np.int32)
    while node != ENTERED and frame >= 0:
        path[frame] = node
        node = came_from[frame, node]
        frame -= 1
    return path[frame + 1 :]


def from_the_start(frames: int) -> Floats:
    """Returns the `entry` of paths that begin at the first frame."""
    entry = np.full(frames + 1, -np.inf, np.float32)
    entry[0] = 0
    return entry


def align(graph: Graph, scores: Floats) -> Ints | None:
    """Returns the best path that covers every frame, or None if there are too few frames for any."""
    leaving, last_node, came_from, _ = best_paths(graph, scores, from_the_start(len(scores)))
    return trace_back(came_from, len(scores) - 1, last_node[-1]) if np.isfinite(leaving[-1]) else None
