"""A user's own lexicon: a line for each pronunciation, as CMUdict, Kaldi and the Montreal aligner have it."""

import re
from collections import defaultdict
from pathlib import Path

from streamkws.corpora.faults import Faults
from streamkws.corpora.table import read_lines
from streamkws.errors import InputError
from streamkws.text.language import normalised
from streamkws.text.phones import Phones, unstressed

MOST_PHONES = 150  # the table of contexts grows with the cube
_COMMENT = re.compile(r"(?:^|\s)(?:#|;;;)")


def read_plain_lexicon(path: Path, *, skip_bad: bool = False) -> dict[str, list[Phones]]:
    entries: dict[str, list[Phones]] = defaultdict(list)
    faults = Faults()
    for number, line in enumerate(read_lines(path), 1):
        if text := _COMMENT.split(line)[0].strip():
            with faults.at(f"{path}:{number}"):
                word, phones = _entry(text)
                entries[word].append(phones)
    faults.report(fatal=not (skip_bad and entries))
    count = len({phone for ways in entries.values() for way in ways for phone in unstressed(way)})
    if not 1 < count <= MOST_PHONES:
        raise InputError(
            f"{path}: it has {count} phones, and must have from 2 to {MOST_PHONES}; put spaces between them"
        )
    return entries


def _entry(text: str) -> tuple[str, Phones]:
    word, *fields = text.split()
    if "\t" in text and len(text.partition("\t")[0].split()) > 1:
        raise InputError("the word has a space in it; give each part a line of its own")
    phones = tuple(field for field in fields if not re.fullmatch(r"\d*\.\d+(e-\d+)?", field))  # probabilities
    if not phones:
        raise InputError("expected a word, then its phones, with spaces between them")
    if odd := next((phone for phone in phones if re.search(r"\d\d$|^\|$", phone)), None):
        raise InputError(f'"{odd}" cannot be a phone; a stress or a tone is one digit, and "|" divides words')
    return normalised(re.sub(r"(?<=.)\(\d+\)$", "", word)), phones
