"""Real-time AudioSocket calls of continuous speech into a real daemon, which is pinned to some cores.

python benchmarks/calls.py --calls 150 --cores 0 --keywords SETS/read.keywords.txt SETS/audio/speech/*

The calls are sent from the other cores. It fails unless every call is taken and heard whole, 99 % of the
events come within a second of the word's end, memory stays under 300 MB plus 1 MB a call, and SIGTERM ends
it within 2 s while as many calls are open.
"""

import argparse
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from pathlib import Path

import numpy as np
import soundfile
import soxr

from streamkws.client import Controller, Subscriber
from streamkws.settings.keywords import read_keywords

RATE, PACKET_S = 8000, 0.02
PACKET_BYTES = round(2 * RATE * PACKET_S)
LATEST_S, STOP_S, BASE_MB, CALL_MB = 1.0, 2.0, 300, 1
PATIENCE_S = 600


class Daemon:
    def __init__(self, folder, cores=None, events=(), **settings):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        source = {"name": "pbx", "type": "audiosocket", "listen": self.port, "max_connections": 65536}
        events = {"publish": f"ipc://{folder}/events", **dict(events)}
        config = {
            "sources": [source],
            "events": events,
            "state_dir": folder,
            "max_streams": 100_000,
            **settings,
        }
        Path(folder, "c.yaml").write_text(json.dumps(config))
        self.events = Subscriber(events["publish"])
        self.ask = Controller(f"ipc://{folder}/control").ask
        pinning = ["taskset", "-c", ",".join(map(str, cores))] if cores else []
        command = [sys.executable, "-m", "streamkws", "serve", "--config", f"{folder}/c.yaml"]
        self.process = subprocess.Popen([*pinning, *command])

    def megabytes(self, field="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6

    def cpu_s(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def call(self, identity):
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(frame(0x01, uuid.UUID(identity).bytes))
        return connection


@contextlib.contextmanager
def running(**settings):
    with tempfile.TemporaryDirectory(prefix="kws") as folder:
        daemon = Daemon(folder, **settings)
        with daemon.process, daemon.events:
            try:
                while not daemon.events.receive(1):
                    if daemon.process.poll() is not None:
                        sys.exit("the daemon did not start")
                yield daemon
            finally:
                daemon.process.terminate()


def frame(kind, payload=b""):
    return bytes([kind]) + len(payload).to_bytes(2) + payload


def pcm(path, rate):
    samples, native = soundfile.read(path, dtype="float32", always_2d=True)
    return (soxr.resample(samples.mean(axis=1), native, rate).clip(-1, 1) * 32767).astype("<i2").tobytes()


class Call:
    def __init__(self, began_s, first_packet):
        self.identity, self.began_s, self.first_packet = str(uuid.uuid4()), began_s, first_packet
        self.connection, self.sent, self.is_over = None, 0, False

    def send(self, daemon, packets, n_packets, now_s):
        """Each packet goes once its last sample is spoken. As in Asterisk, a full socket is an error."""
        due = min(n_packets, int((now_s - self.began_s) / PACKET_S))
        if due <= self.sent:
            return
        if not self.connection:
            self.connection = daemon.call(self.identity)
            self.connection.setblocking(False)
        data = b"".join(packets[(self.first_packet + n) % len(packets)] for n in range(self.sent, due))
        try:
            self.connection.sendall(data + frame(0x00) * (due == n_packets))
            self.sent, self.is_over = due, due == n_packets
        except OSError:
            self.is_over = True
        if self.is_over:
            self.connection.close()


def collect(subscriber, received):
    for event in subscriber:
        received.append((time.monotonic(), event))
        if event["type"] == "stopped":
            return


def place_calls(daemon, packets, args):
    """Gives the calls, and the cores that the daemon used while all of them were open."""
    began_s, n_packets = time.monotonic(), round(args.seconds / PACKET_S)
    calls = [
        Call(began_s + n * args.ramp / args.calls, n * len(packets) // args.calls) for n in range(args.calls)
    ]
    marks, live = [], calls
    while live := [call for call in live if not call.is_over]:
        now_s = time.monotonic()
        for call in live:
            call.send(daemon, packets, n_packets, now_s)
        if len(marks) < 2 and now_s - began_s >= (args.ramp, args.seconds)[len(marks)]:
            marks.append((now_s, daemon.cpu_s()))
        time.sleep(PACKET_S / 4)
    elapsed_s, cpu_s = np.subtract((*marks, (time.monotonic(), daemon.cpu_s()))[1], marks[0])
    return calls, cpu_s / elapsed_s


def time_to_stop(daemon, packets, n_calls):
    with contextlib.ExitStack() as calls:
        for n in range(n_calls):
            connection = calls.enter_context(daemon.call(str(uuid.uuid4())))
            with contextlib.suppress(OSError):  # it may be refused
                connection.sendall(b"".join(packets[25 * n :][:25]))
        time.sleep(0.5)
        signalled_s = time.monotonic()
        daemon.process.terminate()
        daemon.process.wait()
        return time.monotonic() - signalled_s


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("speech", nargs="+", type=Path, help="recordings; each call starts at another place")
    parser.add_argument(
        "--keywords", type=Path, required=True, help="a keywords file, whose first 10 are used"
    )
    parser.add_argument("--calls", type=int, default=150)
    parser.add_argument("--cores", type=int, nargs="+", default=[0], metavar="N")
    parser.add_argument("--seconds", type=float, default=120, help="the length of each call")
    parser.add_argument("--ramp", type=float, default=15, help="seconds over which the calls begin")
    parser.add_argument("--verifier", default="on", choices=["on", "off"])
    args = parser.parse_args()
    if args.ramp >= args.seconds:
        parser.error("--seconds must exceed --ramp")
    speech = b"".join(pcm(path, RATE) for path in args.speech)
    packets = [
        frame(0x10, speech[at - PACKET_BYTES : at]) for at in range(PACKET_BYTES, len(speech), PACKET_BYTES)
    ]
    keywords = [keyword.phrase for keyword in read_keywords(args.keywords)[:10]]
    if others := os.sched_getaffinity(0) - set(args.cores):
        os.sched_setaffinity(0, others)
    else:
        print("no core is left for the sender, so it shares the daemon's")

    received = []
    with running(cores=args.cores, keywords=keywords, verifier=args.verifier) as daemon:
        idle_mb = daemon.megabytes()
        collector = threading.Thread(target=collect, args=(daemon.events, received), daemon=True)
        collector.start()
        calls, cores_used = place_calls(daemon, packets, args)
        time.sleep(0.5)
        while (status := daemon.ask("status"))["streams"]:
            time.sleep(0.1)
        peak_mb = daemon.megabytes("VmHWM")
        stop_s = time_to_stop(daemon, packets, args.calls)
        collector.join(PATIENCE_S)

    began_s = {call.identity: call.began_s for call in calls}
    heartbeats = [event for _, event in received if event["type"] == "heartbeat"]
    received = [(at_s, event) for at_s, event in received if event.get("stream") in began_s]
    decoded_s = {event["stream"]: event["decoded"] for _, event in received if event["type"] == "stream_end"}
    lost_s = sum(round(args.seconds / PACKET_S) * PACKET_S - seconds for seconds in decoded_s.values())
    delays_s = [at_s - began_s[e["stream"]] - e["end"] for at_s, e in received if e["type"] == "detection"]
    percentiles = np.percentile(delays_s or [np.nan], [50, 90, 99, 100])
    refused = sum(status["sources"]["pbx"]["refused"].values())
    print(f"calls: {len(decoded_s)} taken, {refused} refused; audio lost: {lost_s:.2f} s")
    print(
        f"delay of {len(delays_s)} events at 50, 90, 99 and 100 %:",
        *(f"{each:.3f}" for each in percentiles),
        "s",
    )
    print(f"CPU: {cores_used:.2f} cores; memory: {idle_mb:.0f} MB idle, {peak_mb:.0f} MB at the peak")
    held = [beat["capacity"] for beat in heartbeats if beat["streams"] == len(decoded_s)]
    print(f"the daemon's own estimate of its capacity: {held[-1] if held else status['capacity']} calls")
    print(f"SIGTERM ended it in {stop_s:.2f} s")
    shortfalls = {
        "it stopped too slowly": stop_s > STOP_S,
        "calls were refused": len(decoded_s) < args.calls,
        "audio was lost": lost_s > 0.001,
        "events were late, or there were none": not percentiles[2] <= LATEST_S,
        "it took too much memory": peak_mb > BASE_MB + CALL_MB * args.calls,
    }
    sys.exit("\n".join(text for text, holds in shortfalls.items() if holds) or None)


if __name__ == "__main__":
    main()
