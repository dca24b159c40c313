"""Defines phones and pronunciations, parses typed ARPAbet, and combines lists of pronunciations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Literal

from streamkws.errors import InputError

Phones = tuple[str, ...]  # one word; every vowel ends in a stress digit

VOWELS = ("AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW")
CONSONANTS = (
    *("B", "CH", "D", "DH", "F", "G", "HH", "JH", "K", "L", "M", "N"),
    *("NG", "P", "R", "S", "SH", "T", "TH", "V", "W", "Y", "Z", "ZH"),
)
SYMBOLS = CONSONANTS + tuple(vowel + stress for vowel in VOWELS for stress in "012")

# The higher the number, the less likely the vowel is to carry the stress of its word.
_OFTEN_WEAK = {"OW": 1, "UW": 1, "IH": 2, "IY": 2, "ER": 3, "AH": 3}
MAX_PRONUNCIATIONS = 128

Provenance = Literal["dictionary", "guessed", "sounds_like", "phones"]


def unstressed(phones: Phones) -> Phones:
    """Returns the phones without the digit that marks a stress or a tone, in any language."""
    return tuple(phone[:-1] if len(phone) > 1 and phone[-1] in "0123456789" else phone for phone in phones)


def split(typed: str, example: str) -> tuple[Phones, ...]:
    words = tuple(tuple(word.split()) for word in typed.split("|"))
    if not all(words):
        raise InputError(f'a word in "phones" is empty; write phones such as "{example}"')
    return words


def parse(text: str) -> tuple[Phones, ...]:
    """Reads typed ARPAbet, in any case, with or without stress, and with "|" between words."""
    words = split(text.upper(), example="HH EY1 | DH EH1 R")
    unknown = [phone for word in words for phone in word if phone not in SYMBOLS + VOWELS]
    if unknown:
        raise InputError(
            f"unknown phone {', '.join(map(repr, dict.fromkeys(unknown)))}; put spaces between phones,"
            f" and use {' '.join(CONSONANTS)} and, with an optional stress of 0, 1 or 2, {' '.join(VOWELS)}"
        )
    return tuple(map(_with_stress, words))


def _with_stress(phones: Phones) -> Phones:
    """Gives each unmarked vowel its usual stress, and the word a primary stress if it lacks one."""
    unmarked = [index for index, phone in enumerate(phones) if phone in VOWELS]
    stress = {index: "0" if phones[index] in _OFTEN_WEAK else "2" for index in unmarked}
    if unmarked and not any(phone.endswith("1") for phone in phones):
        stress[min(unmarked, key=lambda index: _OFTEN_WEAK.get(phones[index], 0))] = "1"
    return tuple(phone + stress.get(index, "") for index, phone in enumerate(phones))


@dataclass(frozen=True)
class Pronunciation:
    """One way to say a phrase, as the phones of each word. It counts as guessed if any word is."""

    words: tuple[Phones, ...]
    source: Provenance

    def __str__(self) -> str:
        """Writes it in the form that a keyword's `phones` takes."""
        return " | ".join(" ".join(phones) for phones in self.words)


def distinct(pronunciations: Iterable[Pronunciation]) -> list[Pronunciation]:
    first: dict[tuple[Phones, ...], Pronunciation] = {}
    for pronunciation in pronunciations:
        first.setdefault(pronunciation.words, pronunciation)
    return list(first.values())


def any_of(readings: Iterable[Sequence[Pronunciation]]) -> list[Pronunciation]:
    """Merges the readings by turns, so that the variants of one cannot crowd out another."""
    return distinct(filter(None, chain.from_iterable(zip_longest(*readings))))


def in_sequence(parts: Iterable[Sequence[Pronunciation]]) -> list[Pronunciation]:
    """Returns the ways to say the parts one after another, MAX_PRONUNCIATIONS at most.

    Those that depart from the first choice in the fewest parts come first, so every variant of every part
    appears once before any two are combined.
    """
    ranked = [(0, 0, Pronunciation((), "dictionary"))]
    for part in parts:
        longer = [
            (departures + (rank > 0), ranks + rank, head, tail)
            for departures, ranks, head in ranked
            for rank, tail in enumerate(part)
        ]
        longer.sort(key=lambda item: item[:2])
        ranked = [(*item[:2], _joined(*item[2:])) for item in longer[:MAX_PRONUNCIATIONS]]
    return distinct(pronunciation for _, _, pronunciation in ranked)


def _joined(head: Pronunciation, tail: Pronunciation) -> Pronunciation:
    return Pronunciation(head.words + tail.words, "guessed" if head.source == "guessed" else tail.source)
