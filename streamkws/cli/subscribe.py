"""`streamkws subscribe` prints a daemon's events."""

import json
import logging
from argparse import Namespace

from streamkws.cli.console import write_line
from streamkws.client import Subscriber

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    with Subscriber(args.endpoint, args.topic, past_s=args.past) as events:
        log.info("waiting for a daemon at %s", args.endpoint)
        for event in events:
            write_line(json.dumps(event))
    return 0
