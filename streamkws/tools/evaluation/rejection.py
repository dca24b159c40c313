"""Command mode's figures: right commands accepted, against other utterances that are accepted too."""

import bisect
from collections import defaultdict
from collections.abc import Sequence

from streamkws.corpora import Side
from streamkws.tools.evaluation.figures import Figures, percentage
from streamkws.tools.evaluation.matching import Matches, Outcome
from streamkws.tools.evaluation.ranking import Ranking
from streamkws.tools.evaluation.records import Heard
from streamkws.tools.evaluation.saved import TAIL_S


def rejection_figures(heard: Sequence[Heard], matches: Matches) -> Figures:
    """Each time label is an utterance, whatever its phrase; so is each recording or segment that has none."""
    starts: dict[Side, list[float]] = defaultdict(list)
    for each in heard:
        labels = each.utterance.labels
        starts[each.utterance.side] += (
            [label.start_s for label in labels] if labels else [each.utterance.start_s]
        )
    starts = {side: sorted(set(times)) for side, times in starts.items()}
    said = {(each.utterance.side, occurrence.start_s) for each in heard for occurrence in each.occurrences}
    others = {(side, start) for side, times in starts.items() for start in times} - said
    best: dict[tuple[Side, float], Outcome] = {}
    for outcome in matches.outcomes:
        times = starts[outcome.side]
        at = bisect.bisect_left(times, outcome.finding.end_s - TAIL_S) - 1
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
