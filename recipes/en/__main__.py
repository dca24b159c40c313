"""Trains the English model from scratch, with its lexicon and its letter-to-sound model."""

from collections.abc import Iterator
from pathlib import Path

from recipes.command import run_main, run_module
from recipes.layouts import existing, read_table, recordings_of
from recipes.training import FILLER_TEXT, Recipe, train


def filler_sentences(corpora: Path) -> Iterator[str]:
    """Yields text for the filler's vocabulary. A corpus that is missing has been reported already."""
    if (corpora / (books := "LibriSpeech/train-clean-100")).exists():
        yield from (recording.text for recording in recordings_of(corpora, books))
    if (table := corpora / "cv-corpus-13.0-delta-2023-03-09/en/validated.tsv").exists():
        yield from (row["sentence"] for row in read_table(table))


def write_lexicon(corpora: Path, folder: Path) -> None:
    for name in ("cmudict.dict", "LICENSE"):
        existing(corpora / "cmudict" / name)
    run_module("streamkws.training.lexicon", corpora / "cmudict", folder)
    run_module("streamkws.training.letter_to_sound", folder)
    (folder / FILLER_TEXT).write_text("\n".join(filler_sentences(corpora)), encoding="utf-8")


if __name__ == "__main__":
    run_main(lambda: train(Recipe(__doc__, Path(__file__).parent, write_lexicon)))
