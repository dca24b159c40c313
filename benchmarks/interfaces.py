"""Time and memory of every feature through every interface, on speech made from random words.

python benchmarks/interfaces.py [--sizes small large tenfold] [--only WORD...]

It needs Linux and what the tests need, and it ends by naming the targets that it missed.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))  # for the rigs

from timing import api, commands, daemon
from timing.cost import Failed
from timing.inputs import SIZES, Inputs

LONGEST_S = {"--help": 0.2, "spot, short": 1.5, "spot, first start": 20, "spot, first start, verifier": 20}
LEAST_TIMES_SHERPA = 4
RIVAL_SIZE = "large"  # at the small one both programs are mostly starting, and its adapter loads whole files
MOST_GROWTH = 15  # of CPU time, for ten times the input
MOST_MORE_MB = 20  # for ten times the audio
FLAT = ("spot, one file", "spot, pipe", "api, feed", "serve, ")


def shortfalls(costs):
    for (name, size), cost in costs.items():
        if cost.wall_s > LONGEST_S.get(name, math.inf):
            yield f"{name} takes {cost.wall_s:.2f} s; the target is {LONGEST_S[name]} s"
        if size == "tenfold" and (usual := costs.get((name, "large"))):
            if cost.cpu_s > MOST_GROWTH * usual.cpu_s + 0.1:
                yield f"{name} takes {cost.cpu_s / usual.cpu_s:.0f} times as long for ten times the input"
            if name.startswith(FLAT) and cost.peak_mb > usual.peak_mb + MOST_MORE_MB:
                yield f"{name} takes {cost.peak_mb - usual.peak_mb:.0f} MB more for ten times the audio"
        rival = costs.get((commands.SHERPA, size))
        if rival and name == "spot, one file, verifier" and rival.cpu_s < LEAST_TIMES_SHERPA * cost.cpu_s:
            yield f"spot is {rival.cpu_s / cost.cpu_s:.1f} times as fast as sherpa-onnx at the {size} size"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="cases whose name holds one")
    parser.add_argument("--seed", type=int, default=0, help="another one gives other words")
    parser.add_argument("--rivals", metavar="PYTHON", help="as for compare.py")
    parser.add_argument("--sherpa-model", metavar="DIR")
    args = parser.parse_args()
    if bool(args.rivals) != bool(args.sherpa_model):
        parser.error("--rivals and --sherpa-model go together")
    cases = commands.CASES | api.CASES | daemon.CASES
    if args.rivals:
        cases[commands.SHERPA] = lambda inputs: commands.sherpa(inputs, args.rivals, args.sherpa_model)
    else:
        print("without --rivals, the speed against sherpa-onnx is not checked")

    costs, failures = {}, []
    print(f"{'case':34}{'size':9}{'wall s':>8}{'CPU s':>8}{'audio s':>9}{'x real time':>13}{'peak MB':>9}")
    for size in args.sizes:
        with tempfile.TemporaryDirectory(prefix="kws") as folder:
            inputs = Inputs(Path(folder), SIZES[size], args.seed)
            commands.warm_up(inputs)
            for name, case in (commands.STARTS | cases if size == args.sizes[0] else cases).items():
                if not any(word in name for word in args.only) or (
                    name == commands.SHERPA and size != RIVAL_SIZE
                ):
                    continue
                try:
                    cost = costs[name, size] = case(inputs)
                except Failed as error:
                    failures.append(f"{name}, {size}: {error}")
                else:
                    speed = f"{cost.audio_s:9.0f}{cost.audio_s / cost.cpu_s:13.0f}" if cost.audio_s else ""
                    times = f"{f'{cost.wall_s:.2f}' if cost.wall_s else '':>8}{cost.cpu_s:8.2f}"
                    print(f"{name:34}{size:9}{times}{speed:22}{cost.peak_mb:9.0f}", flush=True)
    sys.exit("\n".join([*failures, *shortfalls(costs)]) or None)


if __name__ == "__main__":
    main()
