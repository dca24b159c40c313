"""Measures the CPU time that a source takes for calls in real time, without the spotter.

PYTHONPATH=tests python -m rigs.packet_cost rtp 400
"""

import multiprocessing
import socket
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from rigs import wire
from rigs.processes import eventually
from rigs.sources import RecordedStream, Running

SECONDS, PACKETS_PER_S = 4, 50
GROUPS = 10  # the calls' packets are spread over each 20 ms


def conversation(kind):
    """A call's greeting, and its packets."""
    numbers, payload = range((SECONDS + 2) * PACKETS_PER_S), wire.noise(160)
    if kind in ("rtp", "g722"):
        return b"", wire.rtp_call([payload for _ in numbers], kind=9 if kind == "g722" else 0)
    if kind == "audiosocket":
        return wire.audiosocket_call(b""), [wire.audiosocket(0x10, 2 * payload) for _ in numbers]
    greeting = wire.twilio_request() + wire.framed(wire.twilio_start())
    return greeting, [wire.framed(wire.twilio_media(number, payload)) for number in numbers]


def place_calls(kind, port, n_calls):
    greeting, packets = conversation(kind)
    calls = [
        socket.socket(type=socket.SOCK_STREAM if greeting else socket.SOCK_DGRAM) for _ in range(n_calls)
    ]
    for call in calls:
        call.connect(("127.0.0.1", port))
        if greeting:
            call.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            call.sendall(greeting)
    due_s = time.monotonic()
    for packet in packets:
        for group in range(GROUPS):
            due_s += 1 / PACKETS_PER_S / GROUPS
            time.sleep(max(0, due_s - time.monotonic()))
            for call in calls[group::GROUPS]:
                call.sendall(packet)


def count_only(stream, samples, lost_before=0):
    stream.clock += len(samples)


def main(kind, n_calls):
    RecordedStream.write = count_only
    entry = {"type": "rtp" if kind == "g722" else kind}
    with tempfile.TemporaryDirectory() as folder:
        if kind == "twilio":
            Path(folder, "token").write_text(wire.TWILIO_TOKEN)
            entry |= {"url": wire.TWILIO_URL, "auth_token_file": "token"}
        with closing(Running(Path(folder), **entry)) as source:
            caller = multiprocessing.get_context("spawn").Process(
                target=place_calls, args=(kind, source.port, n_calls)
            )
            caller.start()
            eventually(lambda: len(source.streams) == n_calls)

            def totals():
                return time.process_time(), sum(
                    stream.clock / stream.sample_rate for stream in source.streams
                )

            before = totals()
            time.sleep(SECONDS)
            cpu_s, audio_s = (now - then for now, then in zip(totals(), before, strict=True))
            caller.join()
    share = cpu_s / audio_s
    print(f"{1e6 * share / PACKETS_PER_S:.1f} µs a packet; in all {n_calls * share:.1%} of a core")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
