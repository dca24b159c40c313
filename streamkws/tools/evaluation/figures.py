"""Computes the figures of an evaluation, as JSON. docs/reference/formats.md defines them."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.special

from streamkws.corpora import RecordingSide
from streamkws.tools.evaluation.matching import Matches, Outcome, UtteranceResult
from streamkws.tools.evaluation.saved import OVERRUN_S

OUTSIDE = 0.025  # the probability on either side of a 95 % interval
Figures = dict[str, Any]

CURVE_RATES = tuple(round(step * 10**power, 3) for power in (-2, -1, 0) for step in (1, 1.5, 2, 3, 4, 5, 7))
CURVE_RATES += (10, 15, 20)
CURVE_SHARES = (0, 0.002, 0.005, 0.01, 0.02, 0.03, *(step / 20 for step in range(1, 21)))


class Ranking:
    """The sorted confidences of the hits and of the false alarms, over which a threshold can be moved."""

    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        confidences: dict[bool, list[float]] = {True: [], False: []}
        for outcome in outcomes:
            confidences[outcome.target is not None].append(outcome.detection.confidence)
        self.hits, self.alarms = np.sort(confidences[True]), np.sort(confidences[False])

    def hits_within(self, false_alarms: float) -> int:
        """Counts the hits above the lowest threshold that lets through no more than so many false alarms."""
        if int(false_alarms) >= len(self.alarms):
            return len(self.hits)
        return len(self.hits) - int(self.hits.searchsorted(self.alarms[-1 - int(false_alarms)], "right"))

    def auc(self) -> float | None:
        """Returns the chance that a hit outranks a false alarm."""
        if not len(self.hits) or not len(self.alarms):
            return None
        below = self.alarms.searchsorted(self.hits, "left") + self.alarms.searchsorted(self.hits, "right")
        return float(below.mean() / 2 / len(self.alarms))


def share_interval(part: int, whole: int) -> tuple[float, float]:
    """Returns Clopper and Pearson's exact interval for a proportion."""
    low = scipy.special.betaincinv(part, whole - part + 1, OUTSIDE) if part else 0.0
    high = scipy.special.betaincinv(part + 1, whole - part, 1 - OUTSIDE) if part < whole else 1.0
    return float(low), float(high)


def count_interval(count: int) -> tuple[float, float]:
    """Returns Garwood's exact interval for the mean of a Poisson count."""
    low = scipy.special.gammaincinv(count, OUTSIDE) if count else 0.0
    return float(low), float(scipy.special.gammaincinv(count + 1, 1 - OUTSIDE))


def percentage(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def figures_of(matches: Matches, keywords: Sequence[str], hours: float) -> Figures:
    totals = Counter(target.said.keyword for target in matches.targets)
    outcomes: dict[str, list[Outcome]] = {keyword: [] for keyword in keywords}
    for outcome in matches.outcomes:
        outcomes[outcome.detection.keyword].append(outcome)
    rankings, total = [Ranking(own) for own in outcomes.values()], totals.total()
    tuned = sum(ranking.hits_within(0.2 * hours) for ranking in rankings)
    everything = Ranking(matches.outcomes)
    end_errors = [abs(found.end_s - target.said.end_s) for _, found, target in matches.outcomes if target]
    overall = _figures(matches.outcomes, total, hours * len(keywords)) | {
        "missed_at_0.2_tuned": percentage(total - tuned, total),
        "worst_keyword_fa": round(max(len(ranking.alarms) for ranking in rankings) / hours, 2),
        "repeats": matches.repeats,
        "doubtful": sum(target.said.doubtful for target in matches.targets),
        "paper_roc": [
            [share, percentage(everything.hits_within(share * len(everything.alarms)), total)]
            for share in CURVE_SHARES
        ],
        "median_end_error_s": round(float(np.median(end_errors)), 3) if end_errors else None,
    }
    each = [{"keyword": name} | _figures(own, totals[name], hours) for name, own in outcomes.items()]
    return {"hours": round(hours, 4), "overall": overall, "keywords": each}


def _figures(outcomes: list[Outcome], total: int, keyword_hours: float) -> Figures:
    ranking = Ranking(outcomes)
    auc = ranking.auc()

    def hits_at(rate: float) -> int:
        return ranking.hits_within(rate * keyword_hours)

    return {
        "occurrences": total,
        "accepted": _accepted(
            Ranking(each for each in outcomes if each.detection.accepted), total, keyword_hours
        ),
        "missed": percentage(total - len(ranking.hits), total),
        "fa_per_keyword_hour": round(len(ranking.alarms) / keyword_hours, 3),
        **{f"missed_at_{rate}": percentage(total - hits_at(rate), total) for rate in (0.2, 1)},
        "fom": percentage(sum(map(hits_at, range(1, 11))), 10 * total),
        "auc": None if auc is None else round(auc, 4),
        "paper_auc": None if auc is None else round(auc * len(ranking.hits) / total, 4),
        "roc": [[rate, percentage(hits_at(rate), total)] for rate in CURVE_RATES],
    }


def _accepted(ranking: Ranking, total: int, keyword_hours: float) -> Figures:
    hits, alarms = len(ranking.hits), len(ranking.alarms)
    return {
        "hits": hits,
        "hit_rate": percentage(hits, total),
        "hit_rate_95": [percentage(end, 1) for end in share_interval(hits, total)] if total else None,
        "false_alarms": alarms,
        "fa_per_keyword_hour": round(alarms / keyword_hours, 3),
        "fa_per_keyword_hour_95": [round(end / keyword_hours, 3) for end in count_interval(alarms)],
    }


def rejection_figures(results: Sequence[UtteranceResult], matches: Matches) -> Figures:
    """Returns command mode's figures. An utterance is a time label, or a recording or segment with none."""
    starts: dict[RecordingSide, list[float]] = defaultdict(list)
    for each in results:
        labels = each.utterance.labels
        starts[each.utterance.side] += (
            [label.start_s for label in labels] if labels else [each.utterance.start_s]
        )
    starts = {side: sorted(set(times)) for side, times in starts.items()}
    said = {(each.utterance.side, occurrence.start_s) for each in results for occurrence in each.occurrences}
    others = {(side, start) for side, times in starts.items() for start in times} - said
    best: dict[tuple[RecordingSide, float], Outcome] = {}
    for outcome in matches.outcomes:
        times = starts[outcome.side]
        at = bisect.bisect_left(times, outcome.detection.end_s - OVERRUN_S) - 1
        best.setdefault((outcome.side, times[max(at, 0)]), outcome)
    ranking = Ranking(outcome for item, outcome in best.items() if outcome.target or item in others)
    total, kept = len(matches.targets), int(0.9 * len(matches.targets))
    passed = (
        int((ranking.alarms >= ranking.hits[-1 - kept]).sum()) if len(ranking.hits) > kept else len(others)
    )
    accepted = {share: ranking.hits_within(len(others) * share / 100) for share in (1, 10)}
    return {
        "other_utterances": len(others),
        **{f"accepted_at_{share}%_oov": percentage(hits, total) for share, hits in accepted.items()},
        "oov_caught_at_10%_rejected": percentage(len(others) - passed, len(others)),
    }
