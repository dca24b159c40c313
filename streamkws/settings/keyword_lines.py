"""Reads keywords files with one phrase a line, as people type them and as spreadsheets save them."""

import re
from pathlib import Path

from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.settings.document import read_settings_text, unquoted

# After a phrase the sign must stand alone, so that "c# compiler" and "gate #4" survive.
_COMMENT = re.compile(r"^\s*#.*|\s#\s.*")
_DECORATION = re.compile(r"(```|~~~)\w*|sep=.?|[-=_*]{3,}")  # of Markdown and of Excel
_YAML = re.compile(r"keywords:\s*(\[|#|$)|\s*-\s+\{?\s*phrase:")
_MARKER = re.compile(
    r"""(?:
        [-*+\u2013\u2014]\s+ | [\u00b7\u2022\u2023\u2043\u25a0-\u25ff\u2460-\u2473\uf0b7]\s*  # a bullet
        | \d+(?:\.\d+)*[.\uff0e](?:\s+|(?=[^\W\d]))  # 1. but not 1.5
        | [(\uff08]?(?:\d{1,2}|[a-zA-Z]|[ivx]+)[)\uff09]\s* | \d+\)\s* | \[\d+\]\s*
        | [\d一二三四五六七八九十]+、\s* | \d+(?::|\s[-\u2013])\s+(?=\D)
    )(?:\[[ xX]\]\s+)?(?=\S)""",
    re.VERBOSE,
)
_EMPTY_CELLS = re.compile(r"^[\s,;]+|[\s,;]+$")
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d+)?%?"
_COLUMN = re.compile(
    rf"""\t | ; | ,(?!\s) (?: (?<!\d,) | (?!\d) | (?=\d+\.\d) | (?!\d{{3}}\b) )  # but not 1,000
    | (?<=["\u201d]), | ^\d+,\s
    | (?: (?<!\d)[,:\uff0c\uff1a] | [\uff1b=] | \s[:\#](?=\d*\.\d) | \s\s ) \s* {_NUMBER} (?=$|[,;]|\s[:\#@])
    | \s/{_NUMBER}/$ | \s\(\d*\.\d+\)$  # a threshold, as other spotters take it""",
    re.VERBOSE | re.IGNORECASE,
)
_HEADING = re.compile(r"(key ?words?|phrases?|wake ?words?|commands?|terms?|text|关键词)", re.IGNORECASE)
_TABLES = (".csv", ".tsv")
_KEEP = "if it is all said, put the phrase in quotes"


def read_keyword_lines(path: Path) -> list[Keyword]:
    """Reads the phrases, without a list's numbers and bullets. What stands in quotes is kept as it is."""
    lines: dict[str, str] = {}
    is_table = path.suffix.lower() in _TABLES
    for number, line in enumerate(read_settings_text(path).split("\n"), 1):
        if "\0" in line:
            raise InputError(f"{path}:{number}: this is not UTF-8 text; save the file as UTF-8")
        if _YAML.match(line):
            raise InputError(f'{path}:{number}: this looks like YAML; if it is, end the name in ".yaml"')
        text = _EMPTY_CELLS.sub("", _COMMENT.sub("", line))
        if text.endswith((":", "\uff1a")):
            raise InputError(f'{path}:{number}: this looks like a heading; put "# " before it or, {_KEEP}')
        if is_table and text.count('"') % 2:
            raise InputError(f"{path}:{number}: a quotation mark is not closed; keep each phrase on one line")
        is_heading = is_table and not lines and _HEADING.fullmatch(unquoted(text))
        if unquoted(text) and not is_heading and not _DECORATION.fullmatch(text):
            lines[f"{path}:{number}"] = text[marker.end() :] if (marker := _MARKER.match(text)) else text
    for origin, text in lines.items():
        if unquoted(text) == text and (column := _COLUMN.search(text) or (is_table and re.search(",", text))):
            raise InputError(
                f'{origin}: a second column seems to begin at "{text[column.start() :].strip()}"; keep only '
                f'the phrases, and set "fa_per_hour" in a YAML list; {_KEEP}'
            )
    _refuse_columns_without_separator(lines)
    return [Keyword(phrase, origin=origin) for origin, text in lines.items() if (phrase := unquoted(text))]


def _refuse_columns_without_separator(lines: dict[str, str]) -> None:
    """Refuses a file whose every line is numbered or ends in a threshold. One such may be a phrase."""
    rows = [text.split() for text in lines.values()]
    if len(rows) < 2 or min(map(len, rows)) < 2:
        return
    origin, firsts = next(iter(lines)), [row[0].lstrip("0").lower() or "0" for row in rows]
    counts = [[str(start + n) for n in range(len(rows))] for start in (0, 1)]
    if firsts in (*counts, [f"{chr(ord('a') + n)}." for n in range(len(rows))]):
        raise InputError(f"{origin}: the lines seem to be numbered; remove the numbers or, {_KEEP}")
    lasts = [row[-1] for row in rows]
    if all(re.fullmatch(_NUMBER, last) for last in lasts) and any(
        re.match(r"0?\.\d|\d+e", last) for last in lasts
    ):
        raise InputError(f"{origin}: every line seems to end in a threshold; remove those or, {_KEEP}")
