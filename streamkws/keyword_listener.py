"""Spots keywords anywhere in one stream's speech."""

from streamkws.acoustic.stream import AcousticStream
from streamkws.adaptation.pupil import Pupil
from streamkws.arrays import Floats
from streamkws.detection import Detection
from streamkws.first_stage import HOLD_S, Candidate, Scanner
from streamkws.judge import NEAR_MISS_FA_PER_HOUR, Judge, Panel
from streamkws.report import Timeline, detection_of
from streamkws.search.arbiter import SLACK_S, Arbiter, Claim


class KeywordListener:
    settling_s = 2 * HOLD_S

    def __init__(
        self, panel: Panel, acoustic: AcousticStream, timeline: Timeline, pupil: Pupil | None
    ) -> None:
        self._acoustic, self._timeline, self._pupil = acoustic, timeline, pupil
        self._begin(panel)

    def decode(self, scores: Floats) -> list[Detection]:
        found = []
        while len(scores):
            if self._arbiter.waiting:
                candidates, scores = self._scanner.search(scores[:1])[0], scores[1:]
            else:
                candidates, scores = self._scanner.search(scores)
            for candidate in candidates:
                found += self._consider(candidate)
            if self._arbiter.waiting:
                found += self._released(self._arbiter.release())
        return found

    def finish(self) -> list[Detection]:
        return self._released(self._arbiter.release(finished=True))

    def switch(self, panel: Panel) -> list[Detection]:
        number_of = {phrase: number for number, phrase in enumerate(panel.phrases)}
        numbers = {
            old: number_of[phrase] for old, phrase in enumerate(self._panel.phrases) if phrase in number_of
        }
        earlier = self._arbiter
        self._begin(panel)
        return self._released(self._arbiter.take_over(earlier, numbers))

    def _begin(self, panel: Panel) -> None:
        self._panel, self._judge = panel, Judge(panel)
        self._scanner = Scanner(panel.first_stage, self._acoustic)
        self._arbiter: Arbiter = Arbiter(panel.longer, self._scanner.decoder, self._acoustic.frames(SLACK_S))

    def _consider(self, candidate: Candidate) -> list[Detection]:
        """Hands an accepted candidate to the arbiter; returns a near miss, if those are wanted."""
        keyword, excerpt, example = candidate.keyword, candidate.excerpt, None
        if self._arbiter.is_taken(keyword, excerpt.span) or not (judged := self._judge.candidate(candidate)):
            return []
        trial, verdict = judged
        poorest = max(NEAR_MISS_FA_PER_HOUR, self._panel.budgets[keyword])
        if self._pupil and verdict.fa_per_hour <= poorest:
            verdict, example = self._pupil.keyword(self._panel, trial, verdict, self._judge.features(excerpt))
        if verdict.fa_per_hour > poorest:
            return []
        number = example.number if example else None
        found = detection_of(self._panel, self._timeline, excerpt.first, verdict, number)
        if self._pupil and example:
            self._pupil.consider(example, excerpt.span, accepted=found.accepted)
        if found.accepted:
            self._arbiter.accept(
                Claim(keyword, excerpt.span, candidate.token_score, verdict.evidence.log_odds, found)
            )
        return [found] if self._panel.near_misses and not found.accepted else []

    def _released(self, found: list[Detection]) -> list[Detection]:
        if self._pupil:
            self._pupil.confirm([each.example for each in found], is_last=not self._arbiter.waiting)
        return found
