"""A log that nobody reads holds up nothing."""

import contextlib
import os
import sys

import pytest
from rigs import demo
from rigs.daemon import Served, after_shell, audiosocket
from rigs.processes import Command, Lines, eventually

pytestmark = pytest.mark.slow

FLOOD = """
import logging, sys, warnings
from streamkws.cli.console import logging_to_stderr
from streamkws.cli.process import MOST_WAITING, unblock_stderr

with logging_to_stderr():
    unblock_stderr()
    warnings.warn("from Python")
    logging.getLogger("a library").error("from a library")
    for number in range(3 * MOST_WAITING):
        logging.getLogger("streamkws").info("line %d", number)
    print(3 * MOST_WAITING, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def full_pipe(short_path):
    """A named pipe that has no room, and a reader that does not read."""
    os.mkfifo(path := short_path / "log")
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(descriptor, b"\n" * 4096)
    yield path
    os.close(descriptor)


def test_the_daemon_starts_hears_reloads_and_stops_with_a_full_log(full_pipe, short_path, demo_samples):
    program = after_shell(f"exec 2>{full_pipe}")
    with contextlib.closing(Served(short_path, [audiosocket()], program=program)) as daemon:
        daemon.until("heartbeat")
        daemon.call().say(demo_samples[:1600]).press("!").say(demo_samples[1600:]).hang_up()  # a warning
        daemon.until("stream_end")
        demo.assert_heard(daemon.heard())
        daemon.ask("add", phrase="zorblatt")
        assert daemon.stop() == 0


def test_listen_hears_with_a_full_log(full_pipe, sound_server, start, tmp_path):
    program = after_shell(f"exec 2>{full_pipe}")
    command = start("listen", *demo.OPTIONS, "--json", env=sound_server.env, program=program)
    eventually(sound_server.is_recorded)
    sound_server.say("desk", clip=demo.write_first_keyword(tmp_path))
    assert command.next_json()["keyword"] == "hey computer"
    assert command.stop() == 0


def test_a_reader_that_comes_back_is_told_how_many_lines_it_lost(full_pipe):
    script = f'exec "$@" 2>{full_pipe}'
    with contextlib.closing(
        Command("-c", FLOOD, program=("sh", "-c", script, "sh", sys.executable))
    ) as flood:
        n_lines = int(flood.out.wait_for(""))
        log = Lines(full_pipe.open("rb"))
        n_dropped = int(log.wait_for("were dropped").split()[2])
    assert "from Python" in "".join(log.seen) and "from a library" in log.seen
    assert 0 < n_dropped == n_lines - sum(line.startswith("streamkws: line ") for line in log.seen)
