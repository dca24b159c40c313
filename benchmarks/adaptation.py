"""What each part of adaptation gains, with the rejection paper's figures.

python benchmarks/adaptation.py SETS [--figure docs/adaptation.png | --cpu]
"""

import argparse
import hashlib
import itertools
import json
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from kwsbench import TestSet, read_tsv

from streamkws import Spotter
from streamkws.adaptation.estimator import METHODS, AdaptationEstimator
from streamkws.adaptation.examples import score_of
from streamkws.verifier.verifier import Encoder

SKIP = 0.33
PARTS = {
    "none": (),
    "MLLR": ("mllr",),
    "MAP": ("map",),
    "MLLR and MAP": ("mllr", "map"),
    "neighbours": ("neighbours",),
    "all": METHODS,
}
THRESHOLDS = (0.01, 0.1, 1, 10, 100)  # for an adaptation example, in false alarms an hour
FIGURES = ("accepted_at_1%_oov", "accepted_at_10%_oov", "oov_caught_at_10%_rejected")


class Piece(NamedTuple):
    """Audio for a stream. Only what is found in a piece that names its file is scored."""

    samples: np.ndarray
    rate: int
    file: str = ""
    begins_s: float = 0.0


class Bench:
    def __init__(self, sets, name, **options):
        self.test = TestSet(sets, name)
        self.files = sorted(self.test.prepare(Path.home() / ".cache/kwsbench").glob("*.wav"))
        self.spotter = Spotter(
            self.test.keywords, commands=bool(self.test.spec.get("isolated")), candidates=True, **options
        )

    def use(self, methods=METHODS, positive_fa_per_hour=None):
        self.spotter.estimator = AdaptationEstimator(self.spotter.pipeline, methods, positive_fa_per_hour)

    def spot(self, pieces):
        """One stream for all the pieces, which yields each one's events."""
        stream, clock_s = None, 0.0
        for piece in pieces:
            stream = stream or self.spotter.stream(piece.rate, adapt=bool(self.spotter.estimator.methods))
            found = stream.feed(piece.samples) + stream.finish()
            yield piece, [replace(each, end=each.end - clock_s + piece.begins_s) for each in found]
            clock_s += len(piece.samples) / piece.rate

    def lines(self, *streams):
        return as_lines(spotted for pieces in streams for spotted in self.spot(pieces))

    def each_file(self, methods=METHODS, positive_fa_per_hour=None):
        self.use(methods, positive_fa_per_hour)
        return self.lines(*([whole(file)] for file in self.files))

    def said(self, file):
        """Each utterance's start and end, and the keyword that it is or None."""
        reel = file.stem.replace("_", "/", 1)
        truth = read_tsv(self.test.folder / f"{self.test.spec['labels']}.truth.tsv")
        keywords = {float(start): keyword for own, keyword, start, *_ in truth if own == reel}
        return [(start, end, keywords.get(start)) for start, end in self.test.items[reel]]

    def scores(self, lines):
        """After the first third: the commands', or -inf for one that was mistaken, and the others'."""
        events, commands, others = [json.loads(line) for line in lines], [], []
        for file in self.files:
            own, said = [each for each in events if each["file"] == file.name], self.said(file)
            for start, end, keyword in said[int(SKIP * len(said)) :]:
                fitting = (e for e in own if start < e["end"] < end + 0.4 and keyword in (None, e["keyword"]))
                best = max((score_of(each["fa_per_hour"]) for each in fitting), default=-np.inf)
                (commands if keyword else others).append(best)
        return np.array(commands), np.array(others)


def whole(file):
    return Piece(*soundfile.read(file, dtype="float32"), file.name)


def as_lines(spotted):
    fields = ("keyword", "end", "confidence", "fa_per_hour")
    return [
        json.dumps({"file": piece.file} | {name: getattr(each, name) for name in fields})
        for piece, found in spotted
        for each in found
        if piece.file
    ]


def remember_the_encoder():
    """Runs over the same audio then cost a third of the time."""
    encode, known = Encoder.encode, {}

    def remembering(encoder, spectra):
        if (key := hashlib.sha1(spectra.tobytes()).digest()) not in known:
            known[key] = encode(encoder, spectra)
        return known[key]

    Encoder.encode = remembering


def added_cpu_percent(bench, files):
    """Two streams take turns at the same audio, in blocks of 80 ms, so that the machine's moods cancel."""
    spent_s = np.zeros(2)
    for piece in map(whole, files):
        streams = [bench.spotter.stream(piece.rate, adapt=adapt) for adapt in (False, True)]
        for turn in np.array_split(piece.samples, 1 + len(piece.samples) // (8 * piece.rate)):
            for index, stream in enumerate(streams):
                began_s = time.process_time()
                for at in range(0, len(turn), block := piece.rate * 80 // 1000):
                    stream.feed(turn[at : at + block])
                spent_s[index] += time.process_time() - began_s
    return round(100 * (spent_s[1] / spent_s[0] - 1), 1)


def work_point(commands, others):
    """The paper's: the share of other words caught where as large a share of commands is accepted."""
    return max(min((commands > least).mean(), (others <= least).mean()) for least in others) * 100


def draw(path, parts, work_points):
    from matplotlib.figure import Figure

    figure = Figure((10, 7), layout="constrained")
    (before, after), (threshold, roc) = figure.subplots(2, 2)
    for axes, name, title in ((before, "none", "Before"), (after, "all", "After")):
        for scores, label in zip(parts[name], ("commands", "other words"), strict=True):
            axes.hist(scores.clip(-9, 10), np.arange(-9, 10.5, 0.5), alpha=0.6, label=label)
        axes.set(title=f"{title} adaptation", xlabel="-log false alarms an hour", ylabel="utterances")
    for name, points in work_points.items():
        threshold.semilogx(THRESHOLDS, points, "o-", label=name)
    threshold.axhline(work_point(*parts["none"]), color="grey", linestyle=":", label="none")
    threshold.set(xlabel="threshold for a lesson, false alarms an hour", ylabel="work point, %")
    for name, (commands, others) in parts.items():
        least = np.sort(others)[::-1]
        accepted = [(commands > each).mean() * 100 for each in least]
        roc.semilogx(np.arange(1, len(least) + 1) * 100 / len(least), accepted, label=name)
    roc.set(xlabel="false acceptance, %", ylabel="correct acceptance, %", ylim=(40, 100))
    for axes in (before, threshold, roc):
        axes.legend()
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--model", help="a model folder in place of the shipped one")
    parser.add_argument("--figure", type=Path, help="a picture to draw; needs matplotlib")
    parser.add_argument("--cpu", action="store_true", help="time it instead, on every twelfth file")
    args = parser.parse_args()
    if args.cpu:
        for name, verifier in itertools.product(("read", "read-far", "wake", "digits"), ("on", "off")):
            bench = Bench(args.sets, name, model=args.model, verifier=verifier)
            added = added_cpu_percent(bench, bench.files[::-12])
            print(json.dumps({"set": name, "verifier": verifier, "added_cpu_percent": added}), flush=True)
        return
    remember_the_encoder()
    bench, parts = Bench(args.sets, "digits", model=args.model), {}
    for name, methods in PARTS.items():
        lines = bench.each_file(methods)
        figures, parts[name] = bench.test.score(lines, SKIP), bench.scores(lines)
        accepted = [round((scores > score_of(0.2)).mean() * 100, 1) for scores in parts[name]]
        row = {"work_point": round(work_point(*parts[name]), 1), "accepted_by_default": accepted}
        print(json.dumps({"part": name} | {each: figures[each] for each in FIGURES} | row), flush=True)
    work_points = {
        name: [round(work_point(*bench.scores(bench.each_file(PARTS[name], each))), 1) for each in THRESHOLDS]
        for name in ("MLLR and MAP", "all")
    }
    print(json.dumps({"thresholds": THRESHOLDS, "work_points": work_points}))
    if args.figure:
        draw(args.figure, parts, work_points)


if __name__ == "__main__":
    main()
