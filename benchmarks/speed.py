"""CPU time of the Python API as keyword lists grow and blocks change, on one recording of speech.

python benchmarks/speed.py RECORDING
"""

import argparse
import sys
import time

import numpy as np
import soundfile

from streamkws import Spotter
from streamkws.model.folder import shipped_folder
from streamkws.text.lexicon import Lexicon

LEAST_SPEED = 20  # times real time, with 1,000 keywords and no verifier
LONGEST_ADDING_S = 0.1


def timed(action, *args, **options):
    began = time.process_time()
    return action(*args, **options), time.process_time() - began


def listen(spotter, samples, rate, block):
    stream = spotter.stream(rate)
    for at in range(0, len(samples), block):
        stream.feed(samples[at : at + block])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recording")
    samples, rate = soundfile.read(parser.parse_args().recording, dtype="float32")
    words = [word for word, ways in Lexicon(shipped_folder("en")) if word.isalpha() and len(ways[0]) >= 5]
    words = np.random.default_rng(0).choice(words, 1000, replace=False).tolist()
    shortfalls = []
    print("verifier", "keywords", "start, s", "times real time in blocks of 20 ms", "80 ms", "10 s", sep="\t")
    for verifier in ("off", "on"):
        Spotter(words[:1], verifier=verifier)
        starts = {}
        for count in (1, 50, 1000):
            spotter, starts[count] = timed(Spotter, words[:count], verifier=verifier)
            times = [timed(listen, spotter, samples, rate, int(rate * s))[1] for s in (0.02, 0.08, 10)]
            speeds = [round(len(samples) / rate / each) for each in times]
            print(verifier, count, f"{starts[count]:.2f}", *speeds, sep="\t", flush=True)
        adding_s = (starts[1000] - starts[1]) / 999
        print(f"each further keyword takes {1000 * adding_s:.1f} ms")
        shortfalls += ["1,000 keywords are too slow"] * (verifier == "off" and speeds[1] < LEAST_SPEED)
        shortfalls += ["adding a keyword is too slow"] * (adding_s > LONGEST_ADDING_S)
    sys.exit("\n".join(shortfalls) or None)


if __name__ == "__main__":
    main()
