"""Defines the options of `train`."""

import re
from dataclasses import fields
from pathlib import Path

from streamkws.cli.arguments.common import NewCommand, checked, whole_number
from streamkws.errors import InputError
from streamkws.training.sizes import FURTHER, GAUSSIAN, RecipeSizes

_RANGES = {"states": (16, 8000), "runs": (2, 100), "keywords": (20, 10_000), "utterances": (20, 10**6)}


def add_commands(command: NewCommand) -> None:
    train = command("train", "make a model in any language from transcribed speech, or fine-tune one")
    train.add_argument(
        "corpora",
        nargs="+",
        type=Path,
        metavar="CORPUS",
        help="a TSV or CSV manifest, or a Kaldi, LibriSpeech or Common Voice folder",
    )
    train.add_argument("--out", required=True, type=Path, metavar="DIR", help="the model folder to make")
    train.add_argument(
        "--work",
        type=Path,
        metavar="DIR",
        help="for checkpoints, 0.7 GB an hour of speech (default: OUT.work)",
    )
    words = train.add_mutually_exclusive_group()
    words.add_argument(
        "--language",
        metavar="CODE",
        help="use this shipped model's lexicon (default: that of --start, or en)",
    )
    words.add_argument(
        "--lexicon", type=Path, metavar="FILE", help="a word and its phones on each line, or a model folder"
    )
    train.add_argument(
        "--start",
        metavar="MODEL",
        help="en, zh or a model folder: it is fine-tuned, or with other phones its networks are the start",
    )
    train.add_argument("--kind", choices=("network", "gaussian"), default="network", help="default: network")
    train.add_argument("--narrowband", action="store_true", help="Gaussians for telephone lines alone")
    train.add_argument(
        "--text", type=Path, metavar="FILE", help="more sentences, for the filler's vocabulary"
    )
    train.add_argument(
        "--weights",
        default="full",
        metavar="METHOD",
        help="for the confidence: full (default), auc, mce or average",
    )
    train.add_argument("--skip-bad", action="store_true", help="leave bad rows out, with a warning for each")
    train.add_argument("--only", nargs="+", default=(), metavar="STEP", help="run just these steps")
    sizes = train.add_argument_group("the size of each step")
    for field in fields(RecipeSizes):
        default = f"{field.default}"
        for case, usual in (("with --start", FURTHER), ("for Gaussians", GAUSSIAN)):
            if (other := getattr(usual, field.name)) != field.default:
                default += f"; {case}, {other}"
        is_share = isinstance(field.default, float)
        sizes.add_argument(
            f"--{field.name.replace('_', '-')}",
            type=checked(_parse_share) if is_share else whole_number(*_RANGES.get(field.name, (1, 10**7))),
            metavar="X" if is_share else "N",
            help=f"{field.metadata['help']} (default: {default})",
        )


def _parse_share(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or float(text) > 1:
        raise InputError(f'must be a number from 0 to 1, not "{text}"')
    return float(text)
