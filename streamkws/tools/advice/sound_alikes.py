"""Finds the ordinary words that a keyword could be taken for, by an edit distance between their phones."""

import bisect
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from streamkws.acoustic.states import PAUSE
from streamkws.arrays import Floats, Ints
from streamkws.jit import kernel
from streamkws.model.folder import Model
from streamkws.search.graph import Word
from streamkws.search.vocabulary import ROOT, Vocabulary
from streamkws.text.lexicon import ENGLISH
from streamkws.text.phones import Phones

CHEAPEST_SWAP = 0.5  # of the two phones that the model confuses most; the two least alike cost 1.5
MOST_SHOWN, MOST_PER_WORD = 6, 2
RARITY_COST = 0.08  # in phones of distance, for each unit of log probability
_USUAL_SPELLINGS = Path(__file__).with_name("usual_spellings.txt")
_NO_DIGITS = str.maketrans("", "", "0123456789")


class PronunciationIndex:
    """A list of pronunciations, as states, in which to find those near a given one."""

    def __init__(self, model: Model, words: Sequence[Word]) -> None:
        self._states, self._swaps = model.states, _swap_costs(model)
        per_phone = model.states.per_phone
        self._phones = self._phones_of([state for word in words for state in word])
        self._starts = np.cumsum([0, *(len(word) // per_phone for word in words)], dtype=np.int32)

    def near(self, word: Word) -> dict[int, float]:
        """Returns the distance to each that differs by one phone, or by two if alike or in a long word."""
        phones = self._phones_of(word)
        limit = min(max(len(phones) / 3, CHEAPEST_SWAP + 1), 2.0)
        distances = _distances(phones, self._phones, self._starts, self._swaps, limit)
        return {int(at): float(distances[at]) for at in np.flatnonzero(distances <= limit)}

    def _phones_of(self, states: Sequence[int]) -> Ints:
        return self._states.phone_of[np.array(states[:: self._states.per_phone], np.int64)]


def _swap_costs(model: Model) -> Floats:
    """Prices each pair of phones by its rank in confusion, since models' logits differ in sharpness."""
    phone_of, count = model.states.phone_of, len(model.states.phones)
    members = phone_of == np.arange(count)[:, None]
    shares = members * np.exp(model.states.log_prior)
    shares /= shares.sum(axis=1, keepdims=True) + 1e-30
    logits = shares @ model.typical_logits @ shares.T
    apart = np.diag(logits)[:, None] - logits
    apart += apart.T
    costs = CHEAPEST_SWAP + np.searchsorted(np.sort(apart, axis=None), apart) / apart.size
    np.fill_diagonal(costs, 0)
    return np.asarray(costs, np.float32)


@kernel
def _distances(word: Ints, others: Ints, starts: Ints, swaps: Floats, limit: float) -> Floats:
    """Returns the edit distance to each of the others, or infinity if it is plainly beyond the limit."""
    distances = np.full(len(starts) - 1, np.inf, np.float32)
    row = np.empty(len(word) + 1, np.float32)
    for number in range(len(distances)):
        if abs(starts[number + 1] - starts[number] - len(word)) > limit:
            continue
        for i in range(len(row)):
            row[i] = i
        for at in range(starts[number], starts[number + 1]):
            diagonal = row[0]
            row[0] += 1
            least = row[0]
            for i in range(len(word)):
                swapped, diagonal = diagonal + swaps[word[i], others[at]], row[i + 1]
                row[i + 1] = min(swapped, diagonal + 1, row[i] + 1)
                least = min(least, row[i + 1])
            if least > limit:
                break
        else:
            distances[number] = row[-1]
    return distances


class SoundAlikes:
    """Searches a model's vocabulary for words that sound like a keyword."""

    def __init__(self, model: Model) -> None:
        self._states, self._language, lexicon = model.states, model.language, model.language.lexicon
        self._words, self._log_probabilities = zip(*_words_of(model.vocabulary), strict=True)
        self._sounds = PronunciationIndex(model, self._words)
        self._spellings: defaultdict[str, list[tuple[str, Phones]]] = defaultdict(list)
        self._listed = []
        for spelling, ways in lexicon:
            self._listed.append(spelling)
            for way in ways:
                self._spellings[" ".join(way).translate(_NO_DIGITS)].append((spelling, way))
        usual = _USUAL_SPELLINGS.read_text(encoding="utf-8") if lexicon.rules == ENGLISH else ""
        self._usual = {word: rank for rank, word in enumerate(re.sub("#.*", "", usual).split())}
        self._spelt = functools.cache(self._spell)

    def of(self, text: str, ways: Sequence[Word]) -> list[str]:
        """Returns words like the whole keyword, and the keyword with one word changed, likeliest first."""
        words, gap = self._language.filler_words_of(text), "" if self._language.syllabic else " "
        found = list(itertools.islice(self._near(ways, gap.join(words), homophones=True), MOST_SHOWN))
        for at, word in enumerate(words if len(words) > 1 else ()):
            nearest = itertools.islice(self._near(self._said(word), word, homophones=False), MOST_PER_WORD)
            found += [(cost, gap.join([*words[:at], other, *words[at + 1 :]])) for cost, other in nearest]
        return list(dict.fromkeys(phrase for _, phrase in sorted(found)))[:MOST_SHOWN]

    def _near(self, ways: Sequence[Word], own: str, *, homophones: bool) -> Iterator[tuple[float, str]]:
        costs = sorted(
            (distance - RARITY_COST * self._log_probabilities[number], number)
            for way in ways
            for number, distance in self._sounds.near(way).items()
            if homophones or distance > 0
        )
        seen = {own}
        for cost, number in costs:
            spellings = self._spelt(number)
            if self._words[number] in ways:
                spellings = [each for each in spellings if each != own]
            if spellings and spellings[0] not in seen:
                seen.add(spellings[0])
                yield cost, spellings[0]

    def _said(self, word: str) -> list[Word]:
        ways = self._language.lexicon.lookup(word)
        return [self._states.of_word(way) for way in ways if not self._states.lacks(way)]

    def _spell(self, number: int) -> list[str]:
        """Spells a word of the vocabulary, by the list of usual spellings or else as most words begin."""
        word, states = self._words[number], self._states
        phones = " ".join(states.phones[states.phone_of[state]] for state in word[:: states.per_phone])
        fitting = [text for text, way in self._spellings[phones] if states.of_word(way) == word]
        usual = sorted((text for text in fitting if text in self._usual), key=self._usual.__getitem__)
        return usual or sorted(fitting, key=self._words_begun, reverse=True)[:1]

    def _words_begun(self, word: str) -> int:
        return bisect.bisect(self._listed, word + "\U0010ffff") - bisect.bisect_left(self._listed, word)


def _words_of(vocabulary: Vocabulary) -> Iterator[tuple[Word, float]]:
    """Yields the vocabulary's words, as states, with their log probabilities."""
    states, log_probabilities = vocabulary.state.tolist(), vocabulary.log_probabilities().tolist()
    parents = np.repeat(np.arange(len(states)), np.diff(vocabulary.child_start)).tolist()
    prefixes: list[Word] = [()]
    for node, parent in enumerate(parents, ROOT + 1):
        prefixes.append(word := (*prefixes[parent], states[node]))
        if log_probabilities[node] > -np.inf and word != (PAUSE,):
            yield word, log_probabilities[node]
