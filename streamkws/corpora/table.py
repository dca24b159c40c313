"""Reads TSV and CSV files as spreadsheets and scripts save them, and times as people write them."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from streamkws.corpora.faults import Faults
from streamkws.errors import InputError
from streamkws.files import read_lines

DELIMITERS = "\t,;|"
HEADER_LINES = 50  # among which the header must be; titles and notes may come before it
LONGEST_CELL = 1 << 24
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #N/A or #REF!
_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?((?:\d{1,9}\.?\d*|\.\d+)(?:e[-+]?\d\d?)?) ?s?", re.I)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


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


def has_decimal_commas(times: Iterable[str]) -> bool:
    return any("," in time and "." not in time and not _THOUSANDS.fullmatch(time) for time in times)


def seconds(text: str, *, decimal_commas: bool = False) -> float:
    if _THOUSANDS.fullmatch(text) and not decimal_commas:
        readings = text.replace(",", "."), text.replace(",", "")
        raise InputError(f'the time "{text}" may be {" or ".join(readings)} seconds; write one of those')
    if not (match := _TIME.fullmatch(unicodedata.normalize("NFKC", text).replace(",", "."))):
        raise InputError(f'"{text}" is not a time; write seconds, such as 75.5, or 1:15.5')
    return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + float(match[3])


def span(start: str, end: str, *, decimal_commas: bool = False) -> tuple[float, float | None]:
    """Parses a start and an end. An empty start is the file's beginning, and an empty end is its end."""
    start_s = seconds(start or "0", decimal_commas=decimal_commas)
    end_s = seconds(end, decimal_commas=decimal_commas) if end else None
    if end_s is not None and end_s <= start_s:
        raise InputError(f"the end, {end}, is not after the start, {start or 0}")
    return start_s, end_s
