"""Finds the edges of utterances. The acoustic model tells speech from noise better than loudness does."""

from collections.abc import Iterator

from streamkws.acoustic.states import PAUSE
from streamkws.acoustic.stream import AcousticStream
from streamkws.acoustic.window import Span, Window
from streamkws.arrays import Floats
from streamkws.model.folder import Model
from streamkws.pipeline.first_stage import FirstStage

SHORTEST_S = 0.08  # of speech; less is a click
CLOSING_S = 0.48  # of pause, which end an utterance
TAIL_S = 0.24  # of that pause, which are scored too, since a weak last phone may have passed for pause


def kept_frames(stage: FirstStage) -> int:
    return stage.kept_frames + stage.model.frames(CLOSING_S)


def is_too_long(stage: FirstStage, utterance: Span) -> bool:
    """Whether no command could last so long, however slowly it were said."""
    return utterance.stop - utterance.start > max(stage.longest_frames)


def window_of(stage: FirstStage, acoustic: AcousticStream, utterance: Span) -> Window:
    """Returns the utterance's window. Of speech that is too long for any command, it has only the end."""
    start = max(utterance.start, utterance.stop - max(stage.longest_frames))
    return Window.of(acoustic, Span(start, utterance.stop), utterance.stop + acoustic.frames(TAIL_S), {})


class Endpointer:
    """Follows one stream, and ends an utterance after a pause of `CLOSING_S`."""

    def __init__(self, model: Model) -> None:
        self._shortest, self._closing = model.frames(SHORTEST_S), model.frames(CLOSING_S)
        self._margin = model.scoring.pause_margin
        self.frame = self._start = self._stop = self._spoken = 0

    def advance(self, scores: Floats) -> Iterator[Span]:
        """Consumes `scores` (frames, states), and yields each utterance as soon as it has ended."""
        for is_speech in (scores[:, PAUSE] < -self._margin).tolist():
            self.frame += 1
            if is_speech:
                self._start = self._start if self._spoken else self.frame - 1
                self._stop, self._spoken = self.frame, self._spoken + 1
            elif self._spoken and self.frame - self._stop == self._closing:
                spoken, self._spoken = self._spoken, 0
                if spoken >= self._shortest:
                    yield Span(self._start, self._stop)
