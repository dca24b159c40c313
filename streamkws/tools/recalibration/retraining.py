"""Trains the phones' weights further on the user's transcribed speech. The word's terms stay as they are."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamkws.arrays import Doubles
from streamkws.confidence.weights import Confidence, Weights
from streamkws.errors import InputError
from streamkws.tools.recalibration.correction import LEVELS
from streamkws.training.confidence.discriminative import METHODS, train_weights
from streamkws.training.confidence.keyword_runs import KeywordRunResult
from streamkws.training.confidence.trials import Trials

STEPS = 300
FEWEST_TRIALS = 20  # of each kind, hits and false alarms
DECAY_HITS = 5000  # with fewer, the weights are held nearer to the model's own
STANDARD_ERRORS = 2.0  # by which new weights must win


def joined(shards: Sequence[KeywordRunResult]) -> Trials:
    """Joins the trials of shards, which share one list of keywords."""
    return Trials.joined([shard.trials for shard in shards], [0] * len(shards))


def retrained(shards: Sequence[KeywordRunResult], own: Confidence, method: str) -> Weights:
    """Trains the weights. `auto` keeps the old ones unless the AUC's do better on unseen speech."""
    if method == "auto":
        return retrained(shards, own, "auc") if _gains(shards, own) else own.weights
    if not _suffice(shards):
        raise InputError(f"too little transcribed speech to train the weights by {method}; give some minutes")
    trials = joined(shards)
    if method == "average":
        new = own.weights._replace(
            alpha=np.ones_like(own.weights.alpha), beta=np.zeros_like(own.weights.beta)
        )
    else:
        decay = METHODS[method].decay * max(DECAY_HITS / trials.hit.sum(), 1)
        gentle = replace(METHODS[method], steps=STEPS, decay=decay)
        new = train_weights(trials, _keyword_hours(shards), gentle, own.weights)
    # The model's calibration holds only while the false alarms that matter keep their scores.
    alarms, top = trials.where(~trials.hit), math.ceil(LEVELS[-1] * _keyword_hours(shards))
    before, after = (np.sort(alarms.scores(weights))[-top:].mean() for weights in (own.weights, new))
    return new._replace(beta=new.beta + before - after)


def _gains(shards: Sequence[KeywordRunResult], own: Confidence) -> bool:
    halves = shards[: len(shards) // 2], shards[len(shards) // 2 :]
    if not all(map(_suffice, halves)):
        return False
    gains = np.concatenate(
        [
            _accepted_shares(scored, own._replace(weights=retrained(training, own, "auc")))
            - _accepted_shares(scored, own)
            for training, scored in (halves, halves[::-1])
        ]
    )
    return bool(gains.mean() > STANDARD_ERRORS * gains.std() / math.sqrt(len(gains)))


def _accepted_shares(shards: Sequence[KeywordRunResult], confidence: Confidence) -> Doubles:
    """Returns, for each occurrence, the share of the levels of false alarms at which it is accepted."""
    trials = joined(shards)
    seen = trials.where(trials.best_of_events(-trials.rates(confidence)))
    rates = (seen.weight * ~seen.hit).cumsum() / _keyword_hours(shards)
    in_order = rates[seen.hit][np.argsort(seen.event[seen.hit])]
    return np.asarray((in_order[:, None] <= LEVELS).mean(axis=1))


def _suffice(shards: Sequence[KeywordRunResult]) -> bool:
    hits, rows = (
        sum(int(shard.trials.hit.sum()) for shard in shards),
        sum(len(shard.places) for shard in shards),
    )
    return min(hits, rows - hits) >= FEWEST_TRIALS


def _keyword_hours(shards: Sequence[KeywordRunResult]) -> float:
    return sum(float(shard.hours) * len(shard.traits) for shard in shards)
