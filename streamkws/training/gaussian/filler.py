"""What a Gaussian model's keywords compete with: all syllables in Mandarin, and otherwise common words."""

from collections import Counter
from contextlib import suppress

from streamkws.acoustic.states import States
from streamkws.search.graph import Word
from streamkws.search.vocabulary import Vocabulary
from streamkws.text.pinyin import syllables_of
from streamkws.training.vocabulary import vocabulary_of
from streamkws.training.work import Work


def filler_of(work: Work, states: States) -> Vocabulary:
    if not work.language.syllabic:
        return vocabulary_of(work.word_counts(), work.lexicon, states)
    counts = Counter({syllable for _, ways in work.lexicon for way in ways for syllable in syllables_of(way)})
    counts.update(
        syllable for each in work.transcripts for ways in each.words for syllable in syllables_of(ways[0])
    )
    said: Counter[Word] = Counter()
    for syllable, count in counts.items():
        with suppress(KeyError):  # it has a phone or a tone that the corpus lacks
            said[states.of_word(syllable.phones)] += count
    return Vocabulary.of({word: count / said.total() for word, count in said.items()})
