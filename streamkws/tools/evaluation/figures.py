"""The figures of an evaluation, as JSON. docs/reference/formats.md defines them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamkws.tools.evaluation.matching import Matches, Outcome
from streamkws.tools.evaluation.ranking import Ranking, count_interval, share_interval

Figures = dict[str, Any]

CURVE_RATES = tuple(round(step * 10**power, 3) for power in (-2, -1, 0) for step in (1, 1.5, 2, 3, 4, 5, 7))
CURVE_RATES += (10, 15, 20)
CURVE_SHARES = (0, 0.002, 0.005, 0.01, 0.02, 0.03, *(step / 20 for step in range(1, 21)))


def percentage(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def figures_of(matches: Matches, keywords: Sequence[str], hours: float) -> Figures:
    totals = Counter(target.said.keyword for target in matches.targets)
    outcomes: dict[str, list[Outcome]] = {keyword: [] for keyword in keywords}
    for outcome in matches.outcomes:
        outcomes[outcome.finding.keyword].append(outcome)
    rankings, total = [Ranking(own) for own in outcomes.values()], totals.total()
    tuned = sum(ranking.hits_within(0.2 * hours) for ranking in rankings)
    everything = Ranking(matches.outcomes)
    overall = _figures(matches.outcomes, total, hours * len(keywords)) | {
        "missed_at_0.2_tuned": percentage(total - tuned, total),
        "worst_keyword_fa": round(max(len(ranking.alarms) for ranking in rankings) / hours, 2),
        "repeats": matches.repeats,
        "doubtful": sum(target.said.doubtful for target in matches.targets),
        "paper_roc": [
            [share, percentage(everything.hits_within(share * len(everything.alarms)), total)]
            for share in CURVE_SHARES
        ],
        **_timing(matches.outcomes),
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
            Ranking(each for each in outcomes if each.finding.accepted), total, keyword_hours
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


def _timing(outcomes: list[Outcome]) -> Figures:
    errors = [abs(found.end_s - target.said.end_s) for _, found, target in outcomes if target]
    return {"median_end_error_s": round(float(np.median(errors)), 3) if errors else None}
