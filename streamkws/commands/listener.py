"""Takes each of one stream's utterances as a command, or rejects it."""

from dataclasses import replace

from streamkws.acoustic.stream import AcousticStream
from streamkws.arrays import Floats
from streamkws.commands.endpoints import CLOSING_S, Endpointer, excerpt_of, kept_frames
from streamkws.confidence.calibration import is_narrowband
from streamkws.detection import Alternative, Detection
from streamkws.judge import Panel, Verdict
from streamkws.report import Timeline, detection_of
from streamkws.search.arbiter import Span
from streamkws.verifier.stage import SecondHearing


class CommandListener:
    settling_s = 2 * CLOSING_S

    def __init__(self, panel: Panel, acoustic: AcousticStream, timeline: Timeline) -> None:
        self._acoustic, self._timeline = acoustic, timeline
        self._endpointer = Endpointer(panel.first_stage.model)
        self.switch(panel)

    def decode(self, scores: Floats) -> list[Detection]:
        return [found for span in self._endpointer.advance(scores) for found in self._consider(span)]

    def finish(self) -> list[Detection]:
        return []

    def switch(self, panel: Panel) -> list[Detection]:
        self._panel = panel
        self._acoustic.keep(kept_frames(panel.first_stage))
        return []

    def _consider(self, span: Span) -> list[Detection]:
        panel = self._panel
        assert panel.commands
        recogniser, confidence = panel.commands
        excerpt = excerpt_of(panel.first_stage, self._acoustic, span)
        logits = (
            SecondHearing().logits(panel.second_stage[0], excerpt) if panel.second_stage else excerpt.logits
        )
        if (recognition := recogniser.recognise(logits)) is None:
            return []
        command = int(recognition.commands[0])
        rate = confidence.fa_per_hour(
            recognition, panel.first_stage.traits(command, is_narrowband(excerpt.spectra))
        )
        found = detection_of(
            panel, self._timeline, command, Verdict(rate, recognition.evidence, excerpt.first)
        )
        if not found.accepted:
            start_s, end_s = self._timeline.seconds(span).tolist()
            found = replace(found, start=start_s, end=end_s)
        ranked = zip(recognition.commands.tolist(), recognition.log_odds.tolist(), strict=True)
        n_best = tuple(Alternative(panel.phrases[number], log_odds) for number, log_odds in ranked)
        return [replace(found, n_best=n_best)] if found.accepted or panel.near_misses else []
