"""Defines the options of `evaluate` and `calibrate`, which work on the user's recordings."""

import argparse
from pathlib import Path

from streamkws.cli.arguments.common import NewCommand, add_spotter_options, checked, whole_number
from streamkws.settings.spotting import parse_positive

WEIGHTS = ("auto", "keep", "auc", "mce", "average")


def add_commands(command: NewCommand) -> None:
    evaluate = command("evaluate", "measure hits and false alarms on recordings with transcripts or labels")
    _add_recordings(evaluate)
    add_spotter_options(evaluate)
    evaluate.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("evaluation"),
        metavar="DIR",
        help="the folder for report.html and results.json (default: %(default)s)",
    )
    evaluate.add_argument("--overwrite", action="store_true", help="replace those two files if they exist")
    evaluate.add_argument(
        "--examples",
        type=whole_number(0, 500),
        default=20,
        metavar="N",
        help="the misses, and the false alarms, whose sound is in the report (default: %(default)s)",
    )
    source = evaluate.add_mutually_exclusive_group()
    source.add_argument(
        "--adapt", action="store_true", help="learn the speaker and the room along each file, anew with each"
    )
    source.add_argument(
        "--detections",
        type=Path,
        metavar="FILE",
        help="score this saved output of spot --json --candidates, in place of running the spotter",
    )

    calibrate = command("calibrate", "make a model whose false-alarm budget holds on your own audio")
    _add_recordings(calibrate)
    add_spotter_options(calibrate)
    calibrate.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the new model folder"
    )
    calibrate.add_argument(
        "--weights",
        choices=WEIGHTS,
        default="auto",
        help="how transcripts retrain the phones' weights; auto is auc if it proves better (default: auto)",
    )
    calibrate.add_argument(
        "--hours",
        type=checked(parse_positive),
        default=3.0,
        metavar="X",
        help="of more audio, a random sample is used; more is slower (default: %(default)s)",
    )
    calibrate.add_argument(
        "--probes",
        type=whole_number(10, 3000),
        default=300,
        metavar="N",
        help="rare words to try as keywords; more is slower and more exact (default: %(default)s)",
    )


def _add_recordings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recordings",
        nargs="+",
        type=Path,
        metavar="RECORDINGS",
        help="a TSV or CSV file; a Kaldi, LibriSpeech or Common Voice folder; audio, or a folder of it",
    )
    parser.add_argument("--skip-bad", action="store_true", help="leave bad rows out, with a warning for each")
