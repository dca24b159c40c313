"""Days of audio on one call, fed fast, and then thousands of short calls, into one real daemon.

python benchmarks/soak.py --hours 72 --calls 10000

The audio is the demo clip and a silence, over and over, so every keyword's time is known. It fails if a time
is off by more than its rounding, a keyword is missed, or memory grows after either part's first tenth.
"""

import argparse
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from calls import PATIENCE_S, RATE, frame, pcm, running

from streamkws.model.folder import DEMO_CLIP

LAP_S = 24  # a lap is a whole number of the networks' steps, so each is heard alike
SHORT_CALL_S, CALLS_AT_ONCE = 4, 16
KEYWORDS = ["hey computer", "turn on the lights"]
ROUNDING_S, GROWTH_MB = 1.5e-4, 5


def framed(seconds):
    audio = pcm(DEMO_CLIP, RATE).ljust(2 * RATE * LAP_S, b"\0")
    return b"".join(frame(0x10, audio[at : at + RATE]) for at in range(0, 2 * RATE * seconds, RATE))


def place_call(daemon, audio, laps=1):
    with daemon.call(str(uuid.uuid4())) as connection:
        for _ in range(laps):
            connection.sendall(audio)
        connection.sendall(frame(0x00))
        connection.recv(1)  # until the daemon hangs up


def place_calls(daemon, n_calls, audio, laps):
    with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
        list(pool.map(lambda _: place_call(daemon, audio, laps), range(n_calls)))


def soak(daemon, title, n_calls, seconds, laps, per_lap):
    """Prints what happened, and returns what fell short."""
    began_s, expected = time.monotonic(), n_calls * laps * per_lap
    threading.Thread(target=place_calls, args=(daemon, n_calls, framed(seconds), laps), daemon=True).start()
    firsts, megabytes, heard, ended, decoded_s, worst_s, progress_s = {}, [], 0, 0, 0.0, 0.0, began_s
    while ended < n_calls and time.monotonic() < progress_s + PATIENCE_S:
        event = daemon.events.receive(1) or {"type": None}
        if event["type"] == "detection":
            times = [event["start"] % LAP_S, event["end"] % LAP_S]
            first = firsts.setdefault(event["keyword"], times)
            worst_s = max(worst_s, *(abs(now - then) for now, then in zip(times, first, strict=True)))
            heard, progress_s = heard + 1, time.monotonic()
            if 10 * heard // expected > len(megabytes):
                megabytes.append(daemon.megabytes())
        elif event["type"] == "stream_end":
            ended, decoded_s = ended + 1, decoded_s + event["decoded"]
    sent_s = n_calls * laps * seconds
    print(f"{title}, in {time.monotonic() - began_s:.0f} s: {decoded_s:.4f} s decoded of {sent_s}")
    print(f"  {heard} keywords of {expected}; the times differ by at most {worst_s:.4f} s")
    print("  MB after each tenth:", *(f"{each:.1f}" for each in megabytes), flush=True)
    shortfalls = {
        "audio was lost": decoded_s != sent_s,
        "keywords were missed or repeated": heard != expected,
        "times slid": worst_s > ROUNDING_S,
        "memory grew": bool(megabytes) and megabytes[-1] > megabytes[0] + GROWTH_MB,
    }
    return [f"{title}: {text}" for text, holds in shortfalls.items() if holds]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hours", type=float, default=72)
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--verifier", default="on", choices=["on", "off"])
    args = parser.parse_args()
    laps = max(1, round(args.hours * 3600 / LAP_S))
    # A short history is full within the first tenth, and calls that are fed fast must not count as overload.
    with running(keywords=KEYWORDS, verifier=args.verifier, events={"history": 1000}, max_load=100) as daemon:
        shortfalls = soak(daemon, f"{args.hours:g} hours", 1, LAP_S, laps, len(KEYWORDS))
        shortfalls += soak(daemon, f"{args.calls} calls", args.calls, SHORT_CALL_S, 1, 1)
    sys.exit("\n".join(shortfalls) or None)


if __name__ == "__main__":
    main()
