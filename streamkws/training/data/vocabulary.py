"""Counts words in text, to give the filler its vocabulary and their probabilities."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable

from streamkws.acoustic.states import States
from streamkws.search.graph import Word
from streamkws.search.vocabulary import Vocabulary
from streamkws.text.language import Language
from streamkws.text.lexicon import Lexicon

WORDS = 20_000


def count_words(sentences: Iterable[str], language: Language, states: States) -> dict[str, int]:
    """Counts the commonest words that the model can say, and returns them commonest first.

    A repeated sentence counts once. One that ends in a tab and a number counts that many times.
    """
    counts: Counter[str] = Counter()
    for sentence in dict.fromkeys(sentences):
        text, tab, times = sentence.rpartition("\t")
        counted = tab and times.isdecimal()
        for word in language.filler_words_of(text if counted else sentence):
            counts[word] += int(times) if counted else 1
    phones = {word: sum(language.lexicon.lookup(word), ()) for word in counts}
    usable = (
        item for item in (+counts).most_common() if phones[item[0]] and not states.lacks(phones[item[0]])
    )
    return dict(itertools.islice(usable, WORDS))


def vocabulary_of(counts: dict[str, int], lexicon: Lexicon, states: States) -> Vocabulary:
    total = sum(counts.values())
    probabilities: dict[Word, float] = defaultdict(float)
    for word, count in counts.items():
        for said in {states.of_word(phones) for phones in lexicon.lookup(word)}:
            probabilities[said] += count / total
    return Vocabulary.of(probabilities)
