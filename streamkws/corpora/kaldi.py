"""A Kaldi data folder: wav.scp, and where they exist text, segments and utt2spk."""

import re
from collections.abc import Iterator
from pathlib import Path

from streamkws.corpora.faults import Faults
from streamkws.corpora.times import span
from streamkws.corpora.utterance import Utterance
from streamkws.errors import InputError
from streamkws.files import read_lines

_FLAC_PIPE = re.compile(r"flac(?: -[cds]+)+ (\S+) ?\|")  # only decodes, so the file itself serves


def read_keyed(path: Path, faults: Faults) -> dict[str, tuple[str, str]]:
    """For each line's first word, the line's origin and its other words."""
    entries: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(read_lines(path), 1):
        if not line.isspace():
            key, *rest = line.strip().split(maxsplit=1)
            if key in entries:
                faults.add(f"{path}:{number}", f'"{key}" is already given at {entries[key][0]}')
            entries.setdefault(key, (f"{path}:{number}", "".join(rest)))
    return entries


def read_kaldi(folder: Path, faults: Faults) -> Iterator[Utterance]:
    recordings, texts, segments, speakers = (
        read_keyed(folder / name, faults) if (folder / name).exists() else {}
        for name in ("wav.scp", "text", "segments", "utt2spk")
    )
    files = {}
    for recording, (origin, entry) in recordings.items():
        with faults.at(origin):
            files[recording] = _file(folder, entry)
    utterances, has_text = segments or recordings, (folder / "text").exists()
    for key in texts.keys() - utterances.keys():
        faults.add(texts[key][0], f'"{key}" is not in {"segments" if segments else "wav.scp"}')
    for key, (origin, entry) in utterances.items():
        with faults.at(origin):
            recording, start_s, end_s = _segment(entry) if segments else (key, 0.0, None)
            if recording not in recordings:
                raise InputError(f'"{recording}" is not in wav.scp')
            if has_text and key not in texts:
                raise InputError(f'"{key}" is not in text')
            if recording in files:
                text, speaker = texts[key][1] if has_text else None, speakers.get(key, ("", ""))[1]
                yield Utterance(files[recording], origin, text, None, start_s, end_s, speaker)


def _segment(entry: str) -> tuple[str, float, float | None]:
    if len(words := entry.split()) != 3:
        raise InputError("a segment is an utterance, a recording, a start and an end")
    return words[0], *span(words[1], "" if words[2] in ("-1", "-1.0") else words[2])


def _file(folder: Path, entry: str) -> Path:
    """Kaldi's paths start at the recipe's folder, which is usually the current one, or above the data."""
    if flac := _FLAC_PIPE.fullmatch(entry):
        entry = flac[1]
    if entry.endswith("|"):
        raise InputError("this is a command, and commands are never run; save its output and name that file")
    bases = (Path(), folder, *folder.absolute().parents[:2])
    return next((base / entry for base in bases if (base / entry).exists()), Path(entry))
