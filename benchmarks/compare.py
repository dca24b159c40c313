"""Accuracy, delivered false alarms, delay and CPU time on the test sets, beside the rivals in one run.

python benchmarks/compare.py SETS [--rivals PYTHON --sherpa-model DIR] [--only read wake]
"""

import argparse
import json
import sys
from pathlib import Path

import soundfile
from kwsbench import TestSet, run_timed

SETS = ("wake", "wake-phone", "read", "read-phone", "read-far", "libri20", "mandarin-phone")
COMMAND_SETS = ("commands", "commands200", "digits")
TIMED_BESIDE_RIVALS = ("wake", "read")
BUDGETS = (0.2, 2)
AS_IF_LIVE = ("--candidates", "--block-ms", "80")
RIVALS = Path(__file__).parent / "rivals"

# (set, verifier, figure): the most that it may be, or the least.
TARGETS = {
    ("wake", "off", "missed_at_0.2_tuned"): 20,
    ("wake", "off", "missed_at_0.2"): 15,
    ("wake", "off", "cpu_ratio"): 0.25,
    ("read", "off", "fom"): 90,
    ("read", "off", "missed_at_1"): 13,
    ("read", "off", "cpu_ratio"): 0.5,
    ("read-phone", "off", "fom"): 85,
    ("wake", "on", "missed_at_0.2"): 5,
    ("wake", "on", "cpu_ratio"): 0.5,
    ("wake", "on", "files_cpu_ratio"): 0.25,
    ("wake-phone", "on", "missed_at_0.2"): 10,
    ("read", "on", "missed_at_1"): 3,
    ("read", "on", "missed_at_0.2"): 8,
    ("read", "on", "cpu_ratio"): 0.75,
    ("read", "on", "files_cpu_ratio"): 0.25,
    ("read-phone", "on", "missed_at_1"): 5,
    ("read-far", "on", "missed_at_1"): 10,
    ("libri20", "on", "missed_at_1"): 3,
    ("mandarin-phone", "on", "fom"): 90,
    ("mandarin-phone", "off", "fom"): 75,
    ("commands", "on", "accepted_at_1%_oov"): 98.5,
    ("commands200", "on", "oov_caught_at_10%_rejected"): 96,
    ("digits", "on-adapt", "later_accepted_at_1%_oov"): 90,
    ("digits", "on-adapt", "later_accepted_at_10%_oov"): 97,
}
SKIP = 0.33  # of each file, for the "later" figures
LATER = ("missed_at_0.2", "missed_at_1", "accepted_at_1%_oov", "accepted_at_10%_oov")
AT_A_BUDGET = (
    "missed",
    "fa_per_keyword_hour",
    "worst_keyword_fa",
    "repeats",
    "median_end_error_s",
    "delay_s_50_95",
)


def measure(test, folder, command):
    files = sorted(folder.glob("*.wav"))
    output, cpu_s = run_timed([*command, "--keywords", folder / "keywords.txt", *files])
    lines = output.splitlines()
    cpu_percent = 100 * cpu_s / sum(soundfile.info(file).duration for file in files)
    return test.score(lines, 0) | {"cpu_percent_of_core": round(cpu_percent, 3)}, lines


def at_budget(test, lines, budget):
    """A budget accepts the candidates whose own `fa_per_hour` is within it."""
    figures = test.score([line for line in lines if json.loads(line)["fa_per_hour"] <= budget], 0)
    return {name: figures.get(name) for name in AT_A_BUDGET}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--only", nargs="+", choices=SETS + COMMAND_SETS, default=SETS + COMMAND_SETS)
    parser.add_argument("--verifier", nargs="+", choices=["off", "on"], default=["off", "on"])
    parser.add_argument("--adapt", action="store_true", help="adapt along each file")
    parser.add_argument("--model", help="a model folder in place of the shipped one")
    parser.add_argument("--rivals", help="the Python of an environment with rivals/requirements.txt")
    parser.add_argument("--sherpa-model")
    parser.add_argument("--save", type=Path, help="a folder for the detections")
    args = parser.parse_args()
    if bool(args.rivals) != bool(args.sherpa_model):
        parser.error("--rivals and --sherpa-model go together")
    spot = [sys.executable, "-m", "streamkws", "spot", "--json"]
    spot += ["--model", args.model] if args.model else []
    spot += ["--adapt"] if args.adapt else []
    run_timed([*spot, "-k", "warm the caches", "--demo", "--verifier", args.verifier[-1]])

    shortfalls = []
    for name in args.only:
        test = TestSet(args.sets, name)
        folder = test.prepare(Path.home() / ".cache/kwsbench")
        rivals = {}
        if args.rivals and name in TIMED_BESIDE_RIVALS:
            commands = {"sherpa-onnx": [RIVALS / "peer_sherpa.py", "--model", args.sherpa_model]}
            commands |= {"Porcupine": [RIVALS / "peer_porcupine.py"]} if name == "wake" else {}
            for rival, command in commands.items():
                rivals[rival], _ = measure(test, folder, [args.rivals, *command])
                print(json.dumps({"spotter": rival} | rivals[rival]), flush=True)
        for verifier in args.verifier:
            mode = ["--commands"] if name in COMMAND_SETS else []
            mode += ["--language", "zh"] if name.startswith("mandarin") else []
            variant = f"{verifier}-adapt" if args.adapt else verifier
            figures, lines = measure(test, folder, [*spot, *mode, *AS_IF_LIVE, "--verifier", verifier])
            if rivals:
                as_files, _ = measure(test, folder, [*spot, "--jobs", "1", "--verifier", verifier])
                figures["files_cpu_percent_of_core"] = as_files["cpu_percent_of_core"]
                for way in ("", "files_"):
                    ratio = (
                        figures[f"{way}cpu_percent_of_core"] / rivals["sherpa-onnx"]["cpu_percent_of_core"]
                    )
                    figures[f"{way}cpu_ratio"] = round(ratio, 3)
            figures |= {f"budget_{budget}": at_budget(test, lines, budget) for budget in BUDGETS}
            figures |= {
                f"later_{key}": value for key, value in test.score(lines, SKIP).items() if key in LATER
            }
            print(json.dumps({"spotter": "streamkws", "verifier": variant} | figures), flush=True)
            if args.save:
                (args.save / f"{name}-{variant}.jsonl").write_text("\n".join(lines), encoding="utf-8")
            for figure, value in figures.items():
                target = TARGETS.get((name, variant, figure))
                if target is not None and (
                    value > target if "missed" in figure or "cpu" in figure else value < target
                ):
                    shortfalls.append(f"{name}, verifier {variant}: {figure} is {value}, the target {target}")
    sys.exit("\n".join(shortfalls) or None)


if __name__ == "__main__":
    main()
