"""Turn a keyword into every pronunciation that the search should listen for."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.text.language import Guesses
from streamkws.text.languages import language_of
from streamkws.text.lexicon import Lexicon
from streamkws.text.pronunciation import Pronunciation, distinct
from streamkws.text.templates import refuse_templates

__all__ = ["Pronouncer", "Pronunciation"]

log = logging.getLogger(__name__)


class Pronouncer:
    """Reads keywords in the language of one model folder."""

    def __init__(self, folder: Path) -> None:
        self.language = language_of(Lexicon(folder))

    def pronounce(self, keyword: Keyword) -> tuple[Pronunciation, ...]:
        """At least one pronunciation, the usual one first, or an InputError. Guesses are logged."""
        guesses: Guesses = {}
        try:
            found = distinct(self._pronunciations(keyword, guesses))
        except InputError as error:
            raise InputError(f"{_name(keyword)}: {error}") from error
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
