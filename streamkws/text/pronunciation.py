"""Defines a pronunciation, and combines lists of them so that the likeliest stay first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Literal

from streamkws.text.phones import Phones

MAX_PRONUNCIATIONS = 128

Provenance = Literal["dictionary", "guessed", "sounds_like", "phones"]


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
