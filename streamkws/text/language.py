"""Defines what the rest of the package asks of a language."""

import itertools
import unicodedata
from collections.abc import Sequence

from streamkws.errors import InputError
from streamkws.text import phones
from streamkws.text.lexicon import Lexicon
from streamkws.text.phones import Phones, Pronunciation, in_sequence

MAX_CHARACTERS = 200
LONGEST_UNSPACED_WORD = 12
_VOWEL_LETTERS = "aeiouAEIOUyæøœɐɑɒɔəɘɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏ"  # noqa: RUF001
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")

Guesses = dict[str, list[Pronunciation]]


def normalised(text: str) -> str:
    """Returns the text in lower case, with one form of each letter and of the apostrophe."""
    return unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"longer than {MAX_CHARACTERS} characters; shorten it to a few words")


class Language:
    """Reads a language by its lexicon and no rules. English and Mandarin add their rules to it."""

    syllabic = False  # whether a phone's states depend on its own syllable alone

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon

    def words_of(self, text: str) -> list[str]:
        """Splits a transcript into words, spelt as the lexicon spells them."""
        words = []
        for chunk in normalised(text).split():
            inner = chunk.strip("".join(c for c in chunk if unicodedata.category(c).startswith("P")))
            if listed := next(filter(self.lexicon.lookup, (chunk, inner)), None):
                words.append(listed)
                continue
            for is_word, letters in itertools.groupby(inner, _is_in_word):
                if is_word and (word := "".join(letters).strip("'")):
                    unspaced = unicodedata.name(word[0], "").startswith(_UNSPACED_SCRIPTS)
                    words += self.segmented(word, LONGEST_UNSPACED_WORD) if unspaced else [word]
        return words

    def units_of(self, text: str) -> list[str]:
        """Splits a text into the pieces between which a keyword may begin and end."""
        return self.words_of(text)

    def filler_words_of(self, text: str) -> list[str]:
        return self.words_of(text)

    def transcribe(self, words: Sequence[str]) -> tuple[tuple[Phones, ...], ...]:
        """Returns the pronunciations of each of a text's words or units, or raises InputError."""
        self.check_listed(words)
        return tuple(map(self.lexicon.lookup, words))

    def say(self, text: str, guesses: Guesses) -> list[Pronunciation]:
        """Returns a keyword's pronunciations, the usual one first, and notes any guess in `guesses`."""
        check_length(text)
        words = self.words_of(text)
        self.check_listed(words, advice='; use words that it has under "sounds_like", or give "phones"')
        return in_sequence(
            [Pronunciation((way,), "dictionary") for way in ways] for ways in self.transcribe(words)
        )

    def readings_of(self, text: str) -> list[str]:
        """Spells out a keyword that has numbers or symbols, in each way that it is read, the usual first."""
        return []

    def parse(self, typed: str) -> tuple[Phones, ...]:
        """Parses a keyword's `phones` into words."""
        words = phones.split(typed, example=" ".join(next(iter(self.lexicon))[1][0]))
        symbols = self.lexicon.symbols
        if unknown := dict.fromkeys(phone for word in words for phone in word if phone not in symbols):
            raise InputError(
                f"unknown phone {', '.join(map(repr, unknown))}; put spaces between phones,"
                f" and use {' '.join(sorted(symbols))}"
            )
        return words

    def is_vowel(self, phone: str) -> bool:
        """Tells whether a phone, without its digit, is a vowel. In Mandarin the finals count as vowels."""
        return bool(phone) and unicodedata.normalize("NFD", phone)[0] in _VOWEL_LETTERS

    def check_listed(self, words: Sequence[str], advice: str = "") -> None:
        if missing := [f'"{word}"' for word in dict.fromkeys(words) if not self.lexicon.lookup(word)]:
            raise InputError(f"the lexicon lacks {', '.join(missing)}{advice}")

    def segmented(self, text: str, longest: int) -> list[str]:
        """Cuts text without spaces into the fewest listed words, and then the fewest lone characters."""
        best = [(0.0, 0)]
        for stop in range(1, len(text) + 1):
            starts = range(max(stop - longest, 0), stop - 1)
            options = [(best[at][0] + 1, at) for at in starts if self.lexicon.lookup(text[at:stop])]
            lone_cost = 1.25 if self.lexicon.lookup(text[stop - 1]) else 100
            best.append(min([*options, (best[-1][0] + lone_cost, stop - 1)]))
        words, stop = [], len(text)
        while stop:
            words.append(text[best[stop][1] : stop])
            stop = best[stop][1]
        return words[::-1]


def _is_in_word(character: str) -> bool:
    """Tells letters from separators. Symbols are spoken, so they count, and are not silently dropped."""
    return character in "'%&@#" or unicodedata.category(character)[0] in "LMNS"
