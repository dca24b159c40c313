"""The options of the commands that use the microphone."""

from streamkws.cli.arguments.common import (
    NewCommand,
    add_microphone_options,
    add_model_options,
    add_profile_options,
    add_spotter_options,
    add_verifier_option,
)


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
