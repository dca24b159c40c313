"""A trial is a hypothesis in labelled speech, and so is known to be a hit or a false alarm."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Doubles, Flags, Longs
from streamkws.confidence.calibration import Calibration
from streamkws.confidence.features import ConfidenceFeatures
from streamkws.confidence.weights import Confidence, Weights, word_terms


class Trials(NamedTuple):
    """A table with a row for each trial, whose score is linear in the first three columns."""

    phone_scores: Doubles  # (rows, phones): the sum of each phone's confidences, over the word's length
    phone_shares: Doubles  # the same with confidences of 1
    word: Doubles
    traits: Doubles
    hit: Flags
    event: Longs  # rows that are attempts at the same keyword and audio share it
    keyword: Longs
    weight: Doubles  # the rows that this one stands for, where only a sample was kept

    @classmethod
    def of(cls, rows: Sequence[tuple[object, ...]]) -> "Trials":
        return cls._make(np.array([row[column] for row in rows]) for column in range(len(cls._fields)))

    @classmethod
    def joined(cls, runs: Sequence["Trials"], keyword_counts: Sequence[int]) -> "Trials":
        """Joins the trials of several runs, and numbers their keywords through."""
        offsets = np.cumsum([0, *keyword_counts[:-1]])
        parts = [run._replace(keyword=run.keyword + at) for run, at in zip(runs, offsets, strict=True)]
        full = [part for part in parts if len(part.hit)]
        return cls(*map(np.concatenate, zip(*full, strict=True))) if full else cls.of([])

    def where(self, rows: Longs | Flags) -> "Trials":
        return Trials._make(column[rows] for column in self)

    def scores(self, weights: Weights) -> Doubles:
        return self.phone_scores @ weights.alpha + self.phone_shares @ weights.beta + self.word @ weights.word

    def rates(self, confidence: Confidence) -> Doubles:
        """Returns the false alarms an hour that this confidence expects at each row's score."""
        return self.rates_at(self.scores(confidence.weights), confidence.calibration)

    def rates_at(self, scores: Doubles, calibration: Calibration) -> Doubles:
        curves = map(calibration.curve, self.traits)
        return np.array([curve.fa_per_hour(score) for curve, score in zip(curves, scores, strict=True)])

    def best_of_events(self, scores: Doubles) -> Longs:
        """Returns the best row of each event, which is the one that a user would see, best first."""
        order = np.argsort(-scores)
        return order[np.sort(np.unique(self.event[order], return_index=True)[1])]


def linear_terms(
    features: ConfidenceFeatures, context: Doubles, phones: int
) -> tuple[Doubles, Doubles, Doubles]:
    """Returns the first three columns of `Trials` for one hypothesis."""
    length = len(features.phones)
    return (
        np.bincount(features.phones, features.state_scores, phones) / length,
        np.bincount(features.phones, minlength=phones) / length,
        word_terms(features, context),
    )
