"""The steps that the models' recipes share: the manifest, the lexicon, and then `streamkws train`."""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from recipes.command import run_module
from recipes.layouts import existing, read_table
from recipes.manifest import find, read_lists, without_leaks, write_manifest

FILLER_TEXT = "filler.txt"


class Recipe(NamedTuple):
    """What differs between the languages."""

    description: str
    lists: Path  # the folder of utterances.tsv.gz and speakers.tsv
    write_lexicon: Callable[[Path, Path], None]  # from the corpora into a folder, with FILLER_TEXT
    options: Sequence[str] = ()  # of `streamkws train`


def _parse(description: str) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=description,
        epilog="Other options go to `streamkws train`. The same command resumes a run that was stopped.",
        allow_abbrev=False,
    )
    parser.add_argument("corpora", type=Path, help="the folder that holds the corpora")
    parser.add_argument("model", type=Path, help="the model folder to make")
    parser.add_argument("--work", type=Path, metavar="DIR", help="for checkpoints (default: MODEL.work)")
    parser.add_argument(
        "--skip-missing", action="store_true", help="go on without missing speech, noise or rooms"
    )
    parser.add_argument(
        "--at-most", type=int, metavar="N", help="recordings of each corpus and role, for a trial"
    )
    args, others = parser.parse_known_args()
    if args.at_most is not None and args.at_most < 1:
        parser.error("--at-most must be 1 or more")
    return args, others


def train(recipe: Recipe) -> None:
    """Runs a recipe as the command line asks."""
    args, others = _parse(recipe.description)
    corpora, work = existing(args.corpora), args.work or Path(f"{args.model.resolve()}.work")
    listed = find(corpora, read_lists(recipe.lists, args.at_most), skip_missing=args.skip_missing)
    work.mkdir(parents=True, exist_ok=True)
    manifest, lexicon = work / "manifest.tsv", work / "lexicon"
    write_manifest(manifest, without_leaks(listed, read_table(recipe.lists / "speakers.tsv")))
    if not lexicon.exists():
        with tempfile.TemporaryDirectory(dir=work) as scratch:  # so that the lexicon is whole or absent
            (unfinished := Path(scratch, "lexicon")).mkdir()
            recipe.write_lexicon(corpora, unfinished)
            unfinished.rename(lexicon)
    inputs: list[str | Path] = [manifest, "--lexicon", lexicon, "--text", lexicon / FILLER_TEXT]
    run_module(
        "streamkws", "train", *inputs, "--out", args.model, "--work", work / "train", *recipe.options, *others
    )
