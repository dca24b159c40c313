"""Adaptation examples, which keep a stretch of speech as embeddings and scores, and never as audio.

A positive example is one that is trusted to be its keyword. An impostor is one that is taken not to be.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from streamkws.arrays import Floats, Ints

POSITIVE_FA_PER_HOUR = 0.1  # the paper's threshold Th, in equation 14
IMPOSTOR_FA_PER_HOUR = 2.0
KEPT = 128  # of each: judged by the user, confident, and the rest


@dataclass(frozen=True, eq=False)
class Example:
    """One window that was scored as a keyword, with its alignment."""

    number: int  # counts up within a profile
    phrase: str
    embeddings: np.typing.NDArray[np.float16]  # (frames, width): by every stage, side by side
    start: int  # the row of `embeddings` at which `states` begin
    states: Ints  # the phrase's, one for each frame
    narrowband: bool
    scores: Mapping[str, float]  # of the phrase and, in command mode, its rivals; by the unadapted model
    contour: Floats  # in command mode, the utterance's coarse spectral shape; otherwise empty
    is_right: bool | None = None  # what the user said of it

    @property
    def score(self) -> float:
        return self.scores[self.phrase]

    @property
    def stop(self) -> int:
        return self.start + len(self.states)


def score_of(fa_per_hour: float) -> float:
    """Adaptation adds and averages scores on this scale, which is the same for every keyword."""
    return -math.log(max(fa_per_hour, 1e-30))


def newest(examples: Iterable[Example]) -> tuple[Example, ...]:
    """Keeps the newest of each kind, so that hours without a keyword cannot push out what was learned."""
    kinds: dict[object, list[Example]] = {}
    for each in examples:
        kind = "judged" if each.is_right is not None else each.score > 0
        kinds.setdefault(kind, []).append(each)
    return tuple(sorted((each for kind in kinds.values() for each in kind[-KEPT:]), key=lambda e: e.number))
