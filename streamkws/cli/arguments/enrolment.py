"""The options of `streamkws enroll`."""

from pathlib import Path

from streamkws.cli.arguments.common import (
    NewCommand,
    add_microphone_options,
    add_model_options,
    add_profile_options,
    add_verifier_option,
    whole_number,
)


def add_commands(command: NewCommand) -> None:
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
