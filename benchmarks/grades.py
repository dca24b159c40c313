"""Whether the grades of `streamkws check` foretell the misses. docs/guides/keywords.md has the results.

grades.py test SETS DETECTIONS   on the test sets, from what `compare.py --save DETECTIONS` wrote
grades.py fit WORK               fits the grade's weights to the held-out runs in a training's work folder
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from kwsbench import Occurrence, TestSet, read_tsv
from scipy.special import expit
from scipy.stats import spearmanr

from streamkws.advice.grade import GRADES, WEIGHTS, Grader, Terms
from streamkws.model import CONFIDENCE_FILE, VERIFIER_CONFIDENCE_FILE, Confidence, Model, read_arrays
from streamkws.settings.spotting import SpotterSettings
from streamkws.training.effort import Effort
from streamkws.training.held_out import HeldOut
from streamkws.training.runs import Found, first_stage_of, rates_of
from streamkws.training.work import Work

BUDGET = SpotterSettings.fa_per_hour
FITTED_BUDGETS = (0.05, BUDGET, 1, 5)
MOST_WEIGHT = 10  # occurrences of one keyword, so that a few common words do not decide
FEWEST_RANKED = 8  # occurrences
GROUPS = (("read", "libri20"), ("read-phone",), ("read-far",), ("wake",), ("wake-phone",))


def confidence_of(model, verified):
    return read_arrays(model.folder / (VERIFIER_CONFIDENCE_FILE if verified else CONFIDENCE_FILE), Confidence)


def outcomes(test, path):
    """The occurrences and the hits of each keyword, at the default budget."""
    truth, said = defaultdict(list), Counter()
    for reel, keyword, start, end, kind in read_tsv(test.folder / f"{test.spec['labels']}.truth.tsv"):
        truth[reel, keyword].append(Occurrence(float(start), float(end), kind == "hit"))
        said[keyword] += kind == "hit"
    found = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    judged, _ = test.judge(
        [each for each in found if each["fa_per_hour"] <= BUDGET], truth, defaultdict(float)
    )
    hits = Counter(each.keyword for each in judged if each.hit)
    return {keyword: (count, hits[keyword]) for keyword, count in (+said).items()}


def test(model, sets, detections):
    print(f"| Sets | Verifier | Keywords | Rank correlation (p) | Of length alone | {' | '.join(GRADES)} |")
    for names in GROUPS:
        tests = [TestSet(sets, name) for name in names]
        for mode in ("on", "off"):
            known = {}
            for each in tests:
                known = outcomes(each, detections / f"{each.name}-{mode}.jsonl") | known
            calibration, narrowband = (
                confidence_of(model, mode == "on").calibration,
                "telephone" in tests[0].spec,
            )
            grader = Grader(first_stage_of(model, list(known)), calibration, verified=mode == "on")
            grades = [grader.grade(number, BUDGET, narrowband) for number in range(len(known))]
            shortness = [-grader.terms(number, BUDGET, narrowband).length for number in range(len(known))]
            said, hits = np.array(list(known.values())).T
            ranked = spearmanr([grade.risk for grade in grades], 1 - hits / said)
            cells = [", ".join(names), mode, len(known), f"{ranked.statistic:.2f} ({ranked.pvalue:.1g})"]
            cells.append(f"{spearmanr(shortness, 1 - hits / said).statistic:.2f}")
            for name in GRADES:
                own = np.array([grade.name == name for grade in grades])
                cells.append(
                    f"{100 - 100 * hits[own].sum() / said[own].sum():.1f} ({own.sum()})" if own.any() else ""
                )
            print(f"| {' | '.join(map(str, cells))} |")


def held_out_rows(model, folder, keywords):
    """For each keyword, stage and budget: its terms, its occurrences, the share missed, and its grade."""
    work = Work(folder, model.folder, Effort(), start=model.folder)
    speech, common = HeldOut(work.corpus, work.labels().word, work.lexicon), list(work.word_counts())
    for run in range(len(list(folder.glob("searched-*.npz")))):
        phrases = speech.keywords(keywords, common, np.random.default_rng([4, run]))
        stage, narrowband = first_stage_of(model, phrases), run % 2 == 1
        said = [speech.occurrences([phrase]) for phrase in phrases]
        for verified, name in enumerate(("searched", "verified")[: 1 + model.has_verifier]):
            (path,) = folder.glob(f"{name}-{run}-*.npz")
            found, confidence = read_arrays(path, Found), confidence_of(model, verified)
            if sum(said) != found.occurrences:
                raise SystemExit(f"{path} was made with other keywords; give the training's --keywords")
            hits = found.trials.where(found.trials.hit)
            hits = hits.where(hits.best_of_events(hits.scores(confidence.weights)))
            rates = rates_of(hits, hits.scores(confidence.weights), confidence)
            grader = Grader(stage, confidence.calibration, verified=bool(verified))
            for budget in FITTED_BUDGETS:
                passed = np.bincount(hits.keyword[rates <= budget], minlength=len(phrases))
                for k in np.flatnonzero(said):
                    asked = k, budget, narrowband
                    yield (
                        grader.terms(*asked),
                        said[k],
                        max(1 - passed[k] / said[k], 0),
                        grader.grade(*asked).name,
                    )


def fit(model, folder, keywords):
    terms, said, missed, grades = map(np.array, zip(*held_out_rows(model, folder, keywords), strict=True))
    weight, fitted = np.minimum(said, MOST_WEIGHT), np.zeros(len(WEIGHTS))
    for _ in range(20):  # Newton's method
        risk = expit(terms @ fitted)
        curvature = (terms.T * weight * risk * (1 - risk)) @ terms + 1e-6 * np.eye(len(fitted))
        fitted += np.linalg.solve(curvature, terms.T @ (weight * (missed - risk)))
    print("fitted:", Terms(*fitted.round(2).tolist()))
    columns = Terms(*terms.T)
    for verified in np.unique(columns.verified):
        own = (columns.verified == verified) & np.isclose(columns.log_budget, np.log(BUDGET))
        often = own & (said >= FEWEST_RANKED)
        ranked = spearmanr(terms[often] @ WEIGHTS, missed[often]).statistic
        print(f"shipped weights, verifier {verified:.0f}: rank correlation {ranked:.2f} over {often.sum()}")
        for name in GRADES:
            if (rows := own & (grades == name)).any():
                print(
                    f"  {name}: {np.average(missed[rows], weights=weight[rows]):.1%} missed of {rows.sum()}"
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["test", "fit"])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--keywords", type=int, default=Effort.keywords, help="in each held-out run")
    args = parser.parse_args()
    model: Model = SpotterSettings(model=args.model).load_model()
    if args.action == "test":
        test(model, *args.folders)
    else:
        fit(model, *args.folders, args.keywords)


if __name__ == "__main__":
    main()
