"""Parses times as people write them: 75.5, 75,5 or 1:15.5."""

import re
import unicodedata
from collections.abc import Iterable

from streamkws.errors import InputError

_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?((?:\d{1,9}\.?\d*|\.\d+)(?:e[-+]?\d\d?)?) ?s?", re.I)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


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
