"""Runs the `streamkws` command. Each subcommand is a module with a `run`, imported only when chosen."""

import atexit
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from streamkws.blas import ONE_THREAD
from streamkws.cli.console import logging_to_stderr
from streamkws.cli.parser import build_parser
from streamkws.errors import InputError

log = logging.getLogger(__name__)

_CLOSED_PIPE_STATUS = 141  # what a shell reports for SIGPIPE


def main() -> int:
    """Sets up what affects the whole process, and calls `run`."""
    os.environ.update(ONE_THREAD)  # the matrices are small, so more threads only spin
    # KeyboardInterrupt cannot reach a read that waits inside FFmpeg.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.stderr is None:  # it was closed
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Python's teardown is left out, after the exit handlers that come later. It is slow over numba's objects,
    # and it aborts the process if a worker is still inside ONNX Runtime.
    status = None
    atexit.register(lambda: status is None or os._exit(status))
    try:
        ended = run(sys.argv[1:])
        print(end="", flush=True)
    except BrokenPipeError:
        ended = _CLOSED_PIPE_STATUS
    return (status := ended)


def run(argv: Sequence[str]) -> int:
    args = build_parser().parse_args(argv or ["--help"])
    command = importlib.import_module(f"{__name__}.{args.command.replace('-', '_')}")
    with logging_to_stderr():
        try:
            status: int = command.run(args)
        except InputError as error:
            log.error("%s", error)
            return 1
    return status
