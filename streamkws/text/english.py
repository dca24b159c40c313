"""Pronounces English text."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from streamkws.errors import InputError
from streamkws.text import phones
from streamkws.text.language import Guesses, Language, check_length
from streamkws.text.lexicon import Lexicon
from streamkws.text.phones import Phones, Pronunciation, any_of, in_sequence
from streamkws.text.readings import read
from streamkws.text.words import WordPronouncer

_SYMBOLS = "&+=@%#*/$€£¥¢°\N{MULTIPLICATION SIGN}÷"
_PUNCTUATION = ".,:'-"
_ACCENTS_AND_INVISIBLES = ("Mn", "Me", "Cf")
_NOT_SILENT = "§¶‰‱\N{COMBINING LONG SOLIDUS OVERLAY}"  # the last is the stroke of "≠"

# What Unicode's own decomposition leaves alone, or would turn into something that is said differently.
_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "ħ": "h"}
_APOSTROPHES = (
    "`\N{ACUTE ACCENT}\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}\N{PRIME}"
    "\N{MODIFIER LETTER APOSTROPHE}\N{MODIFIER LETTER TURNED COMMA}"
)
_BEFORE_DECOMPOSING = {
    **dict.fromkeys(_APOSTROPHES, "'"),
    **dict.fromkeys("™®©℠\N{ZERO WIDTH SPACE}", " "),
    **{fraction: f" {fraction} " for fraction in "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"},
    "²": " squared ",
    "³": " cubed ",
}
_AFTER_DECOMPOSING = {
    **{letter.upper(): plain.upper() for letter, plain in _LETTERS.items() if letter != "ß"},
    **_LETTERS,
    "\N{LATIN CAPITAL LETTER SHARP S}": "SS",
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",
    "\N{FRACTION SLASH}": "/",
    **dict.fromkeys("\N{HYPHEN}\N{EN DASH}\N{MINUS SIGN}", "-"),
}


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


def fold(text: str) -> str:
    """Strips accents and silent punctuation, and keeps case. A character with no reading is refused."""
    return " ".join("".join(map(_fold_character, text)).split())


def _fold_character(typed: str) -> str:
    folded = ""
    for character in unicodedata.normalize("NFKD", _BEFORE_DECOMPOSING.get(typed, typed)):
        category = unicodedata.category(character)
        if (character.isascii() and character.isalnum()) or character in _SYMBOLS + _PUNCTUATION:
            folded += character
        elif character in _AFTER_DECOMPOSING:
            folded += _AFTER_DECOMPOSING[character]
        elif character.isspace() or (category.startswith("P") and character not in _NOT_SILENT):
            folded += " "
        elif category not in _ACCENTS_AND_INVISIBLES or character in _NOT_SILENT:
            name = unicodedata.name(typed, f"U+{ord(typed):04X}").lower()
            mandarin = "for Mandarin give --language zh, or else " if name.startswith("cjk") else ""
            raise InputError(
                f'{typed!r} ({name}) has no English reading; {mandarin}write the words under "sounds_like"'
            )
    return folded
