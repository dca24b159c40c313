"""`streamkws listen`: the daemon's pipeline on one microphone, printed."""

import json
from argparse import Namespace
from contextlib import closing

from streamkws.cli.console import write_line
from streamkws.cli.options import spotter_settings
from streamkws.cli.signals import stop_on_signals
from streamkws.cli.table import Table
from streamkws.errors import InputError
from streamkws.service.config import SourceConfig
from streamkws.service.events import Event
from streamkws.service.keeper import Keeper
from streamkws.service.loop import Loop
from streamkws.service.pipeline import Pipeline
from streamkws.sources.microphone import Microphone


def run(args: Namespace) -> int:
    if args.profile and args.no_adapt:
        raise InputError("--profile needs adaptation; leave out --no-adapt")
    microphone = Microphone("microphone", args.device, required=True, channel=args.channel)
    config = SourceConfig(
        microphone, spotter_settings(args), "microphone", adapt=not args.no_adapt, profile=args.profile
    )
    table = Table(config.settings.keywords, "time")

    def show(event: Event) -> None:
        if event.detection and args.json:
            write_line(json.dumps(event.fields()))
        elif event.detection:
            table.add(event.detection, f"{event.time.astimezone():%H:%M:%S}")

    def apply() -> None:
        with keeper.changing([config]) as ([taught], profiles):
            pipeline.apply([taught], {taught.settings: taught.settings.build()}, profiles=profiles)

    with closing(Loop()) as loop:
        pipeline, mailbox = Pipeline(1, loop, show), loop.mailbox
        keeper = Keeper(
            args.state_dir, mailbox, pipeline.learner.submit, pipeline.post, lambda: mailbox.post(apply)
        )
        with closing(keeper), closing(pipeline):
            apply()
            stop_on_signals(loop.stop)
            loop.run()
    return 0
