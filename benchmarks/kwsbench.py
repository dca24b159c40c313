"""Scores any keyword spotter on real speech. docs/benchmarks.md defines sets and figures.

    kwsbench.py prepare SET               write the set's WAV files; print their folder
    kwsbench.py run SET -- COMMAND...     run COMMAND --keywords FILE WAV... and score its output
    kwsbench.py score SET FILE.jsonl      score saved output

Each takes --sets FOLDER, which recipes/test_sets builds. Needs numpy, scipy, soundfile and soxr.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import hashlib
import json
import os
import resource
import shutil
import subprocess
import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from scipy import signal

RATE = 16_000
LATE_S = 1.0  # a detection's `end` may fall this long after the keyword: some peers give report time
SHORTEST_S = 0.25
PR_SET_CHILD_SUBREAPER = 36
Audio = NDArray[np.float32]


@dataclass
class Occurrence:
    start: float
    end: float
    counts: bool  # False inside a longer word ("moments" for "moment"): neither hit nor false alarm
    found: bool = False


@dataclass(frozen=True)
class Outcome:
    keyword: str
    confidence: float
    hit: bool
    item: tuple[str, int]  # the utterance in which it fell
    end_error_s: float = 0.0
    delay_s: float | None = None


def read_tsv(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]


def loudest_frame(audio: Audio) -> float:
    frames = audio[: len(audio) // 512 * 512].reshape(-1, 512)
    return float((frames**2).sum(axis=1).max()) + 1e-12


class TestSet:
    def __init__(self, folder: Path, name: str) -> None:
        specs = json.loads((folder / "sets.json").read_text())
        if name not in specs:
            sys.exit(f"no set {name!r}; choose from {', '.join(specs)}")
        self.folder, self.name, self.spec = folder, name, specs[name]
        self.keywords_file = folder / f"{self.spec['labels']}.keywords.txt"
        self.keywords = [row[0] for row in read_tsv(self.keywords_file)]
        self.items: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for reel, start, end in read_tsv(folder / "items.tsv"):
            if reel.startswith(tuple(self.spec["audio"])):
                self.items[reel].append((float(start), float(end)))

    def load(self, reel: str) -> Audio:
        audio, rate = soundfile.read(next(self.folder.glob(f"audio/{reel}.*")), dtype="float32")
        return audio if rate == RATE else soxr.resample(audio, rate, RATE)

    def prepare(self, cache: Path) -> Path:
        sizes = sorted((path.name, path.stat().st_size) for path in self.folder.glob("audio/*/*"))
        version = hashlib.sha1(repr((self.spec, self.keywords, self.items, sizes)).encode()).hexdigest()
        target = cache / f"{self.name}-{version[:8]}"
        if not (target / "keywords.txt").exists():
            target.mkdir(parents=True, exist_ok=True)
            noise = self.noise() if "snr_db" in self.spec else None
            for reel in self.items:
                audio = self.load(reel)
                if "rt60_s" in self.spec:
                    audio = self.add_room(reel, audio)
                if noise is not None:
                    audio = self.add_noise(reel, audio, noise)
                self.write(target / f"{reel.replace('/', '_')}.wav", audio)
            shutil.copyfile(self.keywords_file, target / "keywords.txt")
        return target

    def noise(self) -> Audio:
        """Recorded noise, or a minute of each speaker that the set's `noise` names."""
        if "noise" not in self.spec:
            return self.load("noise/all")[:-RATE]
        reels = sorted(reel for reel in self.items if reel.startswith(self.spec["noise"]))
        return np.concatenate([self.load(reel)[: 60 * RATE] for reel in reels])

    def add_room(self, reel: str, audio: Audio) -> Audio:
        """A simulated room whose decaying echoes carry as much energy as the direct sound."""
        length = int(self.spec["rt60_s"] * RATE)
        echoes = np.random.default_rng(zlib.crc32(reel.encode())).normal(size=length) * np.logspace(
            0, -3, length
        )
        response = np.concatenate([[1.0], np.zeros(80), echoes / np.linalg.norm(echoes)]) / 2
        return signal.oaconvolve(audio, response)[: len(audio)].astype(np.float32)

    def add_noise(self, reel: str, audio: Audio, noise: Audio) -> Audio:
        """Sets each utterance's loudest frame `snr_db` above the loudest frame of its noise."""
        noise = np.resize(np.roll(noise, zlib.crc32(reel.encode()) % len(noise)), len(audio))
        cuts = [int(end * RATE) for _, end in self.items[reel][:-1]]
        for speech, under in zip(np.split(audio, cuts), np.split(noise, cuts), strict=True):
            ratio = loudest_frame(speech) / loudest_frame(under)
            speech += under * np.sqrt(ratio / 10 ** (self.spec["snr_db"] / 10))
            speech /= max(1.0, np.abs(speech).max())
        return audio

    def write(self, path: Path, audio: Audio) -> None:
        if self.spec.get("telephone"):
            band = signal.butter(6, [300, 3400], "band", fs=8000, output="sos")
            line = signal.sosfilt(band, soxr.resample(audio, RATE, 8000))
            soundfile.write(path, np.clip(line, -1, 1), 8000, subtype="ULAW")
        else:
            soundfile.write(path, np.clip(audio, -1, 1), RATE, subtype="PCM_16")

    def score(self, lines: list[str], skip: float) -> dict[str, object]:
        """`skip` is the leading share of each stream that is left unscored."""
        begin = {reel: spans[int(skip * len(spans))][0] for reel, spans in self.items.items()}
        hours = sum(spans[-1][1] - begin[reel] for reel, spans in self.items.items()) / 3600
        truth: dict[tuple[str, str], list[Occurrence]] = defaultdict(list)
        totals, twins = dict.fromkeys(self.keywords, 0), {}
        for reel, keyword, start, end, kind in read_tsv(self.folder / f"{self.spec['labels']}.truth.tsv"):
            if kind == "twin":  # the utterance has a phrase that is one phone away from the keyword
                twins[keyword] = (reel, self.items[reel].index((float(start), float(end))))
                continue
            counts = kind == "hit" and float(start) >= begin[reel]
            truth[reel, keyword].append(Occurrence(float(start), float(end), counts))
            totals[keyword] += counts
        outcomes, repeats = self.judge([json.loads(line) for line in lines if line.strip()], truth, begin)
        figures = detection_figures(outcomes, totals, hours) | {"repeats": repeats}
        if twins:
            figures = twin_figures(outcomes, twins, sum(totals.values()))
        if self.spec.get("isolated"):
            figures |= self.rejection_figures(outcomes, truth, begin, sum(totals.values()))
        return {"set": self.name, "hours": round(hours, 2), "occurrences": sum(totals.values())} | figures

    def judge(
        self, detections: list[dict], truth: dict[tuple[str, str], list[Occurrence]], begin: dict[str, float]
    ) -> tuple[list[Outcome], int]:
        """Most confident first, and the number of repeats: further detections of one occurrence."""
        outcomes, repeats = [], 0
        starts = {reel: np.array([start for start, _ in spans]) for reel, spans in self.items.items()}
        for found in sorted(detections, key=lambda d: -(d.get("confidence") or 0.0)):
            reel, keyword, end = Path(found["file"]).stem.replace("_", "/", 1), found["keyword"], found["end"]
            near = [o for o in truth[reel, keyword] if o.start <= end <= o.end + LATE_S]
            near.sort(key=lambda o: (end < o.start + SHORTEST_S, -o.start))  # the latest that can have ended
            match = next((o for o in near if o.counts and not o.found), None)
            if end < begin[reel] or (match is None and near):
                repeats += any(o.found for o in near)
                continue
            item = (reel, int(np.searchsorted(starts[reel], end - 0.1)) - 1)
            confidence = found.get("confidence") or 0.0
            if match is None:
                outcomes.append(Outcome(keyword, confidence, False, item))
                continue
            match.found = True
            delay = found["decided"] - match.end if "decided" in found else None
            outcomes.append(Outcome(keyword, confidence, True, item, abs(end - match.end), delay))
        return outcomes, repeats

    def rejection_figures(
        self,
        outcomes: list[Outcome],
        truth: dict[tuple[str, str], list[Occurrence]],
        begin: dict[str, float],
        total: int,
    ) -> dict[str, object]:
        """Right keywords accepted, against the share of other words that are accepted too."""
        said = {(reel, o.start) for (reel, _), occurrences in truth.items() for o in occurrences}
        others = {
            (reel, i)
            for reel, spans in self.items.items()
            for i, (start, _) in enumerate(spans)
            if start >= begin[reel] and (reel, start) not in said
        }
        best: dict[tuple[str, int], Outcome] = {}
        for outcome in outcomes:
            best.setdefault(outcome.item, outcome)
        ranked = [o for o in best.values() if o.hit or o.item in others]
        figures: dict[str, object] = {
            f"accepted_at_{percent}%_oov": percentage(hits_within(ranked, len(others) * percent / 100), total)
            for percent in (1, 10)
        }
        right = [o.confidence for o in ranked if o.hit]
        floor = right[int(0.9 * total)] if len(right) > int(0.9 * total) else None
        passed = len(others) if floor is None else sum(not o.hit and o.confidence >= floor for o in ranked)
        return figures | {"oov_caught_at_10%_rejected": percentage(len(others) - passed, len(others))}


def percentage(part: float, whole: float) -> float:
    return round(100 * part / whole, 2)


def hits_within(ranked: list[Outcome], false_alarms: float) -> int:
    """Hits above the lowest threshold that lets through no more than `false_alarms`."""
    wrong = [o.confidence for o in ranked if not o.hit]
    floor = wrong[int(false_alarms)] if len(wrong) > int(false_alarms) else -np.inf
    return sum(o.hit and o.confidence > floor for o in ranked)


def detection_figures(ranked: list[Outcome], totals: dict[str, int], hours: float) -> dict[str, object]:
    total, keyword_hours = sum(totals.values()), hours * len(totals)
    hits = [o for o in ranked if o.hit]
    figures: dict[str, object] = {
        "missed": percentage(total - len(hits), total),
        "fa_per_keyword_hour": round((len(ranked) - len(hits)) / keyword_hours, 3),
    }
    for rate in (0.2, 1):
        figures[f"missed_at_{rate}"] = percentage(total - hits_within(ranked, rate * keyword_hours), total)
    each = {k: hits_within([o for o in ranked if o.keyword == k], 0.2 * hours) for k in totals}
    figures["missed_at_0.2_tuned"] = percentage(total - sum(each.values()), total)
    if len(totals) <= 6:
        figures["by_keyword"] = {k: percentage(n - each[k], n) for k, n in totals.items() if n}
    worst = max(sum(not o.hit and o.keyword == k for o in ranked) for k in totals)
    figures["worst_keyword_fa"] = round(worst / hours, 2)
    figures["fom"] = percentage(sum(hits_within(ranked, r * keyword_hours) for r in range(1, 11)), 10 * total)
    wrong = np.sort([o.confidence for o in ranked if not o.hit])
    if hits and len(wrong):
        right = [o.confidence for o in hits]
        below = np.searchsorted(wrong, right, "left") + np.searchsorted(wrong, right, "right")
        figures["auc"] = round(float(below.mean() / 2 / len(wrong)), 4)
    if hits:
        figures["median_end_error_s"] = round(float(np.median([o.end_error_s for o in hits])), 3)
    if delays := [o.delay_s for o in hits if o.delay_s is not None]:
        figures["delay_s_50_95"] = np.percentile(delays, [50, 95]).round(3).tolist()
    return figures


def twin_figures(ranked: list[Outcome], twins: dict[str, tuple[str, int]], total: int) -> dict[str, object]:
    """Phrases found, against keywords that fired on a phrase that is one phone away from them."""
    fooled = {o.keyword: o.confidence for o in reversed(ranked) if twins.get(o.keyword) == o.item}
    right, wrong = np.array([o.confidence for o in ranked if o.hit]), np.array(list(fooled.values()))
    errors = [max(1 - (right >= t).sum() / total, (wrong >= t).sum() / len(twins)) for t in right]
    return {
        "missed": percentage(total - len(right), total),
        "twins_accepted": percentage(len(wrong), len(twins)),
        "equal_error": percentage(float(min(errors, default=1)), 1),
    }


def run_timed(call: list[str | Path]) -> tuple[str, float]:
    """The command's output, and its CPU seconds with those of every worker process."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(call, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, used.ru_utime + used.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    own, command = sys.argv[1:], []
    if "--" in own:
        own, command = own[: own.index("--")], own[own.index("--") + 1 :]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["prepare", "run", "score"])
    parser.add_argument("set")
    parser.add_argument("detections", nargs="?", type=Path, help="read by score; written by run")
    parser.add_argument("--sets", type=Path, required=True, help="the folder of test sets")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/kwsbench")
    parser.add_argument("--skip", type=float, default=0.0, help="leading share of each stream left unscored")
    args = parser.parse_intermixed_args(own)
    test = TestSet(args.sets, args.set)
    if args.action == "score":
        print(json.dumps(test.score(args.detections.read_text(encoding="utf-8").splitlines(), args.skip)))
        return
    folder = test.prepare(args.cache)
    if args.action == "prepare":
        print(folder)
        return
    files = sorted(folder.glob("*.wav"))
    output, cpu_s = run_timed([*command, "--keywords", folder / "keywords.txt", *files])
    if args.detections:
        args.detections.write_text(output, encoding="utf-8")
    cpu = percentage(cpu_s, sum(soundfile.info(f).duration for f in files))
    print(json.dumps(test.score(output.splitlines(), args.skip) | {"cpu_percent_of_core": cpu}))


if __name__ == "__main__":
    main()
