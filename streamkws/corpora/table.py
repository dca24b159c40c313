"""Reads TSV and CSV files, as spreadsheets save them and as scripts write them."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from streamkws.corpora.faults import Faults
from streamkws.errors import InputError
from streamkws.files import read_lines

DELIMITERS = "\t,;|"
HEADER_LINES = 50  # among which the header must be; titles and notes may come before it
LONGEST_CELL = 1 << 24
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #N/A or #REF!


class TableRow(NamedTuple):
    """One row of a table, with its file and line for messages."""

    origin: str
    cells: dict[str, str]  # of the known columns that the table has


class ParsedTable(NamedTuple):
    """A table's headings and its rows of data."""

    headings: list[str]  # in lower case, with underscores between words
    delimiter: str
    rows: list[TableRow]


def read_table(
    path: Path,
    columns: Mapping[str, tuple[str, ...]],
    faults: Faults,
    is_data: Callable[[dict[str, str]], bool],
) -> ParsedTable:
    """Reads the `columns`, each of which lists its other names. The first is required, and marks the header.

    A line that begins with "#" is a comment, unless its cells pass `is_data`.
    """
    lines = read_lines(path)
    above, delimiter, headings = _header(path, lines, *next(iter(columns.items())))
    places = dict(_places(f"{path}:{above + 1}", headings, columns))
    rows = []
    for number, cells in _records(path, lines, above + 1, delimiter):
        origin = f"{path}:{number}"
        known = {column: cells[at] if at < len(cells) else "" for column, at in places.items()}
        if _COMMENT.match(lines[number - 1]) and not is_data(known):
            continue
        if delimiter != "\t" and _is_cut_within_quotes(cells):
            faults.add(origin, 'curly quotation marks do not hold a cell together; use straight ones, "')
        elif any(cells[len(headings) :]):
            advice = f"quote any text that holds {delimiter!r}"
            faults.add(origin, f"{len(cells)} cells under {len(headings)} headings; {advice}")
        elif any(cells) and _headings(cells) != headings:  # files that were joined repeat their header
            rows.append(TableRow(origin, known))
    return ParsedTable(headings, delimiter, rows)


def _is_cut_within_quotes(cells: list[str]) -> bool:
    """Tells whether a pair of curly quotes spans cells. A lone mark is text, as in a line from a book."""
    opened = next((at for at, cell in enumerate(cells) if re.fullmatch("[“„][^“”]*", cell)), len(cells))
    return any(re.fullmatch("[^“„”]*[“”]", cell) for cell in cells[opened + 1 :])


def _headings(cells: list[str]) -> list[str]:
    headings = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
    while headings and not headings[-1]:
        headings.pop()
    return headings


def _header(path: Path, lines: list[str], column: str, others: tuple[str, ...]) -> tuple[int, str, list[str]]:
    """Finds the header's line, delimiter and headings. A comment may be the header, but is tried last."""
    for above, line in sorted(
        enumerate(lines[:HEADER_LINES]), key=lambda each: bool(_COMMENT.match(each[1]))
    ):
        for delimiter in DELIMITERS:
            headings = _headings(next(csv.reader([line[:10_000]], delimiter=delimiter)))
            if {column, *others}.intersection(headings):
                return above, delimiter, headings
    raise InputError(f'{path}: no header row with a column "{column}"; add one, such as "{column},text"')


def _places(
    origin: str, headings: list[str], columns: Mapping[str, tuple[str, ...]]
) -> Iterator[tuple[str, int]]:
    for column, others in columns.items():
        names = (column,) if column in headings else others
        found = [at for at, heading in enumerate(headings) if heading in names]
        if len(found) > 1:
            rivals = " and ".join(f'"{headings[at]}"' for at in found)
            raise InputError(f'{origin}: {rivals} could each be the column "{column}"; name just one so')
        if found:
            yield column, found[0]


def _records(path: Path, lines: list[str], skipped: int, delimiter: str) -> list[tuple[int, list[str]]]:
    """Returns the number of each record's first line, and its cells."""
    csv.field_size_limit(LONGEST_CELL)
    padded = delimiter != "\t"
    reader = csv.reader(lines[skipped:], delimiter=delimiter, strict=True, skipinitialspace=padded)
    records, number = [], skipped + 1
    try:
        for cells in reader:
            if not padded and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error
            records.append((number, cells))
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        if padded:
            raise InputError(f"{path}:{number}: a quotation mark is out of place ({error})") from error
        # Scripts, Common Voice's among them, write TSV in which quotation marks are plain text.
        records = [(at, line.split("\t")) for at, line in enumerate(lines[skipped:], skipped + 1)]
    return [(number, [cell.strip() for cell in cells]) for number, cells in records]
