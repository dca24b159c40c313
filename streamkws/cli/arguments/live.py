"""The options of the commands that use the microphone."""

from streamkws.cli.arguments.common import (
    NewCommand,
    add_microphone_options,
    add_profile_options,
    add_spotter_options,
)


def add_commands(command: NewCommand) -> None:
    listen = command("listen", "spot keywords live on a microphone")
    add_spotter_options(listen)
    add_microphone_options(listen)
    listen.add_argument("--no-adapt", action="store_true", help="do not learn the speaker and the room")
    add_profile_options(listen, "go on from what was learned under this name, and keep what is learned")
