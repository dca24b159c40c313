"""Reads keyword lists, which hold one phrase a line or YAML."""

import logging
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.settings.document import Value, read_yaml
from streamkws.settings.keyword_lines import read_keyword_lines
from streamkws.settings.spotting import parse_positive

log = logging.getLogger(__name__)


def read_keywords(path: Path) -> tuple[Keyword, ...]:
    """Reads a keywords file, which is YAML if its name ends in .yaml, .yml or .json."""
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        top = read_yaml(path)
        return parse_keywords(top.fields(["keywords"], ["keywords"])["keywords"] if top.is_mapping else top)
    keywords = read_keyword_lines(path)
    if not keywords:
        raise InputError(f"{path}: it holds no keywords; write one phrase a line")
    return without_repeats(keywords)


def parse_keywords(entries: Value) -> tuple[Keyword, ...]:
    return without_repeats(map(_parse_keyword, entries.items()))


def without_repeats(keywords: Iterable[Keyword]) -> tuple[Keyword, ...]:
    """Keeps the first of entries that mean the same, and refuses those that contradict it."""
    by_phrase: dict[str, Keyword] = {}
    by_meaning: dict[Keyword, Keyword] = {}
    for keyword in keywords:
        repeat = f'{keyword.origin}: "{keyword.phrase}" is already given at'
        if (first := by_phrase.setdefault(keyword.phrase, keyword)) != keyword:
            raise InputError(f"{repeat} {first.origin}, with other settings; merge the two")
        first = by_meaning.setdefault(replace(keyword, phrase=plain_phrase(keyword.phrase)), keyword)
        if first is not keyword:
            log.warning("%s %s; it counts once", repeat, first.origin)
    return tuple(by_meaning.values())


def plain_phrase(phrase: str) -> str:
    """Returns a form that repeats share. Only first letters lose their case, as "US" is not "us"."""
    words = unicodedata.normalize("NFC", phrase).replace("\u2019", "'").split()
    return " ".join(word[0].lower() + word[1:] if word[1:] else word for word in words)


def _parse_keyword(entry: Value) -> Keyword:
    if not entry.is_mapping:
        return Keyword(entry.text(), origin=entry.origin)
    fields = entry.fields(["phrase", "sounds_like", "phones", "fa_per_hour"], required=["phrase"])
    return Keyword(
        fields["phrase"].text(),
        sounds_like=fields["sounds_like"].texts() if "sounds_like" in fields else (),
        phones=_parse_phones(fields["phones"]) if "phones" in fields else (),
        fa_per_hour=fields["fa_per_hour"].parse(parse_positive) if "fa_per_hour" in fields else None,
        origin=entry.origin,
    )


def _parse_phones(value: Value) -> tuple[str, ...]:
    ways = value.texts()
    if len(ways) > 1 and all(len(way.split()) == 1 for way in ways):
        raise value.error(
            f'a list of "phones" holds alternatives; write one pronunciation as "{" ".join(ways)}"'
        )
    return ways
