"""Tells a corpus's layout from its path, and reads Kaldi, LibriSpeech and plain folders."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from streamkws.audio.folders import SUFFIXES, is_special
from streamkws.corpora.checks import checked
from streamkws.corpora.faults import Faults
from streamkws.corpora.manifest import read_manifest
from streamkws.corpora.table import span
from streamkws.corpora.utterance import Utterance
from streamkws.errors import InputError, os_errors_of
from streamkws.files import read_lines

TABLES = (".tsv", ".csv", ".txt", ".tab")
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_FLAC_PIPE = re.compile(r"flac(?: -[cds]+)+ (\S+) ?\|")  # only decodes, so the file itself serves


def read_corpus(
    *paths: Path, check: Callable[[Utterance], object] = lambda _: None, skip_bad: bool = False
) -> list[Utterance]:
    """Reads tables, Kaldi, LibriSpeech and Common Voice folders, audio files, and folders of those.

    `check` may raise InputError to add a fault of the caller's own. Every fault is logged with its line;
    then BadRows is raised, unless `skip_bad` is set and something is left.
    """
    faults = Faults()
    utterances = checked((each for path in paths for each in _read(path, faults)), check, faults)
    faults.report(fatal=not (skip_bad and utterances))
    return utterances


def _read(path: Path, faults: Faults) -> list[Utterance]:
    before = len(faults)
    with os_errors_of(path):
        utterances = list(_read_folder(path, faults) if path.is_dir() else _read_file(path, faults))
    if not utterances and len(faults) == before:
        raise InputError(f"{path}: it holds no recordings")
    return utterances


def _read_file(path: Path, faults: Faults) -> Iterable[Utterance]:
    if path.suffix.lower() in WORKBOOKS:
        raise InputError(f'{path}: this is a workbook; save its sheet as "CSV UTF-8"')
    if path.name == "wav.scp":
        return read_kaldi(path.parent, faults)
    path.stat()
    return read_manifest(path, faults) if path.suffix.lower() in TABLES else [Utterance(path, str(path))]


def _read_folder(folder: Path, faults: Faults) -> Iterable[Utterance]:
    if (folder / "wav.scp").exists():
        return read_kaldi(folder, faults)
    if (folder / "validated.tsv").exists():
        return read_manifest(folder / "validated.tsv", faults)
    files = sorted(path for path in folder.rglob("*") if not path.name.startswith("."))
    if chapters := [path for path in files if path.name.endswith(".trans.txt")]:
        return _read_librispeech(chapters, faults)
    return [
        Utterance(path, str(path))
        for path in files
        if path.suffix.lower() in SUFFIXES and not is_special(path)
    ]


def _read_librispeech(chapters: list[Path], faults: Faults) -> Iterator[Utterance]:
    for chapter in chapters:
        for key, (origin, text) in read_keyed(chapter, faults).items():
            yield Utterance(chapter.parent / f"{key}.flac", origin, text, speaker=key.split("-")[0])


def read_keyed(path: Path, faults: Faults) -> dict[str, tuple[str, str]]:
    """Maps each line's first word to the line's origin and its other words."""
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
    """Finds a file of wav.scp. Kaldi's paths start at its recipe's folder: the current one, or one above."""
    if flac := _FLAC_PIPE.fullmatch(entry):
        entry = flac[1]
    if entry.endswith("|"):
        raise InputError("this is a command, and commands are never run; save its output and name that file")
    bases = (Path(), folder, *folder.absolute().parents[:2])
    return next((base / entry for base in bases if (base / entry).exists()), Path(entry))
