"""A subscriber is told when the daemon dies, and of whatever it missed while either was away."""

import signal

import pytest
from rigs.daemon import audiosocket, matching, read_until
from rigs.processes import PATIENCE_S, eventually

from streamkws.client import Subscriber


@pytest.fixture
def daemon(serve, short_path):
    """Its heartbeats are too rare to show anything."""
    return serve(audiosocket(), events={"publish": f"ipc://{short_path}/events", "heartbeat_s": 3600})


def gaps(events):
    return [(each["run"], each["first"], each["last"]) for each in matching(events, "gap")]


def next_run(daemon, number=signal.SIGTERM):
    """Restarts it, and gives the new run."""
    known = {each["run"] for each in daemon.seen}
    daemon.restart(number)
    return eventually(lambda: {daemon.until("heartbeat")["run"]} - known).pop()


def test_subscribe_tells_of_a_death_at_once_and_takes_no_stop_for_one(daemon, start):
    printer = start("subscribe", daemon.endpoint, "--topic", "detection/")
    printer.log.wait_for("connected to")
    daemon.until("heartbeat")
    second = next_run(daemon)
    printer.log.wait_for("has stopped")
    printer.log.wait_for("connected to")
    daemon.stop(signal.SIGKILL)
    assert printer.next_json().items() >= {"type": "gap", "run": second, "last": None}.items()
    printer.log.wait_for("warning: the daemon at")


def test_a_daemon_that_hangs_is_told_by_its_heartbeats_and_loses_nothing_if_it_goes_on(serve):
    daemon = serve(audiosocket(), events={"heartbeat_s": 0.25})
    daemon.until("heartbeat")
    daemon.process.send_signal(signal.SIGSTOP)
    gap = daemon.until("gap", last=None)
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.events.receive(PATIENCE_S)["seq"] == gap["first"]


def test_a_subscriber_that_sleeps_through_whole_runs_is_told_of_each_once(daemon, start):
    printer = start("subscribe", daemon.endpoint)
    first = printer.next_json()["run"]
    printer.process.send_signal(signal.SIGSTOP)
    with Subscriber(daemon.endpoint) as earlier:
        read_until(earlier, [], "heartbeat")
    daemon.until("heartbeat")
    stopped, killed = next_run(daemon), next_run(daemon)
    present = next_run(daemon, signal.SIGKILL)
    ends = {each["run"]: each["seq"] for each in matching(daemon.seen, "stopped")}
    missed = [(stopped, 1, ends[stopped]), (killed, 1, None)]
    assert [(run, last) for run, _, last in gaps(daemon.seen)] == [(killed, None)]

    printer.process.send_signal(signal.SIGCONT)
    printed = [printer.next_json()]
    while printed[-1]["run"] != present:
        printed.append(printer.next_json())
    assert gaps(printed) == missed

    with Subscriber(daemon.endpoint, after=earlier.position) as resumed:
        read_until(resumed, seen := [], "heartbeat")
    assert gaps(seen) == [(first, earlier.position[first] + 1, ends[first]), *missed]
    with Subscriber(daemon.endpoint) as new:
        read_until(new, seen := [], "heartbeat")
    assert gaps(seen) == []
