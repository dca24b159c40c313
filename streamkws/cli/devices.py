"""`streamkws devices` lists the microphones."""

import json
from argparse import Namespace

from streamkws.cli.console import write_line
from streamkws.daemon.sources.microphone import inputs
from streamkws.errors import InputError


def run(args: Namespace) -> int:
    if not (found := inputs()):
        raise InputError("there is no input device; streamkws doctor says what to try")
    if args.json:
        lines = [json.dumps(each._asdict()) for each in found]
    else:
        lines = ["default  channels      Hz  name"] + [
            f"{'*' * is_default:^7}  {channels:>8}  {sample_rate:>6}  {name}, {system}"
            for name, system, channels, sample_rate, is_default in found
        ]
    for line in lines:
        write_line(line)
    return 0
