"""No crowd of idle clients ends the daemon or its calls, and it says when it can take no more."""

import contextlib
import socket

import pytest
import zmq
from rigs import demo, wire
from rigs.daemon import after_shell, audiosocket, get, read_until
from rigs.processes import PATIENCE_S, eventually, free_port
from rigs.sources import read_to_end

from streamkws.client import Subscriber
from streamkws.client.sockets import connected

DESCRIPTORS = 256
FEW_DESCRIPTORS = after_shell(f"ulimit -n {DESCRIPTORS}")
GREETING = wire.audiosocket_call(b"")


@pytest.fixture
def crowd():
    """Opens connections that send the greeting and nothing more. Closing the crowd ends them."""

    class Crowd(contextlib.ExitStack):
        def join(self, endpoint, count, greeting=b""):
            is_path = endpoint.startswith("ipc://")
            address = endpoint[6:] if is_path else ("127.0.0.1", int(endpoint.rpartition(":")[2]))
            for _ in range(count):
                client = self.enter_context(socket.socket(socket.AF_UNIX if is_path else socket.AF_INET))
                with contextlib.suppress(ConnectionError):
                    client.connect(address)
                    client.sendall(greeting)
            client.settimeout(PATIENCE_S)
            return client

    with Crowd() as crowd:
        yield crowd


def assert_call_is_heard(daemon, call, samples):
    daemon.until("stream_end", stream=call.say(samples).hang_up().id)
    demo.assert_heard(daemon.heard(stream=call.id))


def test_senders_cannot_take_the_descriptors_that_the_daemon_needs(serve, crowd, demo_samples):
    port = free_port()
    daemon = serve(pbx := audiosocket(), metrics=port, clips={"max_mb": 1}, program=FEW_DESCRIPTORS)
    call = daemon.call().say(demo_samples[:1600])
    daemon.until("stream_start")
    last = crowd.join(f":{pbx['listen']}", DESCRIPTORS, GREETING)
    daemon.log.wait_for("out of file descriptors")
    eventually(lambda: not daemon.ask("status")["ready"])
    assert read_to_end(last) == wire.HANG_UP
    assert get(port, "/ready")[0] == 503
    daemon.ask("reload")
    assert_call_is_heard(daemon, call, demo_samples[1600:])
    with Subscriber(daemon.endpoint, past_s=1e6) as late:
        assert "clip" in read_until(late, [], "detection")
    crowd.close()
    eventually(lambda: get(port, "/ready")[0] == 200)


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_idle_clients_of_events_replay_and_control_stop_no_call(
    serve, crowd, short_path, demo_samples, transport
):
    events = {"publish": f"ipc://{short_path}/events"} if transport == "ipc" else {}
    daemon = serve(audiosocket(), events=events, program=FEW_DESCRIPTORS)
    for endpoint in (daemon.endpoint, daemon.until("heartbeat")["replay"], f"ipc://{daemon.state}/control"):
        crowd.join(endpoint, DESCRIPTORS)
    daemon.log.wait_for(f"client(s) at {daemon.endpoint}")
    assert_call_is_heard(daemon, daemon.call(), demo_samples)
    assert daemon.ask("status")["ready"]


def test_subscribers_past_their_share_wait_until_others_leave(serve):
    daemon = serve(audiosocket(), program=FEW_DESCRIPTORS)
    daemon.until("heartbeat")
    with contextlib.ExitStack() as others:
        for _ in range(DESCRIPTORS // 8):
            others.enter_context(connected(zmq.SUB, daemon.endpoint, subscribe=b""))
        daemon.log.wait_for("raise the hard limit of open files")
        late = Subscriber(daemon.endpoint)
        assert daemon.ask("status")["ready"]
    with late:
        read_until(late, [], "heartbeat")


def test_it_is_not_ready_while_any_source_would_turn_a_call_away(serve, crowd, demo_samples):
    def answers():
        return [get(port, f"/ready{path}")[0] for path in ("", "/pbx", "/assist", "/door%20bell", "/line")]

    pbx = audiosocket(max_connections=3)
    assist = {"name": "assist", "type": "wyoming", "listen": free_port(), "max_connections": 2}
    line = {"name": "line", "type": "rtp", "listen": free_port(), "max_senders": 1, "idle_s": 600}
    daemon = serve(pbx, assist, audiosocket("door bell", max_streams=1), line, metrics=(port := free_port()))
    eventually(lambda: answers() == [200] * 5)
    crowd.join(f":{pbx['listen']}", 3, GREETING)
    eventually(lambda: answers() == [503, 503, 200, 200, 200])
    crowd.close()
    eventually(lambda: answers() == [200] * 5)
    crowd.join(f":{assist['listen']}", 2, b'{"type": "ping"}\n')
    call = daemon.call(2).say(demo_samples[:1600])
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for packet in wire.rtp_call([bytes(160)] * 5):
            sender.sendto(packet, ("127.0.0.1", line["listen"]))
    eventually(lambda: answers() == [503, 200, 503, 503, 503])
    call.hang_up()
    assert get(port, "/ready/attic")[0] == 404


def test_idle_clients_of_the_metrics_keep_no_load_balancer_out(serve, crowd):
    serve(audiosocket(), metrics=(port := free_port()))
    crowd.join(f":{port}", 40, b"GET /metrics")
    assert get(port, "/ready")[0] == 200
