"""`streamkws serve` runs the daemon."""

import contextlib
import resource
import signal
from argparse import Namespace

from streamkws.cli.process import stop_on_signals, unblock_stderr
from streamkws.daemon.config import read_config
from streamkws.daemon.daemon import Daemon
from streamkws.daemon.resources import Resources


def run(args: Namespace) -> int:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    unblock_stderr()
    config = read_config(args.config)
    _allow_many_sockets()
    with Resources() as resources:
        daemon = Daemon(config, resources)
        signal.signal(signal.SIGHUP, lambda *_: daemon.reload())
        daemon.run(on_ready=lambda: stop_on_signals(daemon.loop.stop))  # until then a signal just ends it
    return 0


def _allow_many_sockets() -> None:
    """Raises the soft limit of open files, whose usual 1,024 is fewer than the calls a machine carries."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
