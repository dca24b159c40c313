"""Whether the grades of `streamkws check` foretell the misses. docs/guides/keywords.md has the results.

grades.py test SETS DETECTIONS   on the test sets, from what `compare.py --save DETECTIONS` wrote
grades.py fit WORK               on held-out speech, by cross-validated fits to the tries in a work folder
"""

import argparse
import json
import sys
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from kwsbench import Occurrence, TestSet, read_tsv, run_timed
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import betabinom, mannwhitneyu, spearmanr

from streamkws.advice.grade import FITTED_BUDGETS, GRADES, RISK_LIMITS, Grader, Grading, Terms
from streamkws.model import Model, read_arrays
from streamkws.settings.spotting import SpotterSettings
from streamkws.training.grade_regression import Regression, Tries
from streamkws.training.grading_step import TRIES_FILE
from streamkws.training.runs import first_stage_of

BUDGET = SpotterSettings.fa_per_hour
FOLDS, STEM_LETTERS = 10, 5  # words with one stem share a fold
SIMULATIONS = 300
READ = ("read", "read-phone", "read-far")
GROUPS = {
    "en": (
        ("read", "libri20"),
        ("read-phone",),
        ("read-far",),
        READ,
        ("wake",),
        ("wake-phone",),
        ("read", "libri20", "wake", "commands", "digits"),
    ),
    "zh": (("mandarin-phone",),),
}
# A row for each keyword. `general` is its risk by the general weights, which know no model's states.
ROW = [("said", int), ("missed", int), ("risk", float), ("general", float), ("length", float)]


def correlation(risk, said, missed):
    return spearmanr(risk, missed / said).statistic if np.ptp(risk) else ""


def area(risk, said, missed):
    """The chance that a missed occurrence has a riskier keyword than a found one has."""
    lost, found = risk.repeat(missed), risk.repeat(said - missed)
    return mannwhitneyu(lost, found).statistic / len(lost) / len(found)


def ceiling(said, missed):
    """The mean correlation that the keywords' true miss rates would get, if those follow a beta law.

    It takes occurrences as independent, so it is too high where they share a speaker or a recording.
    """
    fitted = minimize(
        lambda log: -betabinom.logpmf(missed, said, *np.exp(log)).sum(), [0, 1], bounds=[(-5, 8)] * 2
    )
    rng = np.random.default_rng(0)
    rates = rng.beta(*np.exp(fitted.x), (SIMULATIONS, len(said)))
    return np.mean([correlation(each, said, rng.binomial(said, each)) for each in rates])


def print_row(*cells):
    print(f"| {' | '.join(f'{each:.2f}' if isinstance(each, float) else str(each) for each in cells)} |")


def print_heading():
    correlations = "Correlation (p)", "general", "length", "ceiling"
    print_row("Speech", "Verifier", "Keywords", *correlations, "AUC", "general", *GRADES)


def print_figures(name, mode, rows):
    counts = rows["said"], rows["missed"]
    own = spearmanr(rows["risk"], rows["missed"] / rows["said"])
    grades = [rows[np.digitize(rows["risk"], RISK_LIMITS) == rank] for rank in range(len(GRADES))]
    print_row(
        *(name, mode, len(rows), f"{own.statistic:.2f} ({own.pvalue:.1g})"),
        *(correlation(risk, *counts) for risk in (rows["general"], -rows["length"])),
        ceiling(*counts),
        *(area(rows[risk], *counts) for risk in ("risk", "general")),
        *(
            f"{100 * its['missed'].sum() / its['said'].sum():.1f} ({len(its)})" if len(its) else ""
            for its in grades
        ),
    )


def detections_of(test, folder, mode):
    """compare.py runs the isolated words in command mode, so here they are spotted."""
    if not test.spec.get("isolated"):
        return (folder / f"{test.name}-{mode}.jsonl").read_text(encoding="utf-8")
    if not (path := folder / f"{test.name}-spotted-{mode}.jsonl").exists():
        audio = sorted(test.prepare(Path.home() / ".cache/kwsbench").glob("*.wav"))
        spot = [sys.executable, "-m", "streamkws", "spot", "--json", "--verifier", mode]
        path.write_text(run_timed([*spot, "--keywords", test.keywords_file, *audio])[0], encoding="utf-8")
    return path.read_text(encoding="utf-8")


def rows_of(model, test, detections, verified):
    """By keyword, at the default budget."""
    truth, said = defaultdict(list), Counter()
    for reel, keyword, start, end, kind in read_tsv(test.folder / f"{test.spec['labels']}.truth.tsv"):
        truth[reel, keyword].append(Occurrence(float(start), float(end), kind == "hit"))
        said[keyword] += kind == "hit"
    accepted = [each for each in map(json.loads, detections.splitlines()) if each["fa_per_hour"] <= BUDGET]
    hits = Counter(each.keyword for each in test.judge(accepted, truth, defaultdict(float))[0] if each.hit)
    stage, rows = first_stage_of(model, list(+said)), {}
    graders = [Grader(stage, each(model), verified=verified) for each in (Grading.of, Grading.general)]
    for number, (keyword, count) in enumerate((+said).items()):
        asked = number, BUDGET, "telephone" in test.spec
        risks = [grader.grade(*asked).risk for grader in graders]
        rows[keyword] = np.array([count, count - hits[keyword], *risks, graders[0].terms(*asked).length])
    return rows


def on_test_sets(model, language, sets, folder):
    for names in GROUPS[language]:
        for mode in ("on", "off"):
            heard = defaultdict(
                dict
            )  # `libri20` is the same audio as `read`, and shares some of its keywords
            for test in (TestSet(sets, name) for name in names):
                for keyword, row in rows_of(
                    model, test, detections_of(test, folder, mode), mode == "on"
                ).items():
                    heard[keyword].setdefault(test.name.replace("libri20", "read"), row)
            rows = [pooled(np.array(list(each.values()))) for each in heard.values()]
            print_figures(", ".join(names), mode, np.array(rows, ROW))


def pooled(rows):
    """One keyword's rows as one."""
    return *rows[:, :2].sum(axis=0), *np.average(rows[:, 2:], axis=0, weights=rows[:, 0])


def on_held_out(model, work):
    """Only the wideband tries are scored, so that the telephone's misses do not flatter the figures."""
    tries = read_arrays(work / TRIES_FILE, Tries)
    regression = Regression(model, tries)
    folds = np.array([zlib.crc32(phrase[:STEM_LETTERS].encode()) % FOLDS for phrase in tries.phrases])

    def predicted(coefficients):
        return (regression.design @ coefficients).reshape(regression.missed.shape)[
            ..., FITTED_BUDGETS.index(BUDGET)
        ]

    fits = [predicted(np.concatenate(regression.fit(folds != fold))) for fold in range(FOLDS)]
    risk = expit(np.array(fits)[folds, np.arange(len(folds))])
    general = expit(predicted(np.concatenate(Grading.general(model))))
    length = predicted(np.eye(1, regression.design.shape[1], Terms._fields.index("length"))[0])
    columns = np.stack([np.ones_like(risk), tries.fa_per_hour > BUDGET, risk, general, length], axis=2)
    places = defaultdict(list)
    for place in np.flatnonzero(~tries.narrowband):
        places[tries.phrases[place]].append(place)
    for verified in reversed(range(risk.shape[1])):
        rows = np.array([pooled(columns[own, verified]) for own in places.values()], ROW)
        mode, six = "on" if verified else "off", rows["length"] == 0
        print_figures("held out", mode, rows)
        print_figures("held out, six phones", mode, rows[six])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["test", "fit"])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--language", choices=GROUPS, default="en")
    parser.add_argument("--model", type=Path, help="for fit: the model that the training made")
    args = parser.parse_args()
    model: Model = SpotterSettings(language=args.language, model=args.model).load_model()
    print_heading()
    if args.action == "test":
        on_test_sets(model, args.language, *args.folders)
    else:
        on_held_out(model, *args.folders)


if __name__ == "__main__":
    main()
