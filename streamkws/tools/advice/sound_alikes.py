"""The ordinary words that a keyword could be taken for: those of the model's vocabulary."""

import bisect
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from streamkws.acoustic.states import PAUSE
from streamkws.model.folder import Model
from streamkws.search.graph import Word
from streamkws.search.vocabulary import ROOT, Vocabulary
from streamkws.text.lexicon import ENGLISH
from streamkws.text.phones import Phones
from streamkws.tools.advice.distance import PronunciationIndex

MOST_SHOWN, MOST_PER_WORD = 6, 2
RARITY_COST = 0.08  # in phones of distance, for each unit of log probability
_USUAL_SPELLINGS = Path(__file__).with_name("usual_spellings.txt")
_NO_DIGITS = str.maketrans("", "", "0123456789")


class SoundAlikes:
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
        """Words like the whole keyword, and the keyword with one word changed; the likeliest first."""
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
        """The vocabulary keeps only sounds. Failing a list, the usual spelling begins the most words."""
        word, states = self._words[number], self._states
        phones = " ".join(states.phones[states.phone_of[state]] for state in word[:: states.per_phone])
        fitting = [text for text, way in self._spellings[phones] if states.of_word(way) == word]
        usual = sorted((text for text in fitting if text in self._usual), key=self._usual.__getitem__)
        return usual or sorted(fitting, key=self._words_begun, reverse=True)[:1]

    def _words_begun(self, word: str) -> int:
        return bisect.bisect(self._listed, word + "\U0010ffff") - bisect.bisect_left(self._listed, word)


def _words_of(vocabulary: Vocabulary) -> Iterator[tuple[Word, float]]:
    """With their log probabilities."""
    states, log_probabilities = vocabulary.state.tolist(), vocabulary.log_probabilities().tolist()
    parents = np.repeat(np.arange(len(states)), np.diff(vocabulary.child_start)).tolist()
    prefixes: list[Word] = [()]
    for node, parent in enumerate(parents, ROOT + 1):
        prefixes.append(word := (*prefixes[parent], states[node]))
        if log_probabilities[node] > -np.inf and word != (PAUSE,):
            yield word, log_probabilities[node]
