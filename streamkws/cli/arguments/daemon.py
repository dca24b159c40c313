"""Declares the options of the daemon and of its clients."""

import argparse
import functools
from pathlib import Path

from streamkws.cli.arguments.common import NewCommand, add_command, checked
from streamkws.settings.locations import DEFAULT_ENDPOINT, parse_endpoint
from streamkws.settings.spotting import parse_positive


def add_commands(command: NewCommand) -> None:
    serve = command("serve", "run the daemon, which publishes detections over ZeroMQ")
    serve.add_argument("--config", type=Path, required=True, metavar="FILE", help="its YAML configuration")

    check = command("check-config", "validate a configuration, and add up the false alarms that it allows")
    named = check.add_mutually_exclusive_group(required=True)
    named.add_argument("file", nargs="?", type=Path, metavar="FILE", help="the YAML configuration")
    named.add_argument("--config", type=Path, metavar="FILE", help="the same, as serve takes it")

    _add_actions(command("ctl", "control a running daemon"))

    keygen = command("keygen", "make a key pair, for controlling a daemon from another machine")
    keygen.add_argument("name", metavar="NAME", help="writes NAME.key, which is public, and NAME.key_secret")

    subscribe = command("subscribe", "print a daemon's events, one JSON object a line")
    subscribe.add_argument(
        "endpoint",
        nargs="?",
        type=checked(parse_endpoint),
        default=DEFAULT_ENDPOINT,
        metavar="ENDPOINT",
        help="where the daemon publishes (default: %(default)s)",
    )
    subscribe.add_argument(
        "--topic", default="", metavar="PREFIX", help="only topics that begin so, such as detection/desk/"
    )
    subscribe.add_argument(
        "--past",
        type=checked(parse_positive),
        default=0.0,
        metavar="SECONDS",
        help="begin with the events of this long ago",
    )


def _add_actions(ctl: argparse.ArgumentParser) -> None:
    """Adds the actions of `ctl`. An action's own options are the fields of its request."""
    _add_connection_options(ctl)
    actions = ctl.add_subparsers(dest="action", required=True, metavar="ACTION", title="actions")

    def action(name: str, summary: str, by_source: bool = True) -> argparse.ArgumentParser:
        parser = add_command(actions, name, summary)
        _add_connection_options(parser)
        if by_source:
            parser.add_argument("--source", metavar="NAME", help="only this source (default: all)")
        return parser

    action("status", "show the sources, their streams and their counts", by_source=False)
    action("list", "list the keywords")
    add = action("add", "add a keyword, until the next reload or restart")
    add.add_argument("phrase", metavar="PHRASE")
    add.add_argument("--sounds-like", action="append", metavar="WORDS", help="words that sound as it should")
    add.add_argument("--phones", action="append", metavar="PHONES", help='such as "K Y UW B"')
    add.add_argument("--fa-per-hour", type=checked(parse_positive), metavar="X", help="its own budget")
    action("remove", "remove a keyword, until the next reload or restart").add_argument(
        "phrase", metavar="PHRASE"
    )
    mute = action("mute", "ignore the audio for a while")
    mute.add_argument("seconds", type=float, metavar="SECONDS", help="at least this long; 0 ends a mute")
    mute.add_argument(
        "--name", metavar="NAME", help="names the mute, so that only that name can end it early"
    )
    action("reload", "read the configuration again", by_source=False).add_argument(
        "--force", action="store_true", help="end the calls of sources whose settings changed"
    )
    action("check", "listen for 3 s, and report the audio's rate, level, clipping and bandwidth")
    for name, summary in {
        "profiles": "show what the named profiles and the open streams have learned",
        "freeze": "go on using what has been learned, and learn no more",
        "thaw": "learn again",
        "rollback": "forget one profile's latest update",
        "reset": "forget all that one profile has learned, enrolments included",
    }.items():
        parser = action(name, summary)
        parser.add_argument("--profile", metavar="NAME", help="only this named profile")
        parser.add_argument("--stream", metavar="ID", help="only this stream, as events name it")
    feedback = action("feedback", "say whether an event's keyword was really spoken", by_source=False)
    feedback.add_argument("seq", type=int, metavar="SEQ", help="of a detection, a near miss or a rejection")
    feedback.add_argument(
        "verdict", choices=("right", "wrong"), help="right learns from it; wrong undoes that"
    )
    feedback.add_argument("--run", metavar="UUID", help="the event's run, in case the daemon has restarted")


def _add_connection_options(parser: argparse.ArgumentParser) -> None:
    """Adds the options that find the daemon. Having no defaults, they can precede the action or follow."""
    add = functools.partial(parser.add_argument, default=argparse.SUPPRESS)
    add("--config", type=Path, metavar="FILE", help="find the daemon by its configuration")
    add(
        "--endpoint",
        type=checked(parse_endpoint),
        help="its control socket (default: this user's daemon, or else the system's)",
    )
    add("--key", type=Path, metavar="FILE", help="your .key_secret file, for a daemon that lists keys")
    add("--server-key", type=Path, metavar="FILE", help="that daemon's .key file")
    add("--json", action="store_true", help="print the answer as JSON")
