"""The options of the commands that measure and tune a model on the user's recordings."""

import argparse
from pathlib import Path

from streamkws.cli.arguments.common import NewCommand, add_spotter_options, checked
from streamkws.errors import InputError

MOST_EXAMPLES = 500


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
        type=checked(_parse_examples),
        default=20,
        metavar="N",
        help="the misses, and the false alarms, whose sound is in the report (default: %(default)s)",
    )
    evaluate.add_argument(
        "--detections",
        type=Path,
        metavar="FILE",
        help="score this saved output of spot --json --candidates, in place of running the spotter",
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


def _parse_examples(text: str) -> int:
    if not text.isdecimal() or int(text) > MOST_EXAMPLES:
        raise InputError(f'must be a whole number from 0 to {MOST_EXAMPLES}, not "{text}"')
    return int(text)
