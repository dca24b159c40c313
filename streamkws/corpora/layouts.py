"""Tells the layouts apart, and checks every row before any long work."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from streamkws.audio.folders import SUFFIXES, is_special
from streamkws.corpora.checks import checked
from streamkws.corpora.faults import Faults
from streamkws.corpora.kaldi import read_kaldi, read_keyed
from streamkws.corpora.manifest import read_manifest
from streamkws.corpora.utterance import Utterance
from streamkws.errors import InputError

TABLES = (".tsv", ".csv", ".txt", ".tab")
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def read_corpus(
    *paths: Path, check: Callable[[Utterance], object] = lambda _: None, skip_bad: bool = False
) -> list[Utterance]:
    """Each path is a table, a Kaldi, LibriSpeech or Common Voice folder, an audio file, or a folder of those.

    `check` may raise InputError to add a fault of the caller's own. Every fault is logged with its line;
    then BadRows is raised, unless `skip_bad` is set and something is left.
    """
    faults = Faults()
    utterances = checked((each for path in paths for each in _read(path, faults)), check, faults)
    faults.report(fatal=not (skip_bad and utterances))
    return utterances


def _read(path: Path, faults: Faults) -> list[Utterance]:
    before = len(faults)
    try:
        utterances = list(_read_folder(path, faults) if path.is_dir() else _read_file(path, faults))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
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
