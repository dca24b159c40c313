"""Declares the options of the commands that hear microphones and files, or prepare keywords for that."""

import re
from pathlib import Path

from streamkws.cli.arguments.common import (
    NewCommand,
    add_microphone_options,
    add_model_options,
    add_profile_options,
    add_spotter_options,
    add_verifier_option,
    checked,
    whole_number,
)
from streamkws.errors import InputError
from streamkws.settings.spotting import parse_positive

MAX_BLOCK_MS = 600_000
MAX_JOBS = 256


def add_commands(command: NewCommand) -> None:
    listen = command("listen", "spot keywords live on a microphone")
    add_spotter_options(listen)
    add_microphone_options(listen)
    listen.add_argument(
        "--plain", action="store_true", help="print lines on a terminal too, not the live view"
    )
    listen.add_argument("--no-adapt", action="store_true", help="do not learn the speaker and the room")
    add_profile_options(listen, "go on from what was learned under this name, and keep what is learned")

    devices = command("devices", "list the microphones")
    devices.add_argument("--json", action="store_true", help="print one JSON object a line, not a table")

    doctor = command(
        "doctor", "find out why nothing is heard: try the microphone, the model and the verifier"
    )
    add_microphone_options(doctor)
    add_verifier_option(doctor)
    add_model_options(doctor)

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

    check = command("check", "show how keywords are pronounced, how good they are, and what sounds like them")
    check.add_argument(
        "more_phrases", nargs="*", metavar="PHRASE", help="a keyword; quote one of several words"
    )
    add_spotter_options(check)
    check.add_argument("--telephone", action="store_true", help="grade for speech over a telephone line")

    enroll = command("enroll", "teach a profile how you say a keyword")
    enroll.add_argument(
        "phrase", metavar="PHRASE", help="the keyword, exactly as it is typed where it is used"
    )
    enroll.add_argument(
        "audio",
        nargs="*",
        default=[],
        metavar="AUDIO",
        help="recordings of it alone (default: ask at the microphone)",
    )
    add_profile_options(enroll, "the profile to begin or to add to", required=True)
    enroll.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="take the folder, keyword, model, verifier and microphone from the source with this profile",
    )
    enroll.add_argument(
        "--times",
        type=whole_number(3, 12),
        default=3,
        metavar="N",
        help="how often to ask, from 3 to 12 (default: %(default)s)",
    )
    enroll.add_argument(
        "--sounds-like", action="append", default=[], metavar="WORDS", help="for a phrase that cannot be read"
    )
    add_microphone_options(enroll)
    add_verifier_option(enroll)
    add_model_options(enroll)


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
