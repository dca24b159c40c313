"""Puts the options of all the commands together into one parser."""

import argparse
import difflib
import functools
import re
from collections.abc import Iterable
from typing import Any, NoReturn

from streamkws.cli.arguments import daemon, evaluation, spotting, training
from streamkws.cli.arguments.common import QUOTES_HINT, add_command
from streamkws.cli.console import printable


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        """Refuses unknown words in the command's own parser, which can tell what was meant."""
        parsed, strays = super().parse_known_args(args, namespace)
        if option := next((each for each in strays if re.match("-.", each)), None):
            known = re.findall("--[a-z-]+", self.format_help())
            self.error(f"there is no option {option}{_nearest(option.partition('=')[0], known)}")
        if strays and not isinstance(getattr(parsed, "audio", None), list):
            hint = f"; {QUOTES_HINT}" if hasattr(parsed, "phrases") else ""
            self.error(f'"{" ".join(strays)}" belongs to no option{hint}')
        if strays:  # argparse takes only one unbroken run of files
            parsed.audio = [*parsed.audio, *strays]
        return parsed, []

    def error(self, message: str) -> NoReturn:
        if choice := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            hint = _nearest(choice[1], re.findall(r"[\w-]+", choice[2]))
            message = message[: choice.end(1) + 1] + hint if hint else message
        self.exit(2, f"streamkws: error: {printable(message)}; see {self.prog} --help\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version  # slow to import

        print(f"streamkws {version('streamkws')}")
        parser.exit()


def _nearest(typed: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(typed.lower(), set(known), n=1, cutoff=0.7)
    return f" (did you mean {close[0]}?)" if close else ""


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="streamkws",
        description="Spot typed keywords in speech, in files or live.",
        epilog='Try: streamkws spot -k "hey computer" -k "turn on the lights" --demo',
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", title="commands")
    for group in (spotting, daemon, evaluation, training):
        group.add_commands(functools.partial(add_command, commands))
    return parser
