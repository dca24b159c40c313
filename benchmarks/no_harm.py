"""Input that could lead adaptation astray, searched without it and with it.

python benchmarks/no_harm.py SETS [--only new-speaker sound-alike]
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np
import soxr
from adaptation import SKIP, Bench, Piece, whole

from streamkws.adaptation.estimator import METHODS

REPEATS = 100
BUDGET = 0.2


def cut(piece, start_s, end_s):
    first = max(int(start_s * piece.rate), 0)
    return piece._replace(samples=piece.samples[first : int(end_s * piece.rate)], begins_s=first / piece.rate)


def joined(pieces):
    return Piece(np.concatenate([piece.samples for piece in pieces]), pieces[0].rate)


def only_commands(bench, _plain):
    """The paper's failure: the first third of each file loses its other words."""
    for file in bench.files:
        piece, said = whole(file), bench.said(file)
        first = int(SKIP * len(said))
        commands = [cut(piece, start - 0.4, end + 0.4) for start, end, keyword in said[:first] if keyword]
        yield [joined(commands), cut(piece, said[first][0] - 0.4, said[-1][1] + 1)]


def new_speaker(bench, _plain):
    """All files are one stream."""
    yield map(whole, bench.files)


def long_wait(bench, _plain):
    """Half of the keywords with nothing else, then eleven hours of speech without any, then the rest."""
    speech = [file for file in bench.files if file.name.startswith("speech")]
    keywords = [file for file in bench.files if file not in speech]
    order = [*keywords[::2], *speech, *speech, *keywords[1::2]]
    yield (whole(f)._replace(file="") if f in order[:at] else whole(f) for at, f in enumerate(order))


def sound_alike(bench, plain):
    """After two minutes of its file, each keyword's two worst false alarms, a hundred times each."""
    rng, events = np.random.default_rng(0), sorted(map(json.loads, plain), key=lambda e: e["fa_per_hour"])
    said = {file.name: bench.said(file) for file in bench.files}
    chosen = {keyword: [] for keyword in bench.test.keywords}
    for event in events:
        if not any(word and start < event["end"] < end + 1 for start, end, word in said[event["file"]]):
            chosen[event["keyword"]].append(event)
    for event in (event for own in chosen.values() for event in own[:2]):
        piece = whole(bench.files[0].with_name(event["file"]))
        alike = cut(piece, event["end"] - 1, event["end"] + 0.5)
        said_again = [soxr.resample(alike.samples, rng.uniform(0.95, 1.05), 1) for _ in range(REPEATS)]
        yield [cut(piece, 0, 120)._replace(file=""), Piece(np.concatenate(said_again), piece.rate, "repeats")]


def after_sound_alikes(bench, plain):
    """All those repeats, and then all files."""
    repeats = (piece._replace(file="") for _, piece in sound_alike(bench, plain))
    yield itertools.chain(repeats, map(whole, bench.files))


# Each has its set, and the share of each file that is not scored.
CASES = {
    "only-commands": (only_commands, "digits", SKIP),
    "new-speaker": (new_speaker, "digits", 0),
    "new-room": (new_speaker, "read-far", 0),
    "long-wait": (long_wait, "wake", 0),
    "sound-alike": (sound_alike, "digits", 0),
    "sound-alike-keyword": (sound_alike, "wake", 0),
    "after-sound-alikes": (after_sound_alikes, "wake", 0),
}


def summary(bench, lines, skip):
    accepted = [line for line in lines if json.loads(line)["fa_per_hour"] <= BUDGET]
    if any(json.loads(line)["file"] == "repeats" for line in lines):
        return {"repeats_accepted": len(accepted)}
    figures, at_budget = bench.test.score(lines, skip), bench.test.score(accepted, skip)
    names = (
        ("accepted_at_1%_oov", "accepted_at_10%_oov")
        if "accepted_at_1%_oov" in figures
        else ("missed_at_0.2", "missed_at_1")
    )
    return {name: figures[name] for name in names} | {
        n: at_budget[n] for n in ("missed", "fa_per_keyword_hour")
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--saved", type=Path, help="compare.py's --save folder, to spare the runs without")
    args = parser.parse_args()
    for name in args.only:
        streams_of, test_set, skip = CASES[name]
        bench = Bench(args.sets, test_set)
        saved = args.saved / f"{test_set}-on.jsonl" if args.saved else None
        plain = saved.read_text(encoding="utf-8").splitlines() if saved else bench.each_file(())
        plain = [json.dumps(e | {"file": Path(e["file"]).name}) for e in map(json.loads, plain)]
        figures = {}
        for adapt, methods in (("without", ()), ("with", METHODS)):
            bench.use(methods)
            is_needed = methods or streams_of is sound_alike
            figures[adapt] = summary(
                bench, bench.lines(*streams_of(bench, plain)) if is_needed else plain, skip
            )
        print(json.dumps({"case": name} | figures), flush=True)


if __name__ == "__main__":
    main()
