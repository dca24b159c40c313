"""How often command mode accepts the sentences of audiobooks, none of which is a command.

python benchmarks/other_sentences.py SETS
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import soundfile
from kwsbench import TestSet

from streamkws import Spotter

LISTS = {
    "short": ["cancel", "pause", "next song", "lights on", "volume up", "go back", "repeat", "louder"],
    "long": [
        "unlock the front door",
        "set the kitchen light to 40 percent",
        "what is the weather going to be like tomorrow",
        "remind me to take the bins out in the morning",
        "turn off all of the lights on the ground floor in ten minutes",
    ],
}
MOST_IN_1000 = 2  # for each command, at the default budget


def accepted(commands, files, verifier):
    """Each command's acceptances, and the number of utterances."""
    spotter = Spotter(commands, commands=True, candidates=True, verifier=verifier)
    found = []
    for file in files:
        samples, rate = soundfile.read(file, dtype="float32")
        stream = spotter.stream(rate)
        found += stream.feed(samples) + stream.finish()
    return Counter(each.keyword for each in found if each.accepted), len(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/kwsbench")
    args = parser.parse_args()
    files, worst = sorted(TestSet(args.sets, "read").prepare(args.cache).glob("*.wav")), 0
    for verifier in ("on", "off"):
        for name, commands in LISTS.items():
            counts, utterances = accepted(commands, files, verifier)
            worst = max(worst, 1000 * max(counts.values(), default=0) / utterances)
            print(f"verifier {verifier}, {name} commands, {utterances} utterances: accepted {dict(counts)}")
    print(f"The worst command accepts {worst:.2f} in 1,000; the target is {MOST_IN_1000} at most.")
    sys.exit(worst > MOST_IN_1000)


if __name__ == "__main__":
    main()
