"""Recognises which command an utterance is, and takes the rejection paper's measures of it."""

from typing import NamedTuple

import numpy as np

from streamkws.arrays import Floats, Ints, Longs
from streamkws.confidence.features import ConfidenceFeatures
from streamkws.confidence.rivals import Contest
from streamkws.pipeline.first_stage import FirstStage
from streamkws.search.graph import build_graph
from streamkws.search.viterbi import best_paths, from_the_start, trace_back

N_BEST = 5


class Recognition(NamedTuple):
    """The best commands for one utterance, and the measures of the first."""

    commands: Longs  # the N best, best first
    log_odds: Floats  # of each, against the best explanation by ordinary words
    features: ConfidenceFeatures  # for the best
    sub_word: float
    online_garbage: float
    contest: Contest  # of the best with its rivals


class Recogniser:
    """Aligns every command with a whole utterance, by Viterbi search."""

    def __init__(self, stage: FirstStage) -> None:
        self.stage = stage
        self._graph = build_graph(stage.phrases, stage.model.states.per_phone, pause_at_ends=True)
        self._exits = np.flatnonzero(self._graph.is_last)
        self._first_exits = np.searchsorted(self._graph.label[self._exits], range(len(stage.targets)))
        self._same_class = stage.model.phone_classes[:, None] == stage.model.phone_classes

    def totals(self, logits: Floats) -> Floats:
        """Returns the score of each command's best path, or minus infinity if it is too long."""
        return self._search(self.stage.extractor.scaled_scores(logits))[0]

    def recognise(self, logits: Floats, command: int | None = None) -> Recognition | None:
        """Takes the logits of an utterance and some pause around it.

        Returns None if no command is short enough.

        A `command` that is given comes first, whatever its rank.
        """
        extractor = self.stage.extractor
        scores, entry = extractor.scaled_scores(logits), from_the_start(len(logits))
        totals, came_from, tokens = self._search(scores)
        best = np.argsort(-totals, kind="stable")[: min(N_BEST, np.isfinite(totals).sum())]
        if command is not None:
            best = np.append(command, best[best != command])[:N_BEST]
        if not len(best):
            return None
        target = self.stage.targets[best[0]]
        log_odds = totals[best] - np.float32(extractor.decode_word_loop(scores, entry, target.homophones)[1])
        exits = self._exits[self._graph.label[self._exits] == best[0]]
        nodes = trace_back(came_from, len(logits) - 1, exits[tokens[exits].argmax()])
        features = extractor.along(self._graph, nodes, logits).with_odds(float(log_odds[0]), target)
        ratios = self._sub_word(features, scores), _online_garbage(log_odds, features)
        contest = self.stage.contest(best[0], scores, features, alone=True)
        return Recognition(best, log_odds, features, *ratios, contest)

    def _search(self, scores: Floats) -> tuple[Floats, Ints, Floats]:
        _, _, came_from, tokens = best_paths(self._graph, scores, from_the_start(len(scores)))
        return np.maximum.reduceat(tokens[self._exits], self._first_exits), came_from, tokens

    def _sub_word(self, features: ConfidenceFeatures, scores: Floats) -> float:
        """Equation 7: each phone's likelihood, against that of all consonants or of all vowels."""
        so_far = np.pad(self.stage.extractor.scorer.by_phone(scores), ((1, 0), (0, 0))).cumsum(axis=0)
        segments = so_far[features.stops] - so_far[features.starts]
        rivals = np.logaddexp.reduce(np.where(self._same_class[features.phones], segments, -np.inf), axis=1)
        return float((segments[np.arange(len(segments)), features.phones] - rivals).sum())


def _online_garbage(log_odds: Floats, features: ConfidenceFeatures) -> float:
    """Equation 10, with the mean of the likelihoods.

    Ordinary words are always among the N best, with log odds of 0, since a short list says little.
    """
    garbage = np.logaddexp.reduce(log_odds[1:], initial=0) - np.log(len(log_odds))
    return float((log_odds[0] - garbage) / (features.stops[-1] - features.starts[0]))
