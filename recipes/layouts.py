"""Readers of the public corpora, each in the layout in which its publisher ships it."""

import csv
import gzip
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from streamkws import InputError
from streamkws.corpora import read_corpus

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".mat")


class Recording(NamedTuple):
    """One audio file, with its transcript and its speaker if the corpus gives them."""

    id: str
    audio: Path
    text: str = ""
    speaker: str = ""


def read_table(path: Path) -> Iterator[dict[str, str]]:
    """Yields the rows of a CSV or TSV file with a header. In TSV, quotation marks are ordinary text."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as lines:
        if path.suffix == ".csv":
            yield from csv.DictReader(lines)
        else:
            yield from csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)


def audio_files(folder: Path) -> Iterator[Recording]:
    """Yields all audio under a folder. A file's id is its path from there, without the suffix."""
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in AUDIO_SUFFIXES and not path.name.startswith("."):
            yield Recording(path.relative_to(folder).with_suffix("").as_posix(), path)


def librispeech(folder: Path) -> Iterator[Recording]:
    for chapter in sorted(folder.glob("*/*/[0-9]*.trans.txt")):
        for key, text in re.findall(r"^(\S+) (.*)", chapter.read_text(encoding="utf-8"), re.MULTILINE):
            yield Recording(key, chapter.with_name(f"{key}.flac"), text, f"librispeech-{key.split('-')[0]}")


def common_voice(folder: Path) -> Iterator[Recording]:
    """Yields the clips of one language of a release or a delta, however its voters judged them."""
    for table in (folder / f"{name}.tsv" for name in ("validated", "invalidated", "other")):
        for row in read_table(table) if table.exists() else ():
            audio, speaker = folder / "clips" / row["path"], row["client_id"][:12]
            yield Recording(audio.stem, audio, row["sentence"], speaker and f"commonvoice-{speaker}")


def common_voice_v1(folder: Path) -> Iterator[Recording]:
    """Yields the clips of the release of 2017, which names no speakers."""
    for table in sorted(folder.glob("cv-*.csv")):
        for row in read_table(table):
            yield Recording(row["filename"].removesuffix(".mp3"), folder / row["filename"], row["text"])


def speechocean(folder: Path) -> Iterator[Recording]:
    for each in read_corpus(folder / "train", folder / "test", skip_bad=True):
        yield Recording(each.audio.stem, each.audio, each.text or "", f"speechocean-{each.speaker}")


def arctic(folder: Path) -> Iterator[Recording]:
    prompts = dict(
        re.findall(r'\( (\S+) "(.*)" \)', (folder / "etc/txt.done.data").read_text(encoding="utf-8"))
    )
    for each in audio_files(folder / "wav"):
        yield each._replace(text=prompts.get(each.id, ""), speaker=f"arctic-{folder.name.split('_')[2]}")


def an4(folder: Path) -> Iterator[Recording]:
    for part in ("train", "test"):
        names, lines = (
            (folder / f"etc/an4_{part}.{kind}").read_text(encoding="utf-8").splitlines()
            for kind in ("fileids", "transcription")
        )
        for name, line in zip(names, lines, strict=True):
            audio, text = folder / f"wav/{name}.wav", re.sub(r"</?s>|\(.*\)", "", line).strip()
            yield Recording(audio.stem, audio, text, f"an4-{audio.parent.name}")


def esc50(folder: Path) -> Iterator[Recording]:
    """A clip's id is its fold, source and take, as in ESC-10. ESC-50 adds the class to the file's name."""
    for each in audio_files(folder / "audio"):
        yield each._replace(id=each.id.rpartition("-")[0])


READERS: dict[str, Callable[[Path], Iterator[Recording]]] = {
    "LibriSpeech/*": librispeech,
    "cv-corpus-*": common_voice,
    "cv_corpus_v1": common_voice_v1,
    "speechocean762": speechocean,
    "cmu_us_*_arctic": arctic,
    "an4": an4,
    "ESC-50": esc50,
    "*": audio_files,
}


def existing(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} is missing; recipes/README.md says what belongs there")
    return path


def recordings_of(corpora: Path, corpus: str) -> Iterator[Recording]:
    """Reads the corpus that has this folder under `corpora`. The folder's name tells its layout."""
    reader = next(reader for pattern, reader in READERS.items() if fnmatch(corpus, pattern))
    try:
        yield from reader(existing(corpora / corpus))
    except KeyError as column:
        raise InputError(f"{corpora / corpus}: a table lacks the column {column}") from column
