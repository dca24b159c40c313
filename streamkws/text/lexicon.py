"""Reads and writes the pronouncing dictionary of a model folder.

Its header line names the rules that go with it. Then the file has a line for each word, sorted by byte: the
word and its pronunciations, separated by tabs. It is searched as it lies, since parsing it would slow every
start.
"""

import bisect
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from streamkws.errors import InputError
from streamkws.text.phones import Phones

FILE_NAME = "lexicon.tsv.gz"
HEADER = "# streamkws lexicon, format 1"
ENGLISH, MANDARIN, PLAIN = "en", "zh", "plain"


class Lexicon:
    """A model's pronouncing dictionary, in which words are found by binary search."""

    def __init__(self, folder: Path) -> None:
        path = folder / FILE_NAME
        try:
            text = gzip.decompress(path.read_bytes())
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path}: cannot read the lexicon ({error}); check the model folder") from error
        if not (header := re.match(rf"{HEADER}(?:, rules (\w+))?\n".encode(), text)):
            raise InputError(f"{path}: unknown lexicon format; rebuild it with streamkws.training.lexicon")
        self.folder, self.rules = folder, header[1].decode() if header[1] else ENGLISH
        self._text = text[header.end() :]

    @cached_property
    def symbols(self) -> frozenset[str]:
        """The set of all phones that it uses, each with its digit."""
        return frozenset(b" ".join(re.findall(rb"\t(.*)", self._text)).decode().split())

    def lookup(self, word: str) -> tuple[Phones, ...]:
        """Returns every pronunciation of a lower-case word, in dictionary order, or none if it is unknown."""
        key = word.encode(errors="replace")
        start = bisect.bisect_left(range(len(self._text)), key, key=self._word_around)
        if start == len(self._text) or self._word_around(start) != key:
            return ()
        return _parse(self._text[start : self._text.index(b"\n", start)])[1]

    def has_ending(self, phones: Phones) -> bool:
        """Tells whether any word's pronunciation ends with these phones."""
        return bool(re.search(rf"{re.escape(' '.join(phones))}[\t\n]".encode(), self._text))

    def __iter__(self) -> Iterator[tuple[str, tuple[Phones, ...]]]:
        """Yields each word with its pronunciations, in sorted order."""
        return map(_parse, self._text.splitlines())

    def _word_around(self, offset: int) -> bytes:
        start = self._text.rfind(b"\n", 0, offset) + 1
        return self._text[start : self._text.index(b"\t", start)]


def write_lexicon(folder: Path, entries: Mapping[str, Iterable[Phones]], rules: str) -> None:
    header = HEADER if rules == ENGLISH else f"{HEADER}, rules {rules}"
    lines = ("\t".join([word, *map(" ".join, dict.fromkeys(entries[word]))]) for word in sorted(entries))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / FILE_NAME).write_bytes(gzip.compress("\n".join([header, *lines, ""]).encode(), mtime=0))


def _parse(line: bytes) -> tuple[str, tuple[Phones, ...]]:
    word, *pronunciations = line.decode().split("\t")
    return word, tuple(tuple(phones.split()) for phones in pronunciations)
