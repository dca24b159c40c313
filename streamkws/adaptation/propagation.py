"""Label propagation, which scores a command by the speaker's earlier utterances that sound like it.

A speaker says a word much the same way each time, while the model's score for it jumps about. So repeats pool
their scores, and a word that is unlike the speaker's own way of saying a command loses.
"""

import functools
import math
import weakref
from collections.abc import Mapping, Sequence

import numpy as np

from streamkws.adaptation.examples import POSITIVE_FA_PER_HOUR, Example, score_of
from streamkws.arrays import Doubles, Floats

# Distances are in units of the median between two utterances; scores are those of `score_of`.
NEIGHBOURS, NEAREST = 8, 3
FALL_OFF = 0.1  # the distance beyond the nearest at which a neighbour's weight is 1 / e
FAMILIAR, STRANGE = 0.3, 0.8  # distances at which neighbours count in full, and not at all
ONE_VOICE_TO_CROWD = 0.45, 0.6  # the same for the stream's usual distance: a crowd has no repeats
BORROWED = 0.65  # how much of a remembered utterance's score comes from its neighbours
OWN_WAY = 0.3  # the pooled score from which an utterance shows how the speaker says a command
UNLIKE_COST, MOST_UNLIKE = 5.0, 0.8
LEAST_SPREAD, MOST_SPREAD = 1.0, 2.0  # of the neighbours' own scores
UNRANKED = -4.0  # the score of a command that is not among an utterance's best
JUDGED, JUDGED_WEIGHT = 6.0, 10.0  # the score that the user's word stands for, and its weight
LEAST_EXAMPLES = 12
_MOMENTS, _CEPSTRA = 10, 15
_BANDS = slice(8, 60)  # those that a telephone keeps
_embedded: weakref.WeakKeyDictionary[Example, Floats] = weakref.WeakKeyDictionary()


def contour_of(spectra: Floats, frames: int) -> Floats:
    """Returns the cepstra at a few moments of the utterance, then the loudness of each of its `frames`."""
    level = np.log10(np.exp(spectra[:, _BANDS] * math.log(10)).sum(axis=1))
    quiet = max(level.max() - 3, float(np.sort(level)[len(level) // 10]) + 0.3)
    loudness = np.clip(2 * (level - quiet) / max(level.max() - quiet, 1e-3), 1e-4, 1)
    cepstra = _moments(np.maximum(spectra[:, _BANDS], spectra.max() - 5) @ _cosines(), loudness)
    return np.concatenate([cepstra.ravel(), loudness[:: len(level) // frames]], dtype=np.float32)


@functools.cache
def _cosines() -> Floats:
    bands, orders = np.arange(_BANDS.stop - _BANDS.start) + 0.5, np.arange(1, _CEPSTRA + 1)
    return np.asarray(np.cos(np.pi * np.outer(bands, orders) / len(bands)) * np.sqrt(orders), np.float32)


def _moments(rows: Floats, loudness: Floats) -> Floats:
    """Returns means around evenly spaced moments, on a clock that stops in the quiet."""
    clock = _MOMENTS * (loudness.cumsum() - loudness / 2) / loudness.sum()
    weights = np.exp(-2 * (clock - np.arange(_MOMENTS, dtype=np.float32)[:, None] - 0.5) ** 2) * loudness
    return np.asarray(weights @ rows / (weights.sum(axis=1, keepdims=True) + 1e-20))


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-9))


def _views(example: Example, width: int) -> tuple[Floats, Floats]:
    """Returns the utterance as cepstra and as embeddings. The two err differently, so both must agree."""
    cepstra, loudness = example.contour[: _MOMENTS * _CEPSTRA], example.contour[_MOMENTS * _CEPSTRA :]
    if len(known := _embedded.get(example, ())) != _MOMENTS * width:
        embeddings = example.embeddings[: len(loudness), :width].astype(np.float32)
        known = _embedded[example] = (
            _unit(_moments(embeddings, loudness[: len(embeddings)])).ravel() / _MOMENTS**0.5
        )
    return cepstra, np.asarray(known)


def _nearness(distance: float, near: float, far: float) -> float:
    return min(max((far - distance) / (far - near), 0), 1)


def _weights(distances: Floats) -> Floats:
    ranked = np.sort(distances, axis=-1)
    near = distances <= ranked[..., NEIGHBOURS - 1 : NEIGHBOURS]
    return np.asarray(near * np.exp((ranked[..., :1] - distances) / FALL_OFF))


def _plausibility(own: Doubles | float, weights: Floats, scores: Doubles) -> Doubles:
    """Returns a share up to 1. A score far below all its neighbours' is a twin's, and is not lifted."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    mean = shares @ scores
    spread = np.sqrt(np.maximum(shares @ scores**2 - mean**2, 0))
    spread = np.clip(spread, LEAST_SPREAD, MOST_SPREAD)  # twins among the neighbours would widen it
    return np.asarray(np.clip(2 - (mean - own) / spread, 0, 1))


def _usual_distance(distances: Floats) -> float:
    """Returns the distance from a repeat to its nearest others, since some speakers vary more than others."""
    nearest = np.sort(distances)[:, : min(NEAREST, len(distances) - 1)]
    return max(float(np.median(nearest.mean(axis=1))), FAMILIAR) if nearest.size else FAMILIAR


class LabelPropagation:
    """A graph of nearest neighbours over a profile's utterances.

    It never changes, and needs `LEAST_EXAMPLES` that have a contour.
    """

    def __init__(self, examples: Sequence[Example], width: int) -> None:
        self._width = width
        cepstra, embedded = map(np.array, zip(*(_views(each, width) for each in examples), strict=True))
        self._centre = cepstra.mean(axis=0)
        self._views = _unit(cepstra - self._centre), embedded
        apart = [1 - view @ view.T for view in self._views]
        self._units = [max(float(np.median(each[:: 1 + len(each) // 32])), 1e-3) for each in apart]
        distances = self._joined(apart)
        np.fill_diagonal(distances, np.inf)

        usual = float(np.median(np.sort(distances)[:, :NEAREST].mean(axis=1)))
        self.trust = _nearness(usual, *ONE_VOICE_TO_CROWD)
        weights = _weights(distances)
        links = np.sqrt(weights * weights.T) + 0.1 * (weights + weights.T)  # mutual ones count most
        own = np.array([(1 - BORROWED) * (1 if e.is_right is None else JUDGED_WEIGHT) for e in examples])
        self._columns = {phrase: i for i, phrase in enumerate(dict.fromkeys(e.phrase for e in examples))}
        system = np.diag(own + BORROWED) - BORROWED * links / links.sum(axis=1, keepdims=True)
        judged = np.array([self._row(each, each.is_right) for each in examples])
        self._pooled = np.linalg.solve(system, own[:, None] * judged)
        self._heard = np.array([self._row(each, None) for each in examples])
        lift = np.maximum(self._pooled - judged, 0)
        self._pooled -= lift * (1 - _plausibility(self._heard, weights, self._heard))
        self._own_ways = (self._pooled > OWN_WAY) & (self._pooled == self._pooled.max(axis=1, keepdims=True))
        for ways, pooled in zip(self._own_ways.T, self._pooled.T, strict=True):
            if ways.any():  # where there are clear examples, the doubtful ones may be another word
                ways &= pooled >= min(np.median(pooled[ways]), score_of(POSITIVE_FA_PER_HOUR))
        self._usual = [_usual_distance(distances[ways][:, ways]) for ways in self._own_ways.T]
        self.pooled = {
            each.number: each.score + self.trust * float(row[self._columns[each.phrase]] - each.score)
            for each, row in zip(examples, self._pooled, strict=True)
        }

    def rescored(self, example: Example) -> Mapping[str, float]:
        """Returns each command's pooled score. A word without neighbours keeps its own."""
        if not self.trust:
            return example.scores
        cepstra, embedded = _views(example, self._width)
        own = _unit(cepstra - self._centre), embedded
        distances = self._joined([1 - view @ each for view, each in zip(self._views, own, strict=True)])
        nearest, weights = np.sort(distances)[:NEAREST].mean(), _weights(distances)
        familiarity = self.trust * _nearness(nearest, FAMILIAR, STRANGE)
        scores = {}
        for phrase, score in example.scores.items():
            if (column := self._columns.get(phrase)) is not None:
                gain = weights @ self._pooled[:, column] / weights.sum() - score
                if gain > 0:
                    gain *= _plausibility(score, weights, self._heard[:, [column]])[0]
                if len(ways := np.sort(distances[self._own_ways[:, column]])):
                    unlike = min(max(ways[:NEAREST].mean() - self._usual[column], 0), MOST_UNLIKE)
                    gain -= UNLIKE_COST * unlike * len(ways) / (len(ways) + 2)
                if gain < 0:  # among the speaker's own ways of saying it, it has nothing to lose
                    gain *= 1 - weights @ self._own_ways[:, column] / weights.sum()
                score += float(familiarity * gain)
            scores[phrase] = score
        return scores

    def _joined(self, apart: Sequence[Floats]) -> Floats:
        return np.asarray(np.maximum(apart[0] / self._units[0], apart[1] / self._units[1]))

    def _row(self, example: Example, is_right: bool | None) -> list[float]:
        row = [min(example.score, UNRANKED)] * len(self._columns)
        for phrase in example.scores.keys() & self._columns.keys():
            row[self._columns[phrase]] = max(example.scores[phrase], row[self._columns[phrase]])
        if is_right is not None:
            row[self._columns[example.phrase]] = JUDGED if is_right else -JUDGED
        return row
