"""Prints detections as a table, JSON, CSV or Audacity's labels."""

import calendar
import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from streamkws.cli.console import columns, printable, write_line
from streamkws.cli.file_search import FileDetection
from streamkws.daemon.events.event import detection_fields
from streamkws.detection import Detection
from streamkws.errors import InputError
from streamkws.keyword import Keyword

Write = Callable[[FileDetection], None]

_CSV_COLUMNS = ("file", "channel", "keyword", "start", "end", "confidence", "fa_per_hour", "accepted")
_MONTHS = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:]])
# A spreadsheet runs the first kind as a formula, and turns the rest into a number, a date or a truth value.
_NOT_TEXT = re.compile(
    rf"\s*[-=+@'\uff0d\uff1d\uff0b\uff20].*|[\W\deE]*|(?=.*\d)(?:[\W\d]|[ap]m|{_MONTHS})*+|true|false",
    re.IGNORECASE,
)


class DetectionTable:
    """Prints rows as they come, so the widths are settled first. The last column says where or when."""

    def __init__(self, keywords: Iterable[Keyword], last_heading: str, with_verdict: bool = False) -> None:
        self._keyword_width = max(len("keyword"), *(columns(keyword.phrase) for keyword in keywords))
        self._last_heading = last_heading
        self._with_verdict = with_verdict
        self._has_heading = False

    def add(self, detection: Detection, last: str) -> None:
        if not self._has_heading:
            self._row("start", "end", "keyword", "confidence", "fa/hour", "accepted", self._last_heading)
            self._has_heading = True
        self._row(
            _clock(detection.start),
            _clock(detection.end),
            detection.keyword,
            f"{detection.confidence:.6f}",
            f"{detection.fa_per_hour:.3g}",
            "yes" if detection.accepted else "no",
            last,
        )

    def _row(
        self, start: str, end: str, keyword: str, score: str, rate: str, verdict: str, last: str
    ) -> None:
        cells = [
            f"{start:>10}",
            f"{end:>10}",
            keyword + " " * (self._keyword_width - columns(keyword)),
            f"{score:>10}",
            f"{rate:>8}",
        ]
        if self._with_verdict:
            cells.append(f"{verdict:<8}")
        write_line("  ".join([*cells, last]))


def _clock(time_s: float) -> str:
    minutes, centiseconds = divmod(round(time_s * 100), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{centiseconds / 100:05.2f}"


@dataclass(frozen=True)
class OutputLayout:
    """What the output's columns and encoding depend on, all of which is known before the search."""

    keywords: Sequence[Keyword]
    files: Sequence[str]
    with_channel: bool
    with_verdict: bool

    def fields(self, find: FileDetection) -> dict[str, object]:
        return {
            "file": find.file,
            **({"channel": find.channel} if self.with_channel else {}),
            **detection_fields(find.detection),
            **({"accepted": find.detection.accepted} if self.with_verdict else {}),
        }


def _table(layout: OutputLayout) -> Write:
    def place(channel: object, file: str) -> str:
        return f"{channel:>7}  {file}" if layout.with_channel else file

    table = DetectionTable(layout.keywords, place("channel", "file"), layout.with_verdict)
    return lambda find: table.add(find.detection, place(find.channel, find.file))


def _json(layout: OutputLayout) -> Write:
    return lambda find: write_line(json.dumps(layout.fields(find)))


def _csv(layout: OutputLayout) -> Write:
    is_wanted = {"channel": layout.with_channel, "accepted": layout.with_verdict}
    columns = [name for name in _CSV_COLUMNS if is_wanted.get(name, True)]

    def write(find: FileDetection) -> None:
        fields, row = layout.fields(find), io.StringIO()
        cells = (_as_text(cell) if isinstance(cell, str) else cell for cell in map(fields.get, columns))
        csv.writer(row, quoting=csv.QUOTE_NONNUMERIC, lineterminator="").writerow(cells)
        write_line(row.getvalue())

    # Excel needs the byte-order mark to read UTF-8. Other readers trip over it, so ASCII goes without.
    is_ascii = all(text.isascii() for text in (*layout.files, *(each.phrase for each in layout.keywords)))
    _use_utf8()
    sys.stdout.write("" if is_ascii else "\ufeff")
    write_line(",".join(columns))
    return write


def _as_text(cell: str) -> str:
    text = printable(cell)
    return f"'{text}" if _NOT_TEXT.fullmatch(text) else text


def _audacity(layout: OutputLayout) -> Write:
    def write(find: FileDetection) -> None:
        channel = f" (channel {find.channel})" if layout.with_channel else ""
        label = find.detection.keyword + channel + ("" if find.detection.accepted else " (rejected)")
        write_line(f"{find.detection.start:.6f}", f"{find.detection.end:.6f}", label)

    _use_utf8()
    return write


def _use_utf8() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


WRITERS: dict[str, Callable[[OutputLayout], Write]] = {
    "table": _table,
    "json": _json,
    "csv": _csv,
    "audacity": _audacity,
}


def chosen_format(named: str | None, as_json: bool, n_files: int) -> str:
    if as_json and named not in (None, "json"):
        raise InputError(f"--json and --format {named} contradict each other; leave one out")
    if named == "audacity" and n_files > 1:
        raise InputError(f"Audacity's labels describe one recording, and there are {n_files}; name only one")
    return named or ("json" if as_json else "table")
