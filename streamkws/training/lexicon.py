"""Reads lexicons that have a line for each pronunciation. As a program, it builds a model's from CMUdict."""

import argparse
import re
import shutil
from collections import defaultdict
from pathlib import Path

from streamkws.corpora.faults import Faults
from streamkws.errors import InputError
from streamkws.files import read_lines
from streamkws.text.language import normalised
from streamkws.text.lexicon import ENGLISH, write_lexicon
from streamkws.text.phones import SYMBOLS, Phones, unstressed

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


def build(cmudict: Path, folder: Path) -> None:
    """Writes the lexicon and CMUdict's licence into `folder`."""
    source = cmudict / "cmudict.dict"
    entries = read_plain_lexicon(source)
    if odd := {phone for ways in entries.values() for way in ways for phone in way}.difference(SYMBOLS):
        raise InputError(f"{source}: expected ARPAbet phones with stress, not {', '.join(sorted(odd))}")
    write_lexicon(folder, entries, ENGLISH)
    shutil.copyfile(cmudict / "LICENSE", folder / "lexicon.LICENSE")


def main() -> None:
    parser = argparse.ArgumentParser(description="Build a model folder's lexicon from a checkout of CMUdict.")
    parser.add_argument("cmudict", type=Path, help="the folder that holds cmudict.dict and LICENSE")
    parser.add_argument("folder", type=Path, help="the model folder to write into")
    arguments = parser.parse_args()
    build(arguments.cmudict, arguments.folder)


if __name__ == "__main__":
    main()
