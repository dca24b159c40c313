"""Pronounces English text."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from streamkws.text import phones
from streamkws.text.characters import fold
from streamkws.text.language import Guesses, Language, check_length
from streamkws.text.lexicon import Lexicon
from streamkws.text.phones import Phones
from streamkws.text.pronunciation import Pronunciation, any_of, in_sequence
from streamkws.text.readings import read
from streamkws.text.words import WordPronouncer


class English(Language):
    """The rules of English, by which numbers and symbols are read out and unlisted words are guessed."""

    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__(lexicon)
        self._words = WordPronouncer(lexicon)
        self._ways_of = cache(lambda word: tuple(sum(said.words, ()) for said in self.say(word, {})))

    def words_of(self, text: str) -> list[str]:
        plain = unicodedata.normalize("NFKD", text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
        return re.findall(r"[^\W_]+(?:'[^\W_]+)*", "".join(c for c in plain if not unicodedata.combining(c)))

    def transcribe(self, words: Sequence[str]) -> tuple[tuple[Phones, ...], ...]:
        return tuple(map(self._ways_of, words))

    def say(self, text: str, guesses: Guesses) -> list[Pronunciation]:
        folded = fold(text)
        check_length(folded)

        def say_word(word: str) -> list[Pronunciation]:
            said = self._words.say(word, shouted=folded.isupper())
            if any(pronunciation.source == "guessed" for pronunciation in said):
                guesses[word] = said
            return said

        return in_sequence(
            any_of(in_sequence(map(say_word, reading.split())) for reading in readings)
            for readings in read(folded)
        )

    def readings_of(self, text: str) -> list[str]:
        """Returns the usual reading, and each that departs from it in one piece."""
        pieces = list(read(fold(text)))
        usual = [readings[0] for readings in pieces]
        others = (
            [*usual[:at], other, *usual[at + 1 :]] for at, each in enumerate(pieces) for other in each[1:]
        )
        found = list(dict.fromkeys(" ".join(filter(None, words)) for words in (usual, *others)))
        return [] if len(found) == 1 and self.words_of(found[0]) == self.words_of(text) else found

    def parse(self, typed: str) -> tuple[Phones, ...]:
        return phones.parse(typed)
