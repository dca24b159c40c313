"""The options of the commands that spot keywords themselves."""

import re

from streamkws.cli.arguments.common import (
    NewCommand,
    add_model_options,
    add_profile_options,
    add_spotter_options,
    checked,
    whole_number,
)
from streamkws.errors import InputError
from streamkws.settings.spotting import parse_positive

MAX_BLOCK_MS = 600_000
MAX_JOBS = 256


def add_commands(command: NewCommand) -> None:
    spot = command("spot", "search audio files for keywords")
    spot.add_argument("audio", nargs="*", metavar="AUDIO", help="a file, a folder, or - for standard input")
    add_spotter_options(spot)
    spot.add_argument(
        "--format", choices=("table", "json", "csv", "audacity"), help="of the output (default: table)"
    )
    spot.add_argument(
        "--channel",
        type=checked(_parse_channel),
        default="any",
        metavar="any|each|N|mix",
        help="report a keyword once, whichever channels have it; or for each channel, with its number; "
        "or search only one, from 1, or only their mean, which is quicker (default: %(default)s)",
    )
    spot.add_argument(
        "--raw",
        type=checked(_parse_raw),
        metavar="ENCODING:RATE[:CHANNELS]",
        help="the audio has no header, and is such as s16le:16000 or mulaw:8000:2",
    )
    spot.add_argument(
        "-j",
        "--jobs",
        type=whole_number(1, MAX_JOBS),
        metavar="N",
        help="files to search at once; the output is the same (default: the usable cores, up to 8)",
    )
    spot.add_argument("--demo", action="store_true", help="search the short clip that comes with streamkws")
    spot.add_argument(
        "--candidates", action="store_true", help="also print rejected hypotheses, as for a ROC curve"
    )
    spot.add_argument(
        "--adapt", action="store_true", help="learn the speaker and the room along each file, anew with each"
    )
    add_profile_options(
        spot, "begin each file from what was learned under this name, and leave that as it is"
    )
    spot.add_argument(
        "--block-ms",
        type=checked(_parse_block_ms),
        metavar="N",
        help="feed one file and N ms at a time, as a live source does; slower, with the same keywords",
    )

    add_model_options(command("fetch-verifier", "download and convert the verifier's encoder ahead of time"))


def _parse_channel(text: str) -> int | str:
    if not re.fullmatch("any|each|mix|[1-9][0-9]{0,3}", text):
        raise InputError(f'must be each, mix or a channel\'s number, from 1, or else any, not "{text}"')
    return int(text) if text.isdecimal() else text


def _parse_raw(text: str) -> object:
    from streamkws.audio.pcm import ENCODINGS, PcmFormat  # numpy is slow to import

    match = re.fullmatch(r"(\w+):([1-9][0-9]{0,6})(?::([1-9][0-9]?))?", text.lower())
    if not match or match[1] not in ENCODINGS:
        raise InputError(f'must be like s16le:16000, with one of {", ".join(ENCODINGS)}, not "{text}"')
    return PcmFormat(match[1], int(match[2]), int(match[3] or 1))


def _parse_block_ms(text: str) -> float:
    block_ms = parse_positive(text)
    if block_ms > MAX_BLOCK_MS:
        raise InputError(f"must be at most {MAX_BLOCK_MS}")
    return block_ms
