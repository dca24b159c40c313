"""Command mode, in which each utterance as a whole is one of the keywords or is rejected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from streamkws.acoustic.stream import AcousticStream
from streamkws.acoustic.window import Span
from streamkws.arrays import Floats
from streamkws.confidence.calibration import HIGHEST_FA_PER_HOUR
from streamkws.confidence.rivals import TwinWeights, least_rate
from streamkws.confidence.weights import CommandConfidence
from streamkws.detection import Detection
from streamkws.pipeline.endpointer import CLOSING_S, Endpointer, is_too_long, kept_frames, window_of
from streamkws.pipeline.recogniser import Recogniser
from streamkws.pipeline.scoring import Candidate, Pipeline, Rescorer, ScoredCandidate
from streamkws.pipeline.timeline import Timeline, detection_of


@dataclass(frozen=True)
class CommandScorer:
    """A `CandidateScorer` that picks the best command for the whole window.

    The command must be unlikely both to be an unrelated utterance and to be a near twin.
    """

    recogniser: Recogniser
    confidence: CommandConfidence
    twin_weights: TwinWeights

    def score(self, candidate: Candidate) -> ScoredCandidate | None:
        if (recognition := self.recogniser.recognise(candidate.logits, candidate.keyword)) is None:
            return None
        n_best = list(zip(recognition.commands.tolist(), recognition.log_odds.tolist(), strict=True))
        command, features = n_best[0][0], recognition.features
        traits = self.recogniser.stage.traits(command, candidate.narrowband)
        score = self.confidence.score(features, (recognition.sub_word, recognition.online_garbage), traits)
        least = least_rate(self.twin_weights.log_odds(recognition.contest))
        fa_per_hour = max(self.confidence.calibration.curve(traits).fa_per_hour(score), least)
        return ScoredCandidate(candidate, command, features, score, fa_per_hour, n_best, least)


class CommandDetector:
    """Turns one stream's acoustic scores into a detection or a rejection for each utterance."""

    settling_s = 2 * CLOSING_S  # of silence, after which nothing is pending

    def __init__(
        self, pipeline: Pipeline, acoustic: AcousticStream, timeline: Timeline, rescorers: Sequence[Rescorer]
    ) -> None:
        self._acoustic, self._timeline, self._rescorers = acoustic, timeline, rescorers
        self._endpointer = Endpointer(pipeline.first_stage.model)
        self.switch(pipeline)

    def decode(self, scores: Floats) -> list[Detection]:
        return [found for span in self._endpointer.advance(scores) for found in self._consider(span)]

    def finish(self) -> list[Detection]:
        return []

    def switch(self, pipeline: Pipeline) -> list[Detection]:
        """Goes on with other commands. Nothing waits in this mode, so nothing is returned."""
        self._pipeline = pipeline
        self._acoustic.keep(kept_frames(pipeline.first_stage))
        return []

    def _consider(self, span: Span) -> list[Detection]:
        pipeline, window = self._pipeline, window_of(self._pipeline.first_stage, self._acoustic, span)
        if is_too_long(pipeline.first_stage, span):  # its end is recognised only to name the nearest commands
            scored = pipeline.deciding.scorer.score(
                Candidate(None, window.logits, window.rows, window.narrowband)
            )
            scored = scored and scored._replace(fa_per_hour=HIGHEST_FA_PER_HOUR)
        elif scored := pipeline.score(None, window):
            for rescorer in self._rescorers:
                scored = rescorer.rescore(pipeline, window, scored)
        if not scored:
            return []
        if (found := detection_of(pipeline, self._timeline, window, scored)).accepted:
            return [found]
        start_s, end_s = self._timeline.seconds(span).tolist()
        return [replace(found, start=start_s, end=end_s)] if pipeline.near_misses else []
