"""The command line's grammar: the options of each group of commands, put together."""

import argparse
import functools
from typing import NoReturn

from streamkws.cli.arguments import checks, daemon, enrolment, evaluation, live, spotting, training
from streamkws.cli.arguments.common import add_command
from streamkws.cli.console import printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"streamkws: error: {printable(message)}; see {self.prog} --help\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="streamkws",
        description="Spot typed keywords in speech, in files or live.",
        epilog='Try: streamkws spot -k "hey computer" -k "turn on the lights" --demo',
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", title="commands")
    for group in (live, spotting, checks, enrolment, daemon, evaluation, training):
        group.add_commands(functools.partial(add_command, commands))
    return parser
