"""Picks probes, which are extra keywords: minutes of audio hold enough false alarms only for hundreds."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from streamkws.errors import InputError
from streamkws.model.folder import Model
from streamkws.training.data.held_out import MOST_OCCURRENCES

PHONES = range(4, 9)  # of a probe; longer words have too few false alarms to count
RARE = 1e-5  # a word's probability: once in ten hours of talk
EXAMINED = 30_000  # words of the lexicon


def rare_words(model: Model, count: int) -> list[str]:
    """Picks words that are hardly ever said. The filler's come first, since the others are odder."""
    lexicon, rng = model.language.lexicon, np.random.default_rng(0)
    entries = [(word, ways) for word, ways in lexicon if len(ways[0]) in PHONES and word.isalpha()]
    probabilities = np.exp(model.vocabulary.log_probabilities())
    known: list[str] = []
    others: list[str] = []
    for word, ways in (entries[at] for at in rng.permutation(len(entries))[:EXAMINED]):
        if not model.states.lacks(sum(ways, ())):
            probability = probabilities[model.vocabulary.last_nodes(map(model.states.of_word, ways))].sum()
            if probability < RARE:
                (known if probability else others).append(word)
        if len(known) == count:
            break
    if not known + others:
        raise InputError(f"{model.folder}: its lexicon has no rare words to try on the audio")
    return (known + others)[:count]


def said_words(texts: Iterable[str], model: Model, count: int) -> list[str]:
    """Picks the transcripts' commonest words that could be keywords. Their hits train the weights."""
    counts = Counter(word for text in texts for word in model.language.words_of(text))
    most = MOST_OCCURRENCES * max(counts.total() / 50_000, 1)

    def suits(word: str) -> bool:
        ways = model.language.lexicon.lookup(word)
        sayable = not model.states.lacks(sum(ways, ()))
        return bool(ways) and len(ways[0]) >= PHONES.start and sayable and word.isalpha()

    return [word for word, times in counts.most_common() if times <= most and suits(word)][:count]
