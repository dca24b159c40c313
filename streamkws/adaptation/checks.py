"""Tries a change of the Gaussians on remembered windows, and on those that stand in for false alarms."""

import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkws.adaptation.examples import Example, score_of
from streamkws.adaptation.reference import Reference
from streamkws.adaptation.spaces import Change
from streamkws.arrays import Doubles, Floats
from streamkws.judge import Panel, Trial, rate, trial_of
from streamkws.search.arbiter import Span

CHECKS = 3  # windows of each kind, for each keyword


class Check(NamedTuple):
    """A window, and its scores with no adaptation."""

    features: Floats
    span: Span
    narrowband: bool
    first_score: float
    score: float


class Checker:
    def __init__(self, panel: Panel, reference: Reference) -> None:
        self._panel, self._reference = panel, reference
        self._of_strangers: dict[int, list[Check]] = {}
        self._of_examples: weakref.WeakKeyDictionary[Example, Check] = weakref.WeakKeyDictionary()

    def gain(self, keyword: int, examples: Sequence[Example], change: Change) -> float:
        """The mean rise of their scores."""
        return float(self._rises(keyword, [self._own(keyword, each) for each in examples], change).mean())

    def offset(self, keyword: int, said: Example, impostors: Sequence[Example], change: Change) -> float:
        """What the keyword's scores must give up, so that no other speech comes nearer to an alarm."""
        doubted = sorted((each for each in impostors if each.is_right is None), key=lambda each: each.score)
        wrong = [each for each in impostors if each.is_right is False]
        kinds = [self._strangers(keyword), self._twins(keyword, self._own(keyword, said))]
        kinds += [[self._own(keyword, each) for each in own[-CHECKS:]] for own in (doubted, wrong)]
        offsets, alarm = [0.0], score_of(self._panel.budgets[keyword])
        for checks in filter(None, kinds):
            before = np.array([check.score for check in checks])
            after = before + self._rises(keyword, checks, change)
            offsets += [
                np.logaddexp.reduce(after) - np.logaddexp.reduce(before),
                *after[before < alarm] - alarm,
            ]
        return float(max(offsets))

    def _rises(self, keyword: int, checks: Sequence[Check], change: Change) -> Doubles:
        rises = []
        for features, span, narrowband, first_score, score in checks:
            logits = change(features, self._panel.logits(features))
            verdict = rate(self._panel, Trial(keyword, logits, span, narrowband, first_score))
            rises.append(score_of(verdict.fa_per_hour) - score)
        return np.array(rises)

    def _strangers(self, keyword: int) -> list[Check]:
        if keyword not in self._of_strangers:
            checks = []
            for features, span in self._reference.nearest(self._panel.first_stage, keyword, CHECKS):
                if self._panel.commands:  # as if it were said alone
                    features, span = features[slice(*span)], Span(0, span.stop - span.start)
                checks.append(self._check(keyword, features, span, False))
            self._of_strangers[keyword] = checks
        return self._of_strangers[keyword]

    def _twins(self, keyword: int, said: Check) -> list[Check]:
        """A sound-alike shares most of the keyword's states, and so most of its gain. These stand in for one.

        Each is the speaker's own example, with a third of it taken from a stranger's other words.
        """
        twins, rows = [], np.arange(*said.span)
        for third, stranger in zip(np.array_split(rows, CHECKS), self._strangers(keyword), strict=False):
            features, theirs = said.features.copy(), stranger.features[slice(*stranger.span)]
            features[third] = theirs[(third - rows[0]) * len(theirs) // len(rows)]
            twins.append(self._check(keyword, features, said.span, said.narrowband))
        return twins

    def _own(self, keyword: int, each: Example) -> Check:
        if each not in self._of_examples:
            span = Span(each.start, each.stop)
            self._of_examples[each] = self._check(keyword, each.features, span, each.narrowband)
        return self._of_examples[each]

    def _check(self, keyword: int, stored: np.typing.ArrayLike, span: Span, narrowband: bool) -> Check:
        features = np.ascontiguousarray(np.asarray(stored)[:, : self._panel.width], np.float32)
        trial = trial_of(self._panel, keyword, features, span, narrowband)
        score = score_of(rate(self._panel, trial).fa_per_hour)
        return Check(features, span, narrowband, trial.first_score, score)
