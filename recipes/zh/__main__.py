"""Trains the Mandarin model and builds its lexicon. The networks start from the shipped English ones."""

from importlib.resources import files
from pathlib import Path

from recipes.command import run_main, run_module
from recipes.training import FILLER_TEXT, Recipe, train
from streamkws import InputError

PACKAGES = "pypinyin==0.55.0 jieba==0.42.1 opencc-python-reimplemented==0.1.7"
OPTIONS = (
    "--start=en",
    "--skip-bad",  # some sentences have Latin letters or kana, which the lexicon cannot read
    "--telephone-share=0.5",
    "--embedded-steps=1400",
    "--runs=4",
    "--utterances=1500",
)


def write_lexicon(corpora: Path, folder: Path) -> None:
    packages = corpora / "mandarin-packages"
    if not all((packages / name).is_dir() for name in ("pypinyin", "jieba", "opencc")):
        raise InputError(f"the lexicon's sources are missing; run pip install --target {packages} {PACKAGES}")
    run_module("streamkws.training.mandarin_lexicon", packages, folder, folder / FILLER_TEXT)
    (folder / "lexicon.LICENSE").write_bytes((files("streamkws") / "models/zh/lexicon.LICENSE").read_bytes())


if __name__ == "__main__":
    run_main(lambda: train(Recipe(__doc__, Path(__file__).parent, write_lexicon, OPTIONS)))
