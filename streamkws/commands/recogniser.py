"""Which command an utterance is, and the rejection paper's two measures of whether it is one at all."""

from typing import NamedTuple

import numpy as np

from streamkws.arrays import Floats, Ints, Longs
from streamkws.confidence.evidence import Evidence
from streamkws.confidence.rivals import Contest, contest_of
from streamkws.first_stage import FirstStage
from streamkws.search.graph import build_graph
from streamkws.search.viterbi import best_paths, from_the_start, trace_back

N_BEST = 5


class Recognition(NamedTuple):
    commands: Longs  # the N best, best first
    log_odds: Floats  # of each, against the best explanation by ordinary words
    evidence: Evidence  # for the best
    sub_word: float
    online_garbage: float
    contest: Contest  # of the best with its rivals


class Recogniser:
    def __init__(self, stage: FirstStage) -> None:
        self._stage = stage
        self._graph = build_graph(stage.phrases, stage.model.states.per_phone, pause_at_ends=True)
        self._exits = np.flatnonzero(self._graph.is_last)
        self._first_exits = np.searchsorted(self._graph.label[self._exits], range(len(stage.targets)))
        self._same_kind = stage.model.kinds[:, None] == stage.model.kinds

    def totals(self, logits: Floats) -> Floats:
        """The score of each command's best path, which is minus infinity if the command is too long."""
        return self._search(self._stage.examiner.scaled_scores(logits))[0]

    def recognise(self, logits: Floats, command: int | None = None) -> Recognition | None:
        """`logits` cover the utterance and some pause around it. None if no command is short enough.

        A `command` that is given comes first, whatever its rank.
        """
        examiner = self._stage.examiner
        scores, entry = examiner.scaled_scores(logits), from_the_start(len(logits))
        totals, came_from, tokens = self._search(scores)
        best = np.argsort(-totals, kind="stable")[: min(N_BEST, np.isfinite(totals).sum())]
        if command is not None:
            best = np.append(command, best[best != command])[:N_BEST]
        if not len(best):
            return None
        target = self._stage.targets[best[0]]
        log_odds = totals[best] - np.float32(examiner.explain(scores, entry, target.homophones)[1])
        exits = self._exits[self._graph.label[self._exits] == best[0]]
        nodes = trace_back(came_from, len(logits) - 1, exits[tokens[exits].argmax()])
        evidence = examiner.along(self._graph, nodes, logits).with_odds(float(log_odds[0]), target)
        ratios = self._sub_word(evidence, scores), _online_garbage(log_odds, evidence)
        contest = contest_of(self._stage.model, scores, evidence, self._stage.ways[best[0]], alone=True)
        return Recognition(best, log_odds, evidence, *ratios, contest)

    def _search(self, scores: Floats) -> tuple[Floats, Ints, Floats]:
        _, _, came_from, tokens = best_paths(self._graph, scores, from_the_start(len(scores)))
        return np.maximum.reduceat(tokens[self._exits], self._first_exits), came_from, tokens

    def _sub_word(self, evidence: Evidence, scores: Floats) -> float:
        """Equation 7: each phone's likelihood, against that of all consonants or of all vowels."""
        so_far = np.pad(self._stage.examiner.scorer.by_phone(scores), ((1, 0), (0, 0))).cumsum(axis=0)
        segments = so_far[evidence.stops] - so_far[evidence.starts]
        rivals = np.logaddexp.reduce(np.where(self._same_kind[evidence.phones], segments, -np.inf), axis=1)
        return float((segments[np.arange(len(segments)), evidence.phones] - rivals).sum())


def _online_garbage(log_odds: Floats, evidence: Evidence) -> float:
    """Equation 10, with the mean of the likelihoods.

    Ordinary words are always among the N best, with log odds of 0, since a short list says little.
    """
    garbage = np.logaddexp.reduce(log_odds[1:], initial=0) - np.log(len(log_odds))
    return float((log_odds[0] - garbage) / (evidence.stops[-1] - evidence.starts[0]))
