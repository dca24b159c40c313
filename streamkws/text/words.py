"""Pronounces one written English word."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from streamkws.text.letter_to_sound import LetterToSound
from streamkws.text.lexicon import Lexicon
from streamkws.text.phones import Phones, Pronunciation, any_of, distinct, in_sequence, unstressed

MAX_ACRONYM_LETTERS = 4
MAX_CAPITAL_ACRONYM_LETTERS = 6
MAX_COMPOUND_PARTS = 4
MAX_COMPOUND_SPLITS = 2

# The dictionary's other short entries are mostly names and abbreviations, which would split any word.
_SHORT_WORDS = frozenset(("by", "go", "hi", "in", "it", "me", "my", "no", "ok", "on", "to", "up", "we"))
_CAMEL_PART = re.compile(r"[A-Z]{2,}'?s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z']+")


class WordPronouncer:
    """Pronounces a word from the dictionary, from known parts, letter by letter, or by a guess."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon

    @cached_property
    def _letter_to_sound(self) -> LetterToSound:
        return LetterToSound.load(self._lexicon.folder)

    def say(self, word: str, shouted: bool) -> list[Pronunciation]:
        """Pronounces a word of ASCII letters, with any apostrophes, hyphens or final dot, in one way or more.

        Capitals suggest an acronym, unless the whole phrase is in capitals (`shouted`).
        """
        listed = self._listed(word.lower())
        if listed and re.fullmatch(r"[a-z]\.('s)?", word):
            return listed[:1]
        if (bare := word.strip("'.")) != word:
            listed = listed or self._listed(word.lower().removesuffix("'"))  # as in "rock 'n' roll"
            if listed and not self._listed(bare.lower()):
                return listed
            return distinct(self.say(bare, shouted) + listed)
        if "-" in word:
            return self._hyphenated(word, listed, shouted)
        if not listed:
            return self._unlisted(word, shouted)
        if word.isupper() and not shouted and 1 < len(word) <= MAX_ACRONYM_LETTERS:
            return _with_new_sounds(listed, self._spelt(word))
        return listed

    def _listed(self, word: str) -> list[Pronunciation]:
        return [Pronunciation((phones,), "dictionary") for phones in self._lexicon.lookup(word)]

    def _spelt(self, word: str) -> list[Pronunciation]:
        return in_sequence(self._listed(f"{letter}.")[:1] for letter in word.lower() if letter != "'")

    def _hyphenated(self, word: str, listed: list[Pronunciation], shouted: bool) -> list[Pronunciation]:
        parts = word.split("-")
        if all(len(part) == 1 for part in parts):
            return self._spelt("".join(parts))
        whole = listed or self._listed("".join(parts).lower())
        if whole and not all(self._listed(part.lower()) for part in parts):
            return whole
        return distinct(in_sequence(self.say(part, shouted) for part in parts) + whole)

    def _unlisted(self, word: str, shouted: bool) -> list[Pronunciation]:
        lower = word.lower()
        if lower.endswith("'s"):
            return _with_s(self.say(word[:-2], shouted))
        if re.fullmatch("[A-Z]{2,}s", word):
            return _with_s(self.say(word[:-1], shouted=False))
        if not re.search("[aeiouy]", lower):
            spelt = self._spelt(word)
            return spelt if word.isupper() or len(word) < MAX_ACRONYM_LETTERS else _as_guesses(spelt)
        if len(parts := _CAMEL_PART.findall(word)) > 1 and "'" not in word:
            return self._camel_case(parts)
        guesses = self._guessed(lower)
        if plurals := _with_s(said for stem in _singulars(lower) for said in self._listed(stem)):
            guesses = _with_new_sounds(plurals, guesses)
        else:
            splits = [in_sequence(map(self._listed, split)) for split in self._splits(lower)]
            if len(word) > 3:  # a letter before a word, as in "ebike"
                splits.append(in_sequence([self._spelt(word[0]), self._listed(lower[1:])]))
            guesses += _as_guesses(any_of(splits))
        acronym_letters = MAX_CAPITAL_ACRONYM_LETTERS if word.isupper() else MAX_ACRONYM_LETTERS
        if len(word) > acronym_letters and guesses:
            return distinct(guesses)
        spelt = _as_guesses(self._spelt(word))
        return distinct(spelt + guesses if len(word) < MAX_ACRONYM_LETTERS else guesses + spelt)

    def _camel_case(self, parts: list[str]) -> list[Pronunciation]:
        said = in_sequence(
            self._spelt(part) if len(part) == 1 else self.say(part, shouted=False) for part in parts
        )
        if all(self._listed(part.lower()) or part.isupper() for part in parts):
            return said
        return distinct(said + self._guessed("".join(parts).lower()))

    def _guessed(self, word: str) -> list[Pronunciation]:
        return [Pronunciation((phones,), "guessed") for phones in self._letter_to_sound.guess(word)]

    def _splits(self, word: str) -> list[tuple[str, ...]]:
        """Returns the most even ways to cut a word into the fewest dictionary words."""
        # Many short parts would match by chance.
        for count in range(2, min(max(2, len(word) // 4), MAX_COMPOUND_PARTS) + 1):
            if splits := sorted(self._cut(word, count), key=lambda split: -min(map(len, split))):
                return splits[:MAX_COMPOUND_SPLITS]
        return []

    def _cut(self, word: str, count: int) -> Iterator[tuple[str, ...]]:
        for end in range(2, len(word) - 1) if count > 1 else [len(word)]:
            head = word[:end]
            if (end > 2 or head in _SHORT_WORDS) and self._lexicon.lookup(head):
                tails = self._cut(word[end:], count - 1) if count > 1 else [()]
                yield from ((head, *tail) for tail in tails)


def _singulars(word: str) -> list[str]:
    endings = [("ies$", "y"), ("(?<=[^s])s$", ""), ("(?:(?<=[sxzo])|(?<=[cs]h))es$", "")]
    return [re.sub(ending, stem, word) for ending, stem in endings if re.search(ending, word)]


def _with_s(stems: Iterable[Pronunciation]) -> list[Pronunciation]:
    """Adds the ending of a plural or a possessive."""
    return [replace(stem, words=(*stem.words[:-1], _plus_s(stem.words[-1]))) for stem in stems]


def _plus_s(phones: Phones) -> Phones:
    if phones[-1] in ("S", "Z", "SH", "ZH", "CH", "JH"):
        return (*phones, "IH0", "Z")
    return (*phones, "S" if phones[-1] in ("P", "T", "K", "F", "TH") else "Z")


def _as_guesses(pronunciations: Iterable[Pronunciation]) -> list[Pronunciation]:
    return [replace(pronunciation, source="guessed") for pronunciation in pronunciations]


def _with_new_sounds(known: list[Pronunciation], extra: list[Pronunciation]) -> list[Pronunciation]:
    """Adds those of `extra` that differ from the known ones by more than stress and word edges."""
    sounds = {unstressed(sum(said.words, ())) for said in known}
    return known + [said for said in extra if unstressed(sum(said.words, ())) not in sounds]
