"""False alarms on sound without speech: DTMF, noise, and any recordings, such as hold music.

python benchmarks/other_sounds.py KEYWORDS_FILE [RECORDING...]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import soundfile

from streamkws import Spotter

BUDGETS = (0.2, 2)
SECONDS = 900
rng = np.random.default_rng(0)


def dtmf():
    keys = []
    while sum(map(len, keys)) < SECONDS * 8000:
        time = np.arange(rng.integers(400, 3200)) / 8000
        low, high = rng.choice([697, 770, 852, 941]), rng.choice([1209, 1336, 1477])
        keys += [0.2 * (np.sin(2 * np.pi * low * time) + np.sin(2 * np.pi * high * time))]
        keys += [np.zeros(rng.integers(400, 4000))]
    return np.concatenate(keys), 8000


def noise():
    """White to brown, at a new level every ten seconds."""
    parts = []
    for _ in range(SECONDS // 10):
        spectrum = np.fft.rfft(rng.normal(size=160_000))
        part = np.fft.irfft(spectrum / (100 + np.arange(len(spectrum))) ** rng.random())
        parts.append(part / part.std() * 10 ** rng.uniform(-3, -0.7))
    return np.concatenate(parts), 16000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("keywords", type=Path)
    parser.add_argument("recordings", nargs="*")
    args = parser.parse_args()
    keywords = args.keywords.read_text(encoding="utf-8").splitlines()
    sounds = {"DTMF": dtmf(), "noise": noise()} | {
        Path(path).name: soundfile.read(path) for path in args.recordings
    }
    print("verifier", "sound", "hours", *(f"FA at a budget of {budget}" for budget in BUDGETS), sep="\t")
    worst = 0
    for verifier in ("off", "on"):
        spotter = Spotter(keywords, fa_per_hour=max(BUDGETS), verifier=verifier)
        for name, (samples, rate) in sounds.items():
            stream, hours = spotter.stream(rate), len(samples) / rate / 3600
            found = np.array([each.fa_per_hour for each in stream.feed(samples) + stream.finish()])
            rates = np.array([(found <= budget).sum() / hours / len(keywords) for budget in BUDGETS])
            print(verifier, name, f"{hours:.2f}", *rates.round(3), sep="\t", flush=True)
            worst = max(worst, *(rates / BUDGETS))
    sys.exit("more than twice the budget" if worst > 2 else None)


if __name__ == "__main__":
    main()
