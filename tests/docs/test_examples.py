"""The examples, and two daemons behind HAProxy, as the docs run them."""

import queue
import re
import socket
import sys
from pathlib import Path

import paho.mqtt.client as mqtt
from rigs import demo
from rigs.daemon import Call, audiosocket, matching, read_until
from rigs.processes import PATIENCE_S, eventually, free_endpoint, free_port, require

from streamkws.client import Subscriber

ROOT = Path(__file__).parents[2]


def example(name):
    return sys.executable, ROOT / "examples" / name


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def test_plain_pyzmq_and_a_command_see_a_keyword_that_no_shell_does(serve, start, tmp_path, demo_samples):
    phrase = f"$(touch {tmp_path}/x)"
    daemon = serve(audiosocket(), keywords=[{"phrase": phrase, "sounds_like": "hey computer"}])
    plain = start(daemon.endpoint, program=example("plain_pyzmq.py"))
    runner = start(daemon.endpoint, phrase, "printenv", "STREAMKWS_EVENT", program=example("run_command.py"))
    plain.out.wait_for("alive, with 0 stream(s)")
    runner.log.wait_for("connected to")
    daemon.call().say(demo_samples).hang_up()
    plain.out.wait_for(f"pbx: {phrase!r} at 2.")
    assert runner.next_json() == daemon.until("detection", keyword=phrase)
    assert not (tmp_path / "x").exists()


def test_detections_reach_a_real_mqtt_broker(serve, start, demo_samples):
    require("mosquitto")
    start("-p", port := free_port(), program=["mosquitto"])  # without a configuration it serves loopback only
    daemon = serve(audiosocket(), keywords=[{"phrase": "hey/#", "sounds_like": "hey computer"}])
    eventually(lambda: is_listening(port))
    received, client = queue.Queue(), mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: received.put("subscribed")
    client.on_message = lambda _client, _data, message: received.put(message.topic)
    client.connect("127.0.0.1", port)
    client.subscribe("streamkws/#")
    client.loop_start()
    try:
        assert received.get(timeout=PATIENCE_S) == "subscribed"
        start(daemon.endpoint, "127.0.0.1", port, program=example("to_mqtt.py")).log.wait_for("connected to")
        daemon.call().say(demo_samples).hang_up()
        assert received.get(timeout=PATIENCE_S) == "streamkws/pbx/hey%2F%23"
    finally:
        client.disconnect()
        client.loop_stop()


def test_two_daemons_share_calls_behind_haproxy_and_one_carries_on_alone(
    serve, start, tmp_path, demo_samples
):
    require("haproxy")
    ports = {"9092": free_port()}
    daemons = [serve(audiosocket(), metrics=free_port()) for _ in range(2)]
    for number, daemon in enumerate(daemons, 1):
        ports |= {
            f"910{number}": daemon.config["sources"][0]["listen"],
            f"946{number}": daemon.config["metrics"],
        }
    text = re.sub(
        r"\b9\d{3}\b", lambda port: str(ports[port[0]]), (ROOT / "config" / "haproxy.cfg").read_text()
    )
    (tmp_path / "haproxy.cfg").write_text(text)
    balancer = start("-db", "-f", tmp_path / "haproxy.cfg", program=["haproxy"])
    start(endpoint := free_endpoint(), *(daemon.endpoint for daemon in daemons), program=example("proxy.py"))
    eventually(lambda: is_listening(ports["9092"]))

    def runs_of_calls(n_calls):
        calls = [Call(ports["9092"]).say(demo_samples) for _ in range(n_calls)]
        for call in calls:
            read_until(events, seen, "stream_end", stream=call.hang_up().id)
            demo.assert_heard(matching(seen, "detection", stream=call.id))
        return {matching(seen, "stream_end", stream=call.id)[0]["run"] for call in calls}

    runs = [daemon.until("heartbeat")["run"] for daemon in daemons]
    with Subscriber(endpoint) as events:
        seen = []
        assert runs_of_calls(4) == set(runs)
        assert daemons[0].stop() == 0
        balancer.log.wait_for("calls/first is DOWN")
        assert runs_of_calls(2) == {runs[1]}
    assert not matching(seen, "gap")
