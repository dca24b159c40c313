"""The options of `check`."""

from streamkws.cli.arguments.common import NewCommand, add_spotter_options


def add_commands(command: NewCommand) -> None:
    check = command("check", "show how keywords are pronounced, how good they are, and what sounds like them")
    check.add_argument(
        "more_phrases", nargs="*", metavar="PHRASE", help="a keyword; quote one of several words"
    )
    add_spotter_options(check)
    check.add_argument("--telephone", action="store_true", help="grade for speech over a telephone line")
