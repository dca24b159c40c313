"""What is asked of every row, whatever its layout."""

import functools
import logging
import os
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import soundfile

from streamkws.corpora.faults import Faults
from streamkws.corpora.utterance import Label, Utterance
from streamkws.errors import InputError

log = logging.getLogger(__name__)

OVERSHOOT_S = 0.5  # by which a time may pass the end of its file, as in Kaldi
_LONGEST_S = 1e7  # a header that claims more holds a placeholder


def checked(
    rows: Iterable[Utterance], check: Callable[[Utterance], object], faults: Faults
) -> list[Utterance]:
    """The good rows, once each, with absolute paths and durations. A file's labels become one utterance."""
    header = functools.cache(_header)
    firsts: dict[tuple[Path, float, float | None], Utterance] = {}
    labels: dict[Path, dict[Label, None]] = {}
    for row in rows:
        with faults.at(row.origin):
            row = _timed(row, *header(row.audio))
            check(row)
            first = firsts.setdefault((row.audio, row.start_s, row.end_s), row)
            if row.labels is not None and first.labels is not None:
                labels.setdefault(row.audio, {}).update(dict.fromkeys(row.labels))
            elif first != row:
                raise InputError(f"this audio is already given at {first.origin}, with other details")
            elif first is not row:
                log.warning("%s: this row repeats %s; it counts once", row.origin, first.origin)
    return [
        each if each.labels is None else replace(each, labels=tuple(labels[each.audio]))
        for each in firsts.values()
    ]


def _header(path: Path) -> tuple[Path, float]:
    try:
        path = existing(path)
        with path.open("rb") as file, soundfile.SoundFile(os.dup(file.fileno())) as sound:
            duration_s: float = sound.frames / sound.samplerate
    except (OSError, soundfile.LibsndfileError) as error:
        cause = getattr(error, "error_string", error)
        raise InputError(f"cannot read {path} as audio ({cause}); convert it to WAV or FLAC") from error
    return path.resolve(), duration_s if duration_s < _LONGEST_S else 0.0


def existing(path: Path) -> Path:
    """macOS writes an accent as a character of its own, and to Linux that is another name."""
    for spelt in (path, *(Path(unicodedata.normalize(form, str(path))) for form in ("NFC", "NFD"))):
        if spelt.is_file():
            return spelt
    raise InputError(f"no file {path}")


def _timed(row: Utterance, audio: Path, file_s: float) -> Utterance:
    end_s = row.end_s or file_s
    spans = [(row.start_s, end_s), *((label.start_s, label.end_s) for label in row.labels or ())]
    for start, end in spans if file_s else ():
        if start >= file_s or file_s + OVERSHOOT_S < end < float("inf"):
            late = start if start >= file_s else end
            raise InputError(f"{late:g} s is past the end of {row.audio}, at {file_s:.2f} s")
    return replace(row, audio=audio, duration_s=max(min(end_s, file_s or end_s) - row.start_s, 0))
