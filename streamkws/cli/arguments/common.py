"""Declares the options that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from streamkws.errors import InputError
from streamkws.settings.locations import parse_profile_name
from streamkws.settings.spotting import SpotterSettings, parse_positive, parse_verifier, parse_whole

NewCommand = Callable[[str, str], argparse.ArgumentParser]  # from its name and its summary
QUOTES_HINT = 'give each keyword after -k and in quotes, as in -k "hey computer"'


def add_command(
    commands: "argparse._SubParsersAction[Any]", name: str, summary: str
) -> argparse.ArgumentParser:
    description = f"{summary[0].upper()}{summary[1:]}."
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=description, allow_abbrev=False
    )
    return parser


def add_spotter_options(parser: argparse.ArgumentParser) -> None:
    defaults = SpotterSettings()
    parser.add_argument(
        "-k", dest="phrases", action="append", default=[], metavar="PHRASE", help="a keyword; repeat for more"
    )
    parser.add_argument(
        "--keywords",
        dest="keyword_files",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a file of keywords: one phrase a line, or YAML if it is named .yaml, .yml or .json",
    )
    parser.add_argument(
        "--commands",
        action="store_true",
        help="each utterance as a whole is one of the keywords, or is rejected",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line, not a table")
    parser.add_argument(
        "--fa-per-hour",
        type=checked(parse_positive),
        default=defaults.fa_per_hour,
        metavar="X",
        help="false alarms accepted per keyword and hour; higher misses less (default: %(default)s)",
    )
    add_verifier_option(parser)
    add_model_options(parser)


def add_verifier_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verifier",
        type=checked(parse_verifier),
        default=SpotterSettings.verifier,
        metavar="auto|on|off",
        help="the second stage, which is more accurate, costs more CPU and needs one download; "
        "auto uses it if it can be had (default: %(default)s)",
    )


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--language",
        default=SpotterSettings.language,
        metavar="CODE",
        help="which model: en, or zh for Mandarin (default: %(default)s)",
    )
    parser.add_argument("--model", type=Path, metavar="DIR", help="a model folder of your own")


def add_profile_options(parser: argparse.ArgumentParser, purpose: str, *, required: bool = False) -> None:
    parser.add_argument(
        "--profile", type=checked(parse_profile_name), required=required, metavar="NAME", help=purpose
    )
    parser.add_argument(
        "--state-dir", type=Path, metavar="DIR", help="holds the profiles (default: that of your own daemon)"
    )


def add_microphone_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", metavar="NAME", help="words from the microphone's name (default: the system's choice)"
    )
    parser.add_argument(
        "--channel",
        type=whole_number(1, 99),
        metavar="N",
        help="hear only this channel, from 1 (default: ask for mono)",
    )


def whole_number(least: int, most: int) -> Callable[[str], object]:
    return checked(lambda text: parse_whole(text, least, most))


def checked(parse: Callable[[str], object]) -> Callable[[str], object]:
    """Makes a parser's InputError reach the user, where argparse would give a vague message."""

    def convert(text: str) -> object:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return convert
