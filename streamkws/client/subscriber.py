"""Receives a daemon's events, in order and without holes."""

import json
import logging
import math
import time
import weakref
from collections.abc import Iterator, Mapping
from typing import Self

import zmq

from streamkws.client.controller import Controller
from streamkws.client.liveness import Liveness
from streamkws.client.schema import DTMF, SCHEMA_VERSION, WITHHELD, topic, topic_of
from streamkws.client.sockets import Json, connect
from streamkws.errors import InputError
from streamkws.settings.locations import DEFAULT_ENDPOINT, host_and_port, ipc_path

log = logging.getLogger(__name__)

REPLAY_TIMEOUT_S = 5.0
FIRST_SLACK_S = 0.01
# A connection to a machine that lost its power would otherwise look idle for good. ZeroMQ's own heartbeats
# would abort the process once its queue is full: https://github.com/zeromq/libzmq/issues/3937
_KEEPALIVE = {"tcp_keepalive": 1, "tcp_keepalive_idle": 10, "tcp_keepalive_intvl": 10, "tcp_keepalive_cnt": 3}


class Subscriber:
    """Gives every event since `past_s` seconds before it was made, asking for a replay of those it missed.

    What cannot be replayed comes as one event of type "gap", whose `last` is None if the daemon has gone and
    nobody knows how far it came. To resume where an earlier subscriber stopped, pass its `position` as
    `after`. One thread at a time may use it.
    """

    def __init__(
        self,
        endpoint: str = DEFAULT_ENDPOINT,
        topic: str = "",
        *,
        past_s: float = 0.0,
        after: Mapping[str, int] | None = None,
    ) -> None:
        self.position = dict(after or {})  # for each run, the last `seq` that was given out or passed over
        self._endpoint, self._topic = endpoint, topic.encode(errors="backslashreplace")
        # A run that `after` does not know began since then, so all of it is wanted.
        self._since_s = -math.inf if after else time.monotonic() - past_s
        self._pending: Iterator[Json] = iter(())
        self._resumed = set(self.position)
        self._ended: set[str] = set()  # the runs whose end has been told
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self._liveness = Liveness(self._socket)
        self._close = weakref.finalize(self, self._liveness.close)
        self._close.atexit = False  # another thread may still be receiving then
        # `seq` counts all topics, so only a subscription to everything can tell what is missing.
        connect(self._socket, endpoint, subscribe=b"", **_KEEPALIVE)

    def receive(self, timeout_s: float = math.inf) -> Json | None:
        """Returns the next event, or None if none comes in time. A replay can add to the wait."""
        deadline_s = time.monotonic() + timeout_s
        while True:
            for event in self._pending:
                if self._is_wanted(event):
                    return event
            if self._socket.poll(0):
                self._pending = self._leading_to(self._read())
            elif gone := self._liveness.gone():
                log.warning("the daemon at %s has died or hangs, or cannot be reached", self._endpoint)
                self._pending = self._end_of(gone[0], None)
            elif (now_s := time.monotonic()) >= deadline_s:
                return None
            else:
                wait_s = min(deadline_s, self._liveness.due_s(), now_s + 60) - now_s
                zmq.select([self._socket, self._liveness.socket], [], [], max(wait_s, 0.001))

    def __iter__(self) -> Iterator[Json]:
        return iter(self.receive, None)

    def close(self) -> None:
        self._close()
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _is_wanted(self, event: Json) -> bool:
        if event["type"] == WITHHELD and self._topic.startswith(topic(DTMF)):
            return True
        return event["type"] == "gap" or topic_of(event).startswith(self._topic)

    def _read(self) -> Json:
        try:
            event: Json = json.loads(self._socket.recv_multipart()[-1])
            if event["schema"] == SCHEMA_VERSION:
                return event
        except (ValueError, TypeError, KeyError):
            pass
        raise InputError(f"{self._endpoint} does not publish streamkws events of schema {SCHEMA_VERSION}")

    def _leading_to(self, event: Json) -> Iterator[Json]:
        """Yields whatever is missing before the event, and then the event."""
        self._ended.discard(event["run"])  # it was only out of reach
        self._liveness.hear(event)
        try:
            yield from self._replay(event)
        except InputError as error:
            log.warning("cannot replay missed events: %s", error)
        yield from self._advance(event)

    def _replay(self, event: Json) -> Iterator[Json]:
        run, seq = event["run"], event["seq"]
        if self.position.get(run) == seq - 1:
            return
        daemon = Controller(self._reachable(event["replay"]), timeout_s=REPLAY_TIMEOUT_S)
        answer = None
        if run not in self.position:
            log.info("connected to %s", self._endpoint)
            answer = self._first_page(daemon, run)
            yield from self._ends_of(answer.get("earlier", []))
            self.position[run] = min(answer["first"], seq) - 1
        while self.position[run] < seq - 1:
            answer = answer or daemon.ask("replay", run=run, first=self.position[run] + 1)
            if not (page := [missed for missed in answer["events"] if missed["seq"] < seq]):
                return
            for missed in page:
                yield from self._advance(missed)
            answer = None

    def _ends_of(self, earlier: list[Json]) -> Iterator[Json]:
        """Yields the gaps for what was missed of the runs before a new one, which come oldest first."""
        # The subscriber that this one resumes has told of the runs before its last.
        resumed = [at for at, each in enumerate(earlier) if each["run"] in self._resumed]
        is_wanted = False
        for each in earlier[max(resumed, default=0) :]:
            is_wanted |= each["run"] in self.position or each["age"] < self._age_s(0)
            if is_wanted:
                yield from self._end_of(each["run"], each["last"])

    def _end_of(self, run: str, last: int | None) -> Iterator[Json]:
        self._liveness.forget(run)
        if run not in self._ended:
            self._ended.add(run)
            yield from self._gap(run, last)

    def _gap(self, run: str, last: int | None) -> Iterator[Json]:
        """Passes over the run's events up to `last`, if any of them has not been given."""
        given = self.position.setdefault(run, 0)
        if last is None or last > given:
            self.position[run] = last or given
            yield {"type": "gap", "run": run, "first": given + 1, "last": last}

    def _first_page(self, daemon: Controller, run: str) -> Json:
        """Asks for a run's first events. The daemon counts back from arrival, so the age covers the trip."""
        slack_s = FIRST_SLACK_S
        while True:
            asked_s = time.monotonic()
            answer = daemon.ask("replay", run=run, within=self._age_s(slack_s))
            if (took_s := time.monotonic() - asked_s) <= slack_s:
                return answer
            slack_s = 2 * took_s

    def _advance(self, event: Json) -> Iterator[Json]:
        run, seq = event["run"], event["seq"]
        yield from self._gap(run, seq - 1)
        if seq > self.position[run]:
            self.position[run] = seq
            if event["type"] == "stopped":
                log.info("the daemon at %s has stopped", self._endpoint)
                self._liveness.forget(run)
                self._ended.add(run)
            yield event

    def _age_s(self, slack_s: float) -> float:
        """Returns the age of the oldest event that is wanted, which needs no agreement between clocks."""
        return min(time.monotonic() - self._since_s + slack_s, 1e12)

    def _reachable(self, replay: str) -> str:
        """Returns where to ask for a replay: for a daemon on all addresses, where its events come from."""
        if ipc_path(replay) or ipc_path(self._endpoint) or host_and_port(replay)[0] not in ("0.0.0.0", "::"):
            return replay
        return f"{self._endpoint.rpartition(':')[0]}:{host_and_port(replay)[1]}"
