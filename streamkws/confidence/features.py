"""Aligns a keyword in a window of logits, and measures how well it fits. Every stage does this alike."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.scores import StateScorer
from streamkws.acoustic.states import PAUSE, STATES_PER_PHONE, States
from streamkws.arrays import Floats, Ints
from streamkws.search.graph import Graph
from streamkws.search.viterbi import best_paths, trace_back
from streamkws.search.vocabulary import Vocabulary, decode_word_loop

_NO_NODES = np.empty(0, np.int32)


@dataclass(frozen=True)
class Scoring:
    """How one model's logits are weighed."""

    prior_weight: float = 0.6
    back_off: float = 6.0
    acoustic_scale: float = 0.3  # against the vocabulary's log probabilities
    lead_in_cost: float = 0.5  # a frame, for the part of a word with which a window opens
    beam: float = 10.0  # wider is slower, and finds rivals that start badly
    most_tokens: int = 200
    filler_cost: float = 1.5  # a frame, for the first stage's free loop
    floor_per_phone: float = -5.5  # under which a keyword's token dies
    lowest_floor: float = -45.0
    doubt_per_phone: float = 0.75  # how much lower a hypothesis's plain average may be for each phone
    lowest_average: float = -6.5
    pause_margin: float = 2.0  # by which speech must beat the pause, in command mode
    run_on_cost: float | None = None  # for a keyword's last phone in another context; None forbids that


class Target(NamedTuple):
    """A keyword's pronunciations, and where the vocabulary has them: they are not their own rivals."""

    graph: Graph
    homophones: Ints
    typical_log_odds: float = 0.0


class ConfidenceFeatures(NamedTuple):
    """A keyword's alignment, with the measures from which its confidence is computed."""

    phones: Ints
    words: Ints  # the place in the phrase of each phone's word
    starts: Ints  # each phone's first frame in the window
    stops: Ints
    state_scores: Floats  # each phone's mean log posterior of its states: equation 1 of the AUC paper
    phone_scores: Floats  # the same with the posterior of the phone in any context
    best_scores: Floats  # the same for each frame's best state: how clear the sound is
    states: Ints  # of each frame, from the first phone's start to the last one's stop
    log_odds: float = 0.0  # the best path through the keyword, against the best through other words
    surplus: float = 0.0  # those odds, less a typical utterance's
    fewest_frames: int = STATES_PER_PHONE  # that a phone can last

    def with_odds(self, log_odds: float, target: Target) -> "ConfidenceFeatures":
        return self._replace(log_odds=log_odds, surplus=log_odds - target.typical_log_odds)


class FeatureExtractor:
    """Computes confidence features with one model's states and vocabulary."""

    def __init__(self, states: States, vocabulary: Vocabulary, scoring: Scoring) -> None:
        self.scorer = StateScorer(states, scoring.prior_weight, scoring.back_off)
        self.phone_of, self.vocabulary, self.scoring = states.phone_of, vocabulary, scoring
        self._per_phone = states.per_phone

    def extract(self, target: Target, logits: Floats, start: int, stop: int) -> ConfidenceFeatures:
        """Aligns the keyword anew, between real words, so that it covers the middle of `start:stop`."""
        scores, third = self.scaled_scores(logits), (stop - start) // 3
        latest_start, earliest_stop = start + third, stop - third
        lead_in = np.arange(len(scores) + 1, dtype=np.float32) * np.float32(-self.scoring.lead_in_cost)
        lead_in[start + 1 :] = -np.inf
        between, rival, _ = self.decode_word_loop(scores, lead_in, target.homophones)
        between[latest_start + 1 :] = -np.inf
        for own in (self._running_on(target.graph, scores), scores):
            leaving, last_node, came_from, _ = best_paths(target.graph, own, between)
            _, total, after = self.decode_word_loop(
                scores[earliest_stop:], leaving[earliest_stop - 1 :], _NO_NODES
            )
            last = len(scores) - len(after) - 1
            nodes = trace_back(came_from, last, last_node[last])
            features = self.along(target.graph, nodes, logits, last + 1 - len(nodes))
            ending = np.arange(features.starts[-1], features.stops[-1])
            if len(ending) > self._per_phone and (cost := self.scoring.run_on_cost) is not None:
                features.state_scores[-1] = max(features.state_scores[-1], features.phone_scores[-1] - cost)
                break
            # A last phone of the least length may not have been said, so it must do without running on.
            cells = ending, features.states[-len(ending) :]
            if np.array_equal(own[cells], scores[cells]):
                break
        return features.with_odds(total - rival, target)

    def _running_on(self, graph: Graph, scores: Floats) -> Floats:
        """A keyword that runs straight into the next word ends in a phone that sounds like an inner one."""
        if (cost := self.scoring.run_on_cost) is None:
            return scores
        states = graph.state[np.flatnonzero(graph.is_last)[:, None] - np.arange(self._per_phone)].ravel()
        anywhere = self.scorer.by_phone(scores)[:, self.phone_of[states]] - cost * self.scoring.acoustic_scale
        scores = scores.copy()
        scores[:, states] = np.maximum(scores[:, states], anywhere)
        return scores

    def scaled_scores(self, logits: Floats) -> Floats:
        """Returns the acoustic scores on the scale of the vocabulary's log probabilities."""
        scores = self.scorer.scores(logits)
        scores *= self.scoring.acoustic_scale
        return scores

    def decode_word_loop(self, scores: Floats, entry: Floats, banned: Ints) -> tuple[Floats, float, Ints]:
        return decode_word_loop(
            self.vocabulary, scores, entry, banned, self.scoring.beam, self.scoring.most_tokens
        )

    def along(self, graph: Graph, nodes: Ints, logits: Floats, start: int = 0) -> ConfidenceFeatures:
        """Measures the phones of a path that begins at row `start` of `logits`."""
        states = graph.state[nodes]
        begins = graph.begins_phone[nodes]
        begins[1:] &= nodes[1:] != nodes[:-1]
        firsts, lengths = begins.nonzero()[0], np.bincount(begins.cumsum())[1:]
        log_posteriors = self.scorer.log_posteriors(logits[start : start + len(nodes)], states)
        means = np.add.reduceat(log_posteriors, firsts, axis=1) / lengths
        spoken = states[firsts] != PAUSE
        starts = start + firsts[spoken]
        phones = self.phone_of[states[firsts[spoken]]]
        in_context, anywhere, best = means[:, spoken]
        stops = starts + lengths[spoken]
        said = states[starts[0] - start : stops[-1] - start]
        words = graph.word[nodes[firsts[spoken]]]
        return ConfidenceFeatures(
            phones, words, starts, stops, in_context, anywhere, best, said, fewest_frames=self._per_phone
        )
