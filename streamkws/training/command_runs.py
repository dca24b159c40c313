"""Runs of command mode over words and phrases that are cut from held-out speech and said alone."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from streamkws.acoustic.stream import AcousticStream
from streamkws.arrays import Doubles, Floats, Longs
from streamkws.commands.endpoints import Endpointer, excerpt_of, kept_frames
from streamkws.commands.recogniser import Recogniser, Recognition
from streamkws.confidence.calibration import is_narrowband
from streamkws.first_stage import Excerpt, FirstStage
from streamkws.model import Model
from streamkws.training.alone import between_pauses, draw_phrases
from streamkws.training.channel import Channel
from streamkws.training.held_out import HeldOut, as_heard
from streamkws.training.runs import RUN_NUMBERS, first_stage_of, scores_in
from streamkws.training.trials import Trials, linear_terms
from streamkws.verifier.stage import SecondHearing, Verifier

COMMANDS, SHORT_LIST = 150, 5  # in a run
Row = tuple[Any, ...]  # of `Trials`, and the two ratios


class Recognised(NamedTuple):
    trials: Trials
    measures: Doubles  # (rows, 2): the sub-word and online-garbage ratios
    traits: Doubles  # of every command
    unknown: Longs  # a scalar: the utterances that were no command


def utterances_in(stage: FirstStage, samples: Floats) -> Iterator[Excerpt]:
    acoustic, endpointer = AcousticStream(stage.model.acoustics), Endpointer(stage.model)
    acoustic.keep(kept_frames(stage))
    for scores in scores_in(stage, acoustic, [samples]):
        for span in endpointer.advance(scores):
            yield excerpt_of(stage, acoustic, span)


class CommandRun:
    def __init__(self, number: int, speech: HeldOut, channel: Channel, model: Model, utterances: int) -> None:
        self._number, self._speech, self._channel = number, speech, channel
        self._rng = np.random.default_rng([5, number])
        self._said = list(draw_phrases(speech, utterances, self._rng))
        counts = Counter(text for text, _ in self._said)
        self._commands = sorted(counts, key=lambda text: -counts[text] * self._rng.random())
        del self._commands[min(COMMANDS, len(counts) // 2) :]
        self._stage = first_stage_of(model, self._commands)
        self._recogniser = Recogniser(self._stage)
        self._short_lists = [
            (first, Recogniser(first_stage_of(model, self._commands[first : first + SHORT_LIST])))
            for first in range(0, len(self._commands), SHORT_LIST)
        ]

    def recognise(self, verifier: Verifier | None) -> list[Recognised]:
        """By the first stage, and then by the verifier, if there is one."""
        stages: list[list[Row]] = [[], []] if verifier else [[]]
        for event, (text, rows) in enumerate(self._said, self._number * RUN_NUMBERS):
            alone = between_pauses(self._speech.corpus, rows)
            samples = as_heard(alone, self._channel, self._number, self._rng)
            for excerpt in utterances_in(self._stage, samples):
                heard = [excerpt.logits, *([SecondHearing().logits(verifier, excerpt)] if verifier else [])]
                for kept, logits in zip(stages, heard, strict=True):
                    kept += self._trials(2 * event, text, logits, is_narrowband(excerpt.spectra))
        listed = np.array([self._stage.traits(n, self._number % 2 == 1) for n in range(len(self._commands))])
        unknown = np.array(sum(text not in self._commands for text, _ in self._said))
        return [
            Recognised(Trials.of(kept), np.reshape([row[-1] for row in kept], (-1, 2)), listed, unknown)
            for kept in stages
        ]

    def _trials(self, event: int, text: str, logits: Floats, narrowband: bool) -> Iterator[Row]:
        for number, (command, best, weight) in enumerate(self._winners(text, logits), event):
            hit = self._commands[command] == text
            if hit or not self._speech.sound_alike(self._commands[command], text):
                traits = self._stage.traits(command, narrowband)
                terms = linear_terms(best.evidence, traits, len(self._stage.model.states.phones))
                yield *terms, traits, hit, number, command, weight, (best.sub_word, best.online_garbage)

    def _winners(self, text: str, logits: Floats) -> Iterator[tuple[int, Recognition, float]]:
        """The best of all commands, and the best of one short list, weighted to stand for all those lists.

        In the long list a command is seldom the best, so that alone would hide its poorer false alarms.
        """
        if best := self._recogniser.recognise(logits):
            yield best.commands[0], best, 1.0
        if text not in self._commands:
            first, recogniser = self._short_lists[self._rng.integers(len(self._short_lists))]
            other = recogniser.recognise(logits)
            if best and other and first + other.commands[0] != best.commands[0]:
                yield first + other.commands[0], other, len(self._short_lists)
