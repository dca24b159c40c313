"""Checks every row of a corpus against its audio file and the other rows, whatever its layout."""

import contextlib
import functools
import logging
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from streamkws.audio.blocks import check_channel
from streamkws.audio.file import open_audio
from streamkws.corpora.faults import Faults
from streamkws.corpora.utterance import Label, RecordingSide, Utterance
from streamkws.errors import InputError

log = logging.getLogger(__name__)

OVERSHOOT_S = 0.5  # by which a time may pass the end of its file, as in Kaldi
_LONGEST_S = 1e7  # a header that claims more holds a placeholder


def checked(
    rows: Iterable[Utterance], check: Callable[[Utterance], object], faults: Faults
) -> list[Utterance]:
    """Returns the good rows, once each, with absolute paths and durations. A file's labels are joined."""
    header, decoded_s = functools.cache(_header), functools.cache(_decoded_s)
    firsts: dict[tuple[RecordingSide, float, float | None], Utterance] = {}
    labels: dict[RecordingSide, dict[Label, None]] = {}
    for row in rows:
        with faults.at(row.origin):
            check_channel(row.channel or 1, header(row.audio).channels)
            row = _timed(row, header(row.audio), decoded_s)
            check(row)
            first = firsts.setdefault((row.side, row.start_s, row.end_s), row)
            if row.labels is not None and first.labels is not None:
                labels.setdefault(row.side, {}).update(dict.fromkeys(row.labels))
            elif first != row:
                raise InputError(f"this audio is already given at {first.origin}, with other details")
            elif first is not row:
                log.warning("%s: this row repeats %s; it counts once", row.origin, first.origin)
    return [
        each if each.labels is None else replace(each, labels=tuple(labels[each.side]))
        for each in firsts.values()
    ]


class _Header(NamedTuple):
    path: Path
    channels: int
    duration_s: float


def _header(path: Path) -> _Header:
    path = existing(path).resolve()
    try:
        with open_audio(str(path)) as audio:
            return _Header(path, audio.channels, audio.duration_s if audio.duration_s < _LONGEST_S else 0.0)
    except InputError as error:
        raise InputError(f"cannot read this row's audio; {error}") from error


def _decoded_s(path: Path) -> float:
    """Measures a file by decoding it. Damage is reported later, when the audio is used."""
    n_frames = 0
    with open_audio(str(path)) as audio, contextlib.suppress(InputError):
        for frames in audio.frames():
            n_frames += len(frames)
    return n_frames / audio.sample_rate


def existing(path: Path) -> Path:
    """Finds the file, also if its accents are encoded the other way, as macOS and Linux differ in that."""
    for spelt in (path, *(Path(unicodedata.normalize(form, str(path))) for form in ("NFC", "NFD"))):
        if spelt.is_file():
            return spelt
    raise InputError(f"no file {path}")


def _late_time(row: Utterance, file_s: float) -> float | None:
    spans = [(row.start_s, row.end_s or 0), *((label.start_s, label.end_s) for label in row.labels or ())]
    for start, end in spans if file_s else ():
        if start >= file_s or file_s + OVERSHOOT_S < end < float("inf"):
            return start if start >= file_s else end
    return None


def _timed(row: Utterance, header: _Header, decoded_s: Callable[[Path], float]) -> Utterance:
    """Gives a row its duration. A header's may be stale or an estimate, so no row is refused on its word."""
    file_s = header.duration_s if _late_time(row, header.duration_s) is None else decoded_s(header.path)
    if (late_s := _late_time(row, file_s)) is not None:
        raise InputError(f"{late_s:g} s is past the end of {row.audio}, at {file_s:.2f} s")
    end_s = row.end_s or file_s
    return replace(row, audio=header.path, duration_s=max(min(end_s, file_s or end_s) - row.start_s, 0))
