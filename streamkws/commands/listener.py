"""Takes each of one stream's utterances as a command, or rejects it."""

from dataclasses import replace

from streamkws.acoustic.features import BANDS
from streamkws.acoustic.stream import AcousticStream
from streamkws.adaptation.pupil import Pupil
from streamkws.arrays import Floats
from streamkws.commands.endpoints import CLOSING_S, Endpointer, excerpt_of, is_too_long, kept_frames
from streamkws.confidence.calibration import HIGHEST_FA_PER_HOUR, is_narrowband
from streamkws.detection import Detection
from streamkws.judge import Judge, Panel, Trial, command_verdict
from streamkws.report import Timeline, detection_of
from streamkws.search.arbiter import Span


class CommandListener:
    settling_s = 2 * CLOSING_S

    def __init__(
        self, panel: Panel, acoustic: AcousticStream, timeline: Timeline, pupil: Pupil | None
    ) -> None:
        self._acoustic, self._timeline, self._pupil = acoustic, timeline, pupil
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
        panel, judge, example = self._panel, Judge(self._panel), None
        assert panel.commands
        excerpt = excerpt_of(panel.first_stage, self._acoustic, span)
        too_long, narrowband = is_too_long(panel.first_stage, span), is_narrowband(excerpt.spectra)
        logits = excerpt.logits if too_long else judge.logits(excerpt)
        if (recognition := panel.commands[0].recognise(logits)) is None:
            return []
        verdict = command_verdict(panel, recognition, narrowband)
        if too_long:  # its end is recognised only to name the nearest commands
            verdict = verdict._replace(fa_per_hour=HIGHEST_FA_PER_HOUR)
        elif self._pupil:
            trial = Trial(verdict.keyword, logits, excerpt.rows, narrowband)
            features = judge.features(excerpt)
            spectra = self._acoustic.spectra.between(excerpt.first, excerpt.first + len(features))
            verdict, example = self._pupil.command(
                panel, trial, verdict, features, spectra.reshape(-1, BANDS)
            )
        found = detection_of(panel, self._timeline, excerpt.first, verdict, example)
        if found.accepted:
            return [found]
        start_s, end_s = self._timeline.seconds(span).tolist()
        return [replace(found, start=start_s, end=end_s)] if panel.near_misses else []
