"""`streamkws listen` runs the daemon's threads on one microphone, and shows or prints what they hear."""

import json
import os
import sys
from argparse import Namespace
from contextlib import ExitStack, closing
from dataclasses import replace

from streamkws.cli.console import write_line
from streamkws.cli.formats import DetectionTable
from streamkws.cli.options import spotter_settings
from streamkws.cli.process import stop_on_signals, unblock_stderr
from streamkws.daemon.config import SourceConfig
from streamkws.daemon.events.event import Emit, Event
from streamkws.daemon.sources.microphone import MicrophoneSource
from streamkws.daemon.streams.profile_store import ProfileStore
from streamkws.daemon.streams.supervisor import Supervisor
from streamkws.daemon.threads import MainLoop
from streamkws.errors import InputError


def run(args: Namespace) -> int:
    if args.profile and args.no_adapt:
        raise InputError("--profile needs adaptation; leave out --no-adapt")
    microphone = MicrophoneSource("microphone", args.device, required=True, channel=args.channel)
    is_live = sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and not (args.json or args.plain)
    if not is_live:  # the live view holds the log back
        unblock_stderr()
    settings = replace(spotter_settings(args), candidates=is_live)
    config = SourceConfig(microphone, settings, "microphone", adapt=not args.no_adapt, profile=args.profile)
    table = DetectionTable(config.settings.keywords, "time")

    def write(event: Event) -> None:
        if not event.detection or not event.detection.accepted:
            return
        if args.json:
            write_line(json.dumps(event.fields()))
        else:
            table.add(event.detection, f"{event.time.astimezone():%H:%M:%S}")

    def apply() -> None:
        with store.changing([config]) as ([enrolled], profiles):
            supervisor.apply([enrolled], {enrolled.settings: enrolled.settings.build()}, profiles=profiles)

    outputs: list[Emit] = [write]  # the last one takes the events
    with closing(MainLoop()) as loop:
        supervisor = Supervisor(1, loop, lambda event: outputs[-1](event))
        store = ProfileStore(args.state_dir, supervisor, lambda: loop.mailbox.post(apply))
        with closing(store), closing(supervisor), ExitStack() as view:
            apply()
            stop_on_signals(loop.stop)
            if is_live:
                from streamkws.cli.live.screen import showing  # only a terminal needs its library

                sink = supervisor.sources[microphone.name].sink
                outputs.append(view.enter_context(showing(sink, loop, afterwards=write)))
                view.callback(outputs.pop)
            loop.run()
    return 0
