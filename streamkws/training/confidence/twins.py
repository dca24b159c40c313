"""Makes near twins of held-out phrases, and fits the weights that tell a phrase from its twins."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.optimize
from numpy.random import Generator
from scipy.special import expit

from streamkws.arrays import Doubles, Flags, Longs
from streamkws.confidence.rivals import GENERAL_WEIGHTS, TERMS, TwinWeights
from streamkws.model.folder import Model
from streamkws.text.phones import Phones, unstressed
from streamkws.training.confidence.discriminative import bounds_of
from streamkws.training.data.held_out import HeldOutSpeech

LIMIT_RATIO = 2.0  # a result fails if a twin is so many times as likely to give it as the phrase itself
FEWEST_CONTESTS = 200  # of right commands, and of twins
RIDGE = 1e-5
Item = TypeVar("Item")


class TwinGenerator:
    """Makes the commands for which a phrase that was said is a near twin."""

    def __init__(self, model: Model, speech: HeldOutSpeech) -> None:
        self._lexicon, self._sounds = model.language.lexicon, speech.sounds
        self._words = [word for word in speech.words if self._sounds(word)]  # to draw unrelated ones from
        self._spellings: dict[Phones, list[str]] = defaultdict(list)
        self._less_one: dict[Phones, list[tuple[int, str]]] = defaultdict(list)
        for word, ways in self._lexicon:
            if not any(map(model.states.lacks, ways)) and model.language.words_of(word) == [word]:
                self._spellings[phones := unstressed(ways[0])].append(word)
                for at, shorter in enumerate(_less_one(phones)):
                    self._less_one[shorter].append((at, word))

    def of(self, phrase: str, rng: Generator) -> Iterator[str]:
        """Yields the phrase with one word changed a little or wholly, cut short, and with a word more."""
        words = phrase.split()
        lengths = np.array([len(self._lexicon.lookup(word)[0]) for word in words])
        at, other = rng.choice(len(words), p=lengths / lengths.sum()), _any(self._words, rng)
        changed = [words[at]]
        while len(changed) < 3 and (near := self._near(changed[-1])):
            changed.append(_any(_any(near, rng), rng))
        for word in [*changed, other] if len(words) > 1 else changed:
            if not self._sounds(word) & self._sounds(words[at]):
                yield " ".join([*words[:at], word, *words[at + 1 :]])
        if len(words) > 1:
            cut = int(rng.integers(1, min(len(words), 3)))
            yield " ".join(words[cut:] if rng.random() < 0.5 else words[:-cut])
        if rng.random() < 1 / 3:
            yield f"{other} {phrase}" if rng.random() < 0.5 else f"{phrase} {other}"

    def _near(self, word: str) -> list[list[str]]:
        """Returns the words with a phone less, those with one more, and those with one changed, if any."""
        phones = unstressed(self._lexicon.lookup(word)[0])
        shorter = _less_one(phones)
        kinds = (
            [each for rest in shorter for each in self._spellings.get(rest, ())],
            [each for _, each in self._less_one.get(phones, ())],
            [each for at, rest in enumerate(shorter) for i, each in self._less_one.get(rest, ()) if i == at],
        )
        distinct = ([each for each in kind if not self._sounds(each) & self._sounds(word)] for kind in kinds)
        return list(filter(None, distinct))


def _any(items: Sequence[Item], rng: Generator) -> Item:
    return items[int(rng.integers(len(items)))]


def _less_one(phones: Phones) -> list[Phones]:
    return [phones[:at] + phones[at + 1 :] for at in range(len(phones))]


class Contests(NamedTuple):
    """The results of the test against rivals for many utterances, with their own text and with its twins."""

    places: Doubles  # of all contests, end to end
    sizes: Longs  # each contest's number of places
    is_twin: Flags

    def where(self, chosen: Flags) -> "Contests":
        return Contests(self.places[chosen.repeat(self.sizes)], self.sizes[chosen], self.is_twin[chosen])

    def log_odds(self, terms: Doubles) -> Doubles:
        return np.asarray(np.logaddexp.reduceat(self.places @ terms, self.sizes.cumsum() - self.sizes))


def fit_twin_weights(contests: Contests) -> TwinWeights:
    """Fits a logistic regression, in which the places' odds add up, to results that would pass."""
    is_twin = contests.is_twin
    if min(is_twin.sum(), (~is_twin).sum()) < FEWEST_CONTESTS:
        return GENERAL_WEIGHTS
    units = np.sqrt((contests.places**2).mean(axis=0)) + 1e-6
    scaled = contests._replace(places=contests.places / units)

    def loss(terms: Doubles) -> tuple[float, Doubles]:
        log_odds = scaled.log_odds(terms)
        shares = np.exp(scaled.places @ terms - log_odds.repeat(scaled.sizes))
        value = np.logaddexp(0, np.where(is_twin, -log_odds, log_odds)).mean() + RIDGE * terms @ terms / 2
        by_place = (expit(log_odds) - is_twin).repeat(scaled.sizes) * shares / len(is_twin)
        return float(value), by_place @ scaled.places + RIDGE * terms

    bounds = scipy.optimize.Bounds(*bounds_of(list(TERMS.values())))
    terms = scipy.optimize.minimize(loss, np.zeros(len(TERMS)), jac=True, bounds=bounds).x / units
    limit = np.log(LIMIT_RATIO * is_twin.sum() / (~is_twin).sum())
    return TwinWeights(terms - limit * np.isin(list(TERMS), ("word", "pause")))
