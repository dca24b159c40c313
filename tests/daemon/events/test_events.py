"""The events' form, and how a subscriber gets those it missed."""

import json
import threading
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from urllib.parse import unquote

import pytest
import zmq
from hypothesis import example, given
from hypothesis import strategies as st
from rigs.processes import PATIENCE_S, eventually, free_endpoint

from streamkws.client import Controller, Subscriber
from streamkws.client import subscriber as subscriber_module
from streamkws.client.schema import topic
from streamkws.daemon.control.requests import RequestHandler, Responder
from streamkws.daemon.events.event import Event
from streamkws.daemon.events.publisher import QUEUED_EVENTS, Publisher, RunHistory
from streamkws.daemon.resources import Resources
from streamkws.daemon.threads import MainLoop
from streamkws.detection import Detection, Phone
from streamkws.errors import InputError
from streamkws.settings.locations import ipc_path

pytestmark = pytest.mark.slow

DETECTION = Event(
    "detection",
    "desk",
    "stream-1",
    detection=Detection("oh", 0.1 + 0.2, 0.5, 0.8, 0.9999999912345, 1.25e-9, (Phone("OW", 0.3, 0.5, 0.875),)),
    time=datetime(2026, 3, 1, 12, 0, 5, 250_000, UTC),
)
BEAT = Event("heartbeat")


class Station:
    """A daemon's publishing half, in a thread."""

    def __init__(self, endpoint, history=1000):
        self.endpoint, self._resources, self._loop = endpoint, Resources(), MainLoop()
        self._resources.folder(folder := ipc_path(endpoint).parent)
        self.publisher = publisher = Publisher(self._resources, endpoint, history, RunHistory(folder))
        responder = Responder(self._resources, self._loop, None, {"replay": RequestHandler(publisher.replay)})
        publisher.replay_endpoint = free_endpoint()
        self._resources.bind(responder.socket, publisher.replay_endpoint, "replay")
        self._resources.relay.start(self._loop.mailbox)
        self._subscribed = threading.Semaphore(0)
        self._loop.watch(
            publisher.socket, lambda: publisher.take_subscription() and self._subscribed.release()
        )
        self._loop.every(1, lambda: None)
        self._thread = self._loop.mailbox.start_thread("station", self._loop.run)

    def publish(self, *events):
        self._loop.mailbox.ask(lambda: list(map(self.publisher.publish, events)))

    def joined(self, subscriber):
        assert self._subscribed.acquire(timeout=PATIENCE_S)
        return subscriber

    def close(self):
        self._loop.stop()
        self._thread.join()
        self._resources.close()
        self._loop.close()


@pytest.fixture
def keep():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def station(keep, short_path):
    return keep(Station(f"ipc://{short_path}/events"))


def numbers(subscriber, count):
    events = [subscriber.receive(PATIENCE_S) for _ in range(count)]
    return [event.get("seq") or (event["first"], event["last"]) for event in events]


def test_a_subscriber_gets_the_documented_frames(station, keep):
    socket = keep(zmq.Context.instance().socket(zmq.SUB))
    socket.rcvtimeo = 1000 * PATIENCE_S
    socket.subscribe("")
    socket.connect(station.endpoint)
    station.joined(socket)
    station.publish(BEAT, DETECTION)
    assert socket.recv_multipart()[0] == b"heartbeat/"
    name, body = socket.recv_multipart()
    assert name == b"detection/desk/oh/"
    assert json.loads(body) == {
        "schema": 1,
        "run": station.publisher.run,
        "seq": 2,
        "type": "detection",
        "source": "desk",
        "stream": "stream-1",
        "time": "2026-03-01T12:00:05.250+00:00",
        "keyword": "oh",
        "start": 0.3,
        "end": 0.5,
        "decided": 0.8,
        "confidence": 0.9999999912345,
        "fa_per_hour": 1.25e-9,
        "phones": [{"phone": "OW", "start": 0.3, "end": 0.5, "confidence": 0.875}],
        "replay": station.publisher.replay_endpoint,
    }


@given(st.text("ab/%2F\né "), st.text("ab/%2F\né "))
@example("stop", "stop/watch")
@example("stop", "stopwatch")
@example("a/b", "a%2Fb")
def test_no_keyword_can_reach_another_keywords_subscribers(wanted, other):
    sent = topic("detection", "desk", other)
    assert sent.startswith(topic("detection", "desk", wanted)) == (wanted == other)
    assert [unquote(part) for part in sent.decode().split("/")] == ["detection", "desk", other, ""]


def test_a_late_subscriber_gets_the_past_only_if_it_asks(station, keep):
    station.publish(*[DETECTION] * 250)
    late = station.joined(keep(Subscriber(station.endpoint, past_s=1e6)))
    resumed = station.joined(keep(Subscriber(station.endpoint, after={station.publisher.run: 248})))
    eventually(lambda: not Controller(station.publisher.replay_endpoint).ask("replay", within=1)["events"])
    fresh = station.joined(keep(Subscriber(station.endpoint)))
    station.publish(BEAT)
    assert numbers(fresh, 1) == [251]
    assert numbers(resumed, 3) == [249, 250, 251]
    assert numbers(late, 251) == list(range(1, 252))
    assert late.receive(0) is None


def test_a_topic_narrows_replayed_events_too(station, keep):
    station.publish(BEAT, DETECTION, BEAT)
    subscriber = station.joined(keep(Subscriber(station.endpoint, "detection/desk/oh/", past_s=1e6)))
    station.publish(BEAT, DETECTION)
    assert numbers(subscriber, 2) == [2, 5]


def test_a_subscriber_that_does_not_read_stalls_nothing_and_catches_up(keep, short_path):
    n_events = QUEUED_EVENTS + 4000
    station = keep(Station(f"ipc://{short_path}/events", history=n_events + 1))
    slow = station.joined(keep(Subscriber(station.endpoint)))
    station.publish(*[DETECTION] * n_events)
    assert numbers(slow, QUEUED_EVENTS) == list(range(1, QUEUED_EVENTS + 1))
    station.publish(BEAT)
    assert numbers(slow, 4001) == list(range(QUEUED_EVENTS + 1, n_events + 2))


def test_a_subscriber_watches_its_connection_without_the_heartbeats_that_abort_a_slow_one(keep):
    socket = keep(Subscriber(free_endpoint()))._socket
    assert (socket.tcp_keepalive, socket.heartbeat_ivl) == (1, 0)


def test_what_the_history_no_longer_holds_is_reported_as_a_gap(keep, short_path):
    station = keep(Station(f"ipc://{short_path}/events", history=3))
    station.publish(*[DETECTION] * 9)
    subscriber = station.joined(keep(Subscriber(station.endpoint, after={station.publisher.run: 2})))
    station.publish(BEAT)
    assert numbers(subscriber, 4) == [(3, 7), 8, 9, 10]


def test_a_replay_that_cannot_be_reached_is_reported_as_a_gap(station, keep, monkeypatch):
    monkeypatch.setattr(subscriber_module, "REPLAY_TIMEOUT_S", 0.1)
    station.publish(*[DETECTION] * 4)
    station.publisher.replay_endpoint = f"{station.endpoint}.absent"
    subscriber = station.joined(keep(Subscriber(station.endpoint, after={station.publisher.run: 1})))
    station.publish(BEAT)
    assert numbers(subscriber, 2) == [(2, 4), 5]


def test_after_a_restart_the_new_run_is_given_from_its_first_event(keep, short_path):
    subscriber = keep(Subscriber(endpoint := f"ipc://{short_path}/events"))
    for _ in range(2):
        with closing(Station(endpoint)) as station:
            station.publish(DETECTION, DETECTION)
            first = eventually(lambda: station.publish(BEAT) or subscriber.receive(0.05))
            assert (first["run"], first["seq"]) == (station.publisher.run, 1)
            assert numbers(subscriber, station.publisher.history.last_seq - 1)[0] == 2


def test_a_slow_replay_loses_none_of_the_first_events(keep, short_path, monkeypatch):
    ask = Controller.ask
    monkeypatch.setattr(Controller, "ask", lambda *args, **fields: time.sleep(0.2) or ask(*args, **fields))
    subscriber = keep(Subscriber(endpoint := f"ipc://{short_path}/events"))
    with closing(Station(endpoint)) as station:
        station.publish(DETECTION)
        assert eventually(lambda: station.publish(BEAT) or subscriber.receive(0.05))["seq"] == 1


def test_resuming_after_a_restart_gives_the_whole_new_run(station, keep):
    station.publish(DETECTION, DETECTION)
    eventually(lambda: not Controller(station.publisher.replay_endpoint).ask("replay", within=0.3)["events"])
    subscriber = station.joined(keep(Subscriber(station.endpoint, after={"an earlier run": 7})))
    station.publish(BEAT)
    assert subscriber.receive(PATIENCE_S)["seq"] == 1
    assert numbers(subscriber, 2) == [2, 3]


def test_another_runs_events_are_not_replayed(station):
    with pytest.raises(InputError, match="another run"):
        Controller(station.publisher.replay_endpoint).ask("replay", run="earlier")


def test_a_run_whose_start_was_missed_and_that_is_over_when_it_is_read_begins_with_a_gap(
    keep, short_path, monkeypatch
):
    monkeypatch.setattr(subscriber_module, "REPLAY_TIMEOUT_S", 0.1)
    with closing(Station(f"ipc://{short_path}/events")) as station:
        station.publish(DETECTION, DETECTION)
        subscriber = station.joined(keep(Subscriber(station.endpoint, past_s=1e6)))
        station.publish(BEAT, Event("stopped"))
    assert numbers(subscriber, 3) == [(1, 2), 3, 4]
    assert subscriber.receive(0.5) is None


def test_a_subscriber_to_key_presses_is_told_of_those_that_it_missed(station, keep):
    station.publish(Event("dtmf", "pbx", "call", {"digit": "4"}), DETECTION)
    subscriber = station.joined(keep(Subscriber(station.endpoint, "dtmf/pbx/", past_s=1e6)))
    station.publish(Event("dtmf", "pbx", "call", {"digit": "2"}))
    events = [subscriber.receive(PATIENCE_S) for _ in range(2)]
    assert [(each["type"], each.get("digit")) for each in events] == [("withheld", None), ("dtmf", "2")]
