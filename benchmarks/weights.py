"""The ways to train the confidence, side by side on the same hypotheses, and a check of the calibration.

    python benchmarks/weights.py WORK_FOLDER MODEL_FOLDER PLOT.png [--runs N] [--keywords N]

It reads the recipe's runs over held-out speech. The first half of the runs train, and the second half, which
have other keyword lists and other noise, are scored. Needs the train extra and matplotlib.
"""

import argparse
from pathlib import Path

import numpy as np

from streamkws.training.confidence.discriminative import METHODS
from streamkws.training.confidence.steps import fit_confidence, keyword_runs
from streamkws.training.confidence.trials import Trials
from streamkws.training.sizes import RecipeSizes
from streamkws.training.work import WorkFolder

RATES = (0.02, 0.2, 2)


def roc(trials, scores, occurrences, keyword_hours):
    """False alarms per keyword and hour, the share of keywords found, and the paper's AUC."""
    seen = trials.best_of_events(scores)
    alarms, found = (trials.weight * ~trials.hit)[seen], trials.hit[seen].cumsum() / occurrences
    return alarms.cumsum() / keyword_hours, found, (found @ alarms) / alarms.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("work", "model", "plot"):
        parser.add_argument(name, type=Path)
    for size in ("runs", "keywords"):
        parser.add_argument(
            f"--{size}", type=int, default=getattr(RecipeSizes, size), help="as in the training"
        )
    args = parser.parse_args()
    work = WorkFolder(args.work, args.model, RecipeSizes(runs=args.runs, keywords=args.keywords))
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    print(
        "stage",
        "weights",
        "AUC",
        "missed at 0.2",
        "at 1",
        *(f"FA when asked {rate}" for rate in RATES),
        sep="\t",
    )
    for stage, panel in zip(("embedded", "verified"), panels, strict=True):
        runs = keyword_runs(work, verified=stage == "verified")
        training, scored = runs[: len(runs) // 2], runs[len(runs) // 2 :]
        trials = Trials.joined([run.trials for run in scored], [len(run.traits) for run in scored])
        totals = sum(run.occurrences for run in scored), sum(run.hours * len(run.traits) for run in scored)
        for method in METHODS:
            confidence = fit_confidence(training, method)
            scores = trials.scores(confidence.weights)
            curves = {method: scores}
            if method == "full":
                curves["full, calibrated"] = -trials.rates(confidence)
            for name, ranking in curves.items():
                alarms, found, auc = roc(trials, ranking, *totals)
                missed = 100 - 100 * np.interp([0.2, 1], alarms, found)
                delivered = alarms[np.searchsorted(np.sort(-ranking[trials.best_of_events(ranking)]), RATES)]
                shown = delivered.round(3) if "calibrated" in name else ()
                print(stage, name, f"{auc:.3f}", *missed.round(1), *shown, sep="\t", flush=True)
                panel.semilogx(alarms, 100 * found, label=name, linewidth=1.2)
        panel.set(title=stage, xlim=(0.05, 20), ylim=(20, 100), xlabel="false alarms per keyword and hour")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("keywords found, %")
    panels[1].legend(loc="lower right")
    figure.savefig(args.plot, dpi=90)


if __name__ == "__main__":
    main()
