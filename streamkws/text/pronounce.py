"""Turns a keyword into every pronunciation that the search needs, in the language of a model's lexicon."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from streamkws.errors import InputError, located_at
from streamkws.keyword import Keyword
from streamkws.text.english import English
from streamkws.text.language import Guesses, Language
from streamkws.text.lexicon import ENGLISH, MANDARIN, PLAIN, Lexicon
from streamkws.text.mandarin import Mandarin
from streamkws.text.phones import Pronunciation, distinct

log = logging.getLogger(__name__)

_LANGUAGES = {ENGLISH: English, MANDARIN: Mandarin, PLAIN: Language}
__all__ = ["Pronouncer", "Pronunciation"]
_EACH = "give each wording as a keyword of its own"
_FIXED = "keep only the words that are always said, or give each wording as a keyword of its own"
_OPERATOR = re.compile(r"(?<=\S)\s+(OR|AND|NOT|NEAR(?:/\d+)?)\s+(?=\S)")
_SYNTAX = {
    r"\|+": f"does not combine phrases; {_EACH}",
    r"\[.*?\]|\{.*?\}|<.*?>|[][{}]": f"is not filled in or left out; {_FIXED}",
    r"(?<=[^\W\d_])\([^\W\d_]+\)": f"is not optional; {_EACH}",
    r"(?<=[^\W\d_]{2})\*|\*(?=[^\W\d_]{2})|\.[*+]|\\\S?|__+": f"is not a wildcard; {_FIXED}",
}


def language_of(lexicon: Lexicon) -> Language:
    if lexicon.rules not in _LANGUAGES:
        raise InputError(
            f'{lexicon.folder}: the lexicon\'s rules "{lexicon.rules}" are not known; upgrade streamkws'
        )
    return _LANGUAGES[lexicon.rules](lexicon)


class Pronouncer:
    """Reads keywords in the language of one model folder."""

    def __init__(self, folder: Path) -> None:
        self.language = language_of(Lexicon(folder))

    def pronounce(self, keyword: Keyword) -> tuple[Pronunciation, ...]:
        """Returns one pronunciation or more, the usual one first, or raises InputError. It logs guesses."""
        guesses: Guesses = {}
        with located_at(_name(keyword)):
            found = distinct(self._pronunciations(keyword, guesses))
        if guesses:
            listing = ", ".join(
                f'"{word}" as {" or ".join(map(str, said))}' for word, said in guesses.items()
            )
            log.warning('%s: guessed %s; "sounds_like" or "phones" overrides this', _name(keyword), listing)
        return tuple(found)

    def _pronunciations(self, keyword: Keyword, guesses: Guesses) -> Iterator[Pronunciation]:
        for typed in keyword.phones:
            yield Pronunciation(self.language.parse(typed), "phones")
        for text in keyword.sounds_like:
            yield from (replace(said, source="sounds_like") for said in self._say(text, guesses))
        if not keyword.phones and not keyword.sounds_like:
            yield from self._say(keyword.phrase, guesses)

    def _say(self, text: str, guesses: Guesses) -> list[Pronunciation]:
        if not text.strip():
            raise InputError("the text is empty; give a word or a phrase")
        refuse_templates(text, self.language.lexicon)
        spoken = [pronunciation for pronunciation in self.language.say(text, guesses) if pronunciation.words]
        if not spoken:
            raise InputError(f'there is nothing to say in {text!r}; write the words under "sounds_like"')
        return spoken


def _name(keyword: Keyword) -> str:
    phrase = "".join(character if character.isprintable() else " " for character in keyword.phrase)
    return f'{keyword.origin}: "{phrase}"' if keyword.origin else f'"{phrase}"'


def refuse_templates(text: str, lexicon: Lexicon) -> None:
    """Refuses search operators and templates, which would be read out or dropped. Listed words pass."""
    words = unicodedata.normalize("NFKC", text).split()
    plain = " ".join("x" if not word.isalnum() and lexicon.lookup(word.lower()) else word for word in words)
    for pattern, problem in _SYNTAX.items():
        if found := re.search(pattern, plain):
            raise InputError(f'"{found[0]}" {problem}')
    if (found := _OPERATOR.search(plain)) and not _OPERATOR.sub(" ", plain).isupper():
        raise InputError(
            f'"{found[1]}" does not combine phrases; {_EACH}, or write it in lower case if it is said'
        )
