"""Spots keywords anywhere in one stream's speech."""

from streamkws.acoustic.stream import AcousticStream
from streamkws.arrays import Floats
from streamkws.detection import Detection
from streamkws.first_stage import HOLD_S, Candidate, Scanner
from streamkws.judge import Judge, Panel
from streamkws.report import Timeline, detection_of
from streamkws.search.arbiter import SLACK_S, Arbiter, Claim

NEAR_MISS_FA_PER_HOUR = 20.0


class KeywordListener:
    settling_s = 2 * HOLD_S

    def __init__(self, panel: Panel, acoustic: AcousticStream, timeline: Timeline) -> None:
        self._acoustic, self._timeline = acoustic, timeline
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
                found += self._arbiter.release()
        return found

    def finish(self) -> list[Detection]:
        return self._arbiter.release(finished=True)

    def switch(self, panel: Panel) -> list[Detection]:
        number_of = {phrase: number for number, phrase in enumerate(panel.phrases)}
        numbers = {
            old: number_of[phrase] for old, phrase in enumerate(self._panel.phrases) if phrase in number_of
        }
        earlier = self._arbiter
        self._begin(panel)
        return self._arbiter.take_over(earlier, numbers)

    def _begin(self, panel: Panel) -> None:
        self._panel, self._judge = panel, Judge(panel)
        self._scanner = Scanner(panel.first_stage, self._acoustic)
        self._arbiter: Arbiter = Arbiter(panel.longer, self._scanner.decoder, self._acoustic.frames(SLACK_S))

    def _consider(self, candidate: Candidate) -> list[Detection]:
        """Hands an accepted candidate to the arbiter; returns a near miss, if those are wanted."""
        keyword, span = candidate.keyword, candidate.excerpt.span
        if self._arbiter.is_taken(keyword, span) or (verdict := self._judge.verdict(candidate)) is None:
            return []
        if verdict.fa_per_hour <= self._panel.budgets[keyword]:
            detection = detection_of(self._panel, self._timeline, keyword, verdict)
            self._arbiter.accept(
                Claim(keyword, span, candidate.token_score, verdict.evidence.log_odds, detection)
            )
        elif self._panel.near_misses and verdict.fa_per_hour <= NEAR_MISS_FA_PER_HOUR:
            return [detection_of(self._panel, self._timeline, keyword, verdict)]
        return []
