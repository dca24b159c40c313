"""Reads a table with a row for each utterance or each time label. Common Voice's lists are such tables."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from streamkws.corpora.faults import Faults
from streamkws.corpora.table import has_decimal_commas, read_table, span
from streamkws.corpora.utterance import Label, Utterance
from streamkws.errors import InputError

COLUMNS = {
    "audio": ("path", "file", "filename", "file_name", "audio_file", "audio_filepath", "wav", "wav_filename"),
    "text": ("transcript", "transcription", "sentence"),
    "keyword": ("phrase",),
    "start": ("start_s", "start_time", "start_seconds", "begin"),
    "end": ("end_s", "end_time", "end_seconds", "stop"),
    "ignore": (),
    "channel": ("channel_id", "channel_number"),
    "speaker": ("speaker_id", "client_id"),
    "role": (),
}
_CHANNELS = {"": None} | dict.fromkeys(("left", "l", "a"), 1) | dict.fromkeys(("right", "r", "b"), 2)
_ANSWERS = dict.fromkeys(("yes", "true", "1", "x"), True) | dict.fromkeys(("no", "false", "0", ""), False)


def read_manifest(path: Path, faults: Faults) -> Iterator[Utterance]:
    """Yields an utterance for each row. In a table of time labels, it has that row's label or none."""
    table = read_table(path, COLUMNS, faults, is_data=partial(_names_audio, path.parent))
    if table.rows and {"text", "keyword"} <= table.rows[0].cells.keys():
        raise InputError(f"{path}: it has both transcripts and keywords; remove or rename one of the columns")
    unread = set(table.headings).difference(COLUMNS, *COLUMNS.values())
    if odd := sorted(heading for heading in unread if heading.split("_")[0] in ("start", "end")):
        raise InputError(f'{path}: cannot read the column "{odd[0]}"; give "start" and "end" in seconds')
    is_common_voice = {"client_id", "path"} <= set(table.headings) and (path.parent / "clips").is_dir()
    folder = path.parent / "clips" if is_common_voice else path.parent
    times = (cells.get(column, "") for _, cells in table.rows for column in ("start", "end"))
    decimal_commas = table.delimiter == ";" or has_decimal_commas(times)
    for origin, cells in table.rows:
        with faults.at(origin):
            if not cells["audio"]:
                raise InputError("no audio file is named")
            if bool(cells.get("start")) != bool(cells.get("end")):
                raise InputError("give both a start and an end, or neither")
            utterance = Utterance(
                folder / cells["audio"].replace("\\", "/"),
                origin,
                speaker=cells.get("speaker", ""),
                role=cells.get("role", "").lower(),
                channel=_channel(cells.get("channel", "")),
            )
            start_s, end_s = span(cells.get("start", ""), cells.get("end", ""), decimal_commas=decimal_commas)
            if "keyword" in cells:
                yield replace(utterance, labels=_labels(cells, start_s, end_s))
            else:
                yield replace(utterance, text=cells.get("text"), start_s=start_s, end_s=end_s)


def _names_audio(folder: Path, cells: dict[str, str]) -> bool:
    """Tells a row from a comment by its audio file, since a transcript or a name may begin with "#" too."""
    return os.path.isfile(folder / cells["audio"].replace("\\", "/"))  # noqa: PTH113 - Path fails on long text


def _channel(cell: str) -> int | None:
    if number := re.fullmatch(r"([1-9][0-9]{0,3})([.,]0+)?", cell):  # a column with blanks becomes floats
        return int(number[1])
    if cell.lower() not in _CHANNELS:
        raise InputError(
            f'"channel" must be a number from 1, left, right, A, B or empty, not "{cell}"; '
            "if it counts from 0, add 1, and if it means something else, rename the column"
        )
    return _CHANNELS[cell.lower()]


def _labels(cells: dict[str, str], start_s: float, end_s: float | None) -> tuple[Label, ...]:
    if (ignored := _ANSWERS.get(cells.get("ignore", "").lower())) is None:
        raise InputError(f'"ignore" must be yes, no or empty, not "{cells["ignore"]}"')
    if cells["keyword"]:
        return (Label(cells["keyword"], start_s, end_s or math.inf, not ignored),)
    if end_s:
        raise InputError("there are times but no keyword")
    return ()
