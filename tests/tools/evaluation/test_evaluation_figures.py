import importlib.util
import itertools
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from streamkws.corpora import Label, Utterance
from streamkws.corpora.occurrences import Occurrence
from streamkws.tools.evaluation.figures import count_interval, figures_of, rejection_figures, share_interval
from streamkws.tools.evaluation.matching import TimedDetection, UtteranceResult, match
from streamkws.tools.evaluation.mistakes import Mistake, worst

_spec = importlib.util.spec_from_file_location(
    "kwsbench", Path(__file__).parents[3] / "benchmarks/kwsbench.py"
)
kwsbench = sys.modules["kwsbench"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(kwsbench)

KEYWORDS = ["go", "stop", "left"]


def made_up_reel(name, rng):
    """Items of which some are a keyword; detections near them and elsewhere, with many ties."""
    edges = np.cumsum([0, *rng.choice([0.3, 0.8, 2, 100], 120)]).round(2).tolist()
    labels = [
        Label(str(rng.choice([*KEYWORDS, "other"])), start, end, bool(rng.random() < 0.9))
        for start, end in itertools.pairwise(edges)
    ]
    detections = [
        TimedDetection(
            keyword, 0, label.end_s + rng.choice([-0.15, 0, 0.5, 1, 1.1]), round(rng.normal(right), 1)
        )
        for label in labels[:-5]
        for keyword in KEYWORDS * 2
        if rng.random() < (0.8 if (right := keyword == label.phrase) else 0.1)
    ]
    said = [Occurrence(*label) for label in labels if label.phrase in KEYWORDS]
    return UtteranceResult(Utterance(Path(name), "", labels=tuple(labels)), edges[-1], said, detections)


@pytest.mark.parametrize("seed", range(20))
def test_the_figures_are_the_benchmarks(tmp_path, seed):
    rng = np.random.default_rng(seed)
    results = {reel: made_up_reel(reel.replace("/", "_"), rng) for reel in ("a/1", "a/2")}
    items = [(reel, *label[1:3]) for reel, each in results.items() for label in each.utterance.labels]
    truth = [
        (reel, *said[:3], "hit" if said.counts else "ignore")
        for reel in results
        for said in results[reel].occurrences
    ]
    for name, rows in (("items.tsv", items), ("s.truth.tsv", truth), ("s.keywords.txt", zip(KEYWORDS))):
        (tmp_path / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    (tmp_path / "sets.json").write_text(json.dumps({"s": {"audio": ["a"], "labels": "s", "isolated": True}}))
    lines = [
        json.dumps(
            {"file": str(each.utterance.audio), "keyword": keyword, "end": end, "confidence": confidence}
        )
        for each in results.values()
        for keyword, _, end, confidence, *_ in each.detections
    ]
    expected = kwsbench.TestSet(tmp_path, "s").score(lines, 0)
    for name in ("set", "hours", "by_keyword"):
        del expected[name]

    reels = list(results.values())
    matches = match(reels)
    figures = figures_of(matches, KEYWORDS, sum(each.seconds for each in reels) / 3600)["overall"]
    figures |= rejection_figures(reels, matches)
    assert {name: figures[name] for name in expected} == expected
    shares, hit_rates = np.array(figures["paper_roc"]).T
    assert np.trapezoid(hit_rates / 100, shares) == pytest.approx(figures["paper_auc"], abs=0.03)


@pytest.mark.parametrize("count", [0, 3, 10])
def test_the_intervals_are_exact(count):
    assert share_interval(count, 10) == pytest.approx(tuple(scipy.stats.binomtest(count, 10).proportion_ci()))
    low, high = count_interval(count)
    assert scipy.stats.poisson.cdf(count, high) == pytest.approx(0.025)
    assert scipy.stats.poisson.sf(count - 1, low) == pytest.approx(0.025 if count else 1)


def test_one_keyword_cannot_fill_the_list_of_the_worst():
    examples = [Mistake(keyword, Path(), at, at, None) for at, keyword in enumerate("aaaab")]
    assert [each.start_s for each in worst(examples, 3)] == [0, 1, 4]
