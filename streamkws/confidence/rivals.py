"""The test against rivals: whether other words explain any one part of a phrase better than the phrase does.

A near twin shares all but one word with a phrase, so any measure of the whole phrase lets it pass. Here each
word must beat the best other words for its own frames, and each pause must beat the best speech. Every such
place adds its own odds that something else was said, so no number of good words can hide a bad one.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.states import PAUSE
from streamkws.arrays import Doubles, Floats, Ints, Longs
from streamkws.confidence.calibration import rate_of
from streamkws.confidence.features import ConfidenceFeatures, FeatureExtractor
from streamkws.search.graph import Word
from streamkws.search.viterbi import from_the_start
from streamkws.search.vocabulary import decode_word_loop

# The terms of a word, then of a pause. A term that measures the fit may only lower the odds of a twin.
TERMS = {
    "word": 0,
    "log odds against the rival": -1,
    "weakest phone": -1,
    "fit of the pauses beside it": -1,
    "phones that the rival adds": 1,
    "clarity": 0,
    "log phones": 0,
    "log words": 0,
    "pause": 0,
    "worst stretch of the pause": -1,
}
WIDER_BEAM = 1.4  # the word itself leads the search for its rivals, and must not prune them
SAFE_LOG_ODDS = 25.0  # for a word whose rivals were all pruned
ALLOWANCE = 0.3  # a frame, by which a pause may fit worse than the best state, as it does in noise
LIMIT_FA_PER_HOUR = 0.2  # the rate of a result that lies just at the limit: the default budget
SLOPES = (4.0, 0.3)  # of the log rate against the log odds of a twin, below the limit and above it
DROPPED_LOG_ODDS = 1.0  # beyond the limit, for a word that has lost a consonant
ABSENT = -6.0  # the log posterior under which a consonant of the least length was not said


class Contest(NamedTuple):
    """How a phrase fared against its rivals, place by place."""

    places: Doubles  # (words and pauses, TERMS)
    drops_consonant: bool  # a word seems to have been said without one of its inner consonants


class TwinWeights(NamedTuple):
    """The weights of `TERMS`, shifted so that log odds of 0 part a phrase from its twins."""

    terms: Doubles

    def log_odds(self, contest: Contest) -> float:
        """Returns the log odds that a twin was said.

        A phone that is missing costs a path only its two shortest frames, which is too little to be told from
        a phone that was heard badly. So a consonant that is absent decides the test alone.
        """
        weighed = float(np.logaddexp.reduce(contest.places @ self.terms))
        return max(weighed, DROPPED_LOG_ODDS) if contest.drops_consonant else weighed


def least_rate(log_odds: float) -> float:
    """Returns the fewest false alarms an hour that a result may claim, with these log odds of a twin."""
    return rate_of(math.log(LIMIT_FA_PER_HOUR) + log_odds * SLOPES[bool(log_odds > 0)])


# For a model that has fitted none. Odds are on the vocabulary's scale in every model, so only they count.
GENERAL_WEIGHTS = TwinWeights(np.array([-0.5, -0.25, 0, -0.3, 0, 0, 0, 0, -2.0, -0.5]))


def contest_of(
    extractor: FeatureExtractor,
    phone_classes: Longs,
    scores: Floats,
    features: ConfidenceFeatures,
    ways: Sequence[tuple[Word, ...]],
    *,
    alone: bool,
) -> Contest:
    """Tests an aligned phrase. `scores` are its window's scaled scores, and `ways` are its pronunciations.

    A phrase that is said `alone` must explain the whole window, with pauses at both ends.
    """
    start, stop = int(features.starts[0]), int(features.stops[-1])
    path = np.pad(features.states, (start, len(scores) - stop), constant_values=PAUSE)
    own = scores[np.arange(len(path)), path]
    words = [np.flatnonzero(features.words == word) for word in np.unique(features.words)]
    starts = [*(int(features.starts[phones[0]]) for phones in words), len(scores) if alone else stop]
    stops = [0 if alone else start, *(int(features.stops[phones[-1]]) for phones in words)]
    places, drops_consonant = [], False
    for number, phones in enumerate(words):
        frames = slice(stops[number], starts[number + 1])  # with the pauses on both sides
        homophones = extractor.vocabulary.last_nodes(way[number] for way in ways if len(way) == len(words))
        log_odds, edges, added = SAFE_LOG_ODDS, 0.0, 0
        if rival := _rival(extractor, scores[frames], homophones):
            margins = own[frames] - scores[frames][np.arange(len(rival.states)), rival.states]
            log_odds = min(float(own[frames].sum()) - rival.score, SAFE_LOG_ODDS)
            edges = min(float(margins[path[frames] == PAUSE].sum()), 0)
            said, other = (_phones(extractor, states) for states in (path[frames], rival.states))
            added = min(max(len(other) - len(said), -2), 2)
            drops_consonant |= bool(margins.sum() < 0) and _lacks_consonant(other, said, phone_classes)
        drops_consonant |= _has_absent_consonant(features, phones[1:-1], phone_classes)
        weakest, clarity = features.state_scores[phones].min(), features.best_scores.mean()
        lengths = math.log(len(phones)), math.log(len(words))
        places.append([1, log_odds, weakest, edges, added, clarity, *lengths, 0, 0])
    for first, last in zip(stops, starts, strict=True):
        so_far = np.append(0, (own[first:last] + ALLOWANCE).cumsum())
        if (worst := (so_far - np.maximum.accumulate(so_far)).min()) < 0:
            places.append([0] * (len(TERMS) - 2) + [1, worst])
    return Contest(np.array(places), drops_consonant)


class _Rival(NamedTuple):
    score: float
    states: Ints  # of each frame


def _rival(extractor: FeatureExtractor, scores: Floats, banned: Ints) -> _Rival | None:
    """Finds the best whole words for these frames, if any come near the banned ones."""
    closing = np.where(np.arange(scores.shape[1]) == PAUSE, 0, -np.inf).astype(np.float32)
    closed, scoring = np.vstack([scores, closing]), extractor.scoring  # only a finished word reaches a pause
    beam, entry = WIDER_BEAM * scoring.beam, from_the_start(len(closed))
    _, score, states = decode_word_loop(
        extractor.vocabulary, closed, entry, banned, beam, scoring.most_tokens
    )
    return _Rival(score, states[:-1]) if math.isfinite(score) else None


def _phones(extractor: FeatureExtractor, states: Ints) -> list[int]:
    return [phone for phone, _ in itertools.groupby(extractor.phone_of[states].tolist()) if phone != PAUSE]


def _has_absent_consonant(features: ConfidenceFeatures, phones: Longs, phone_classes: Longs) -> bool:
    """Finds a missing consonant by its posterior, so the twin need not be among the vocabulary's words."""
    is_squeezed = (features.stops - features.starts == features.fewest_frames) & (
        phone_classes[features.phones] == 0
    )
    return bool((is_squeezed & (features.phone_scores < ABSENT))[phones].any())


def _lacks_consonant(rival: list[int], word: list[int], phone_classes: Longs) -> bool:
    inner = (at for at in range(1, len(word) - 1) if phone_classes[word[at]] == 0)
    return any(rival == word[:at] + word[at + 1 :] for at in inner)
