"""The options of the commands that spot keywords themselves."""

from streamkws.cli.arguments.common import (
    NewCommand,
    add_model_options,
    add_profile_options,
    add_spotter_options,
    checked,
)
from streamkws.errors import InputError
from streamkws.settings.spotting import parse_positive

MAX_BLOCK_MS = 600_000


def add_commands(command: NewCommand) -> None:
    spot = command("spot", "search audio files for keywords")
    spot.add_argument("audio", nargs="*", metavar="AUDIO", help="an audio file, or - for standard input")
    add_spotter_options(spot)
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
        help="feed N ms at a time, as a live source does; smaller is slower, and finds the same keywords",
    )

    add_model_options(command("fetch-verifier", "download and convert the verifier's encoder ahead of time"))


def _parse_block_ms(text: str) -> float:
    block_ms = parse_positive(text)
    if block_ms > MAX_BLOCK_MS:
        raise InputError(f"must be at most {MAX_BLOCK_MS}")
    return block_ms
