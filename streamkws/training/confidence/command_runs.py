"""Runs command mode over isolated words and phrases, which are cut from held-out speech."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from streamkws.acoustic.stream import AcousticStream, scores_in
from streamkws.acoustic.window import Window
from streamkws.arrays import Doubles, Flags, Floats, Longs
from streamkws.confidence.rivals import TERMS
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.model.folder import Model
from streamkws.pipeline.endpointer import Endpointer, is_too_long, kept_frames, window_of
from streamkws.pipeline.first_stage import FirstStage
from streamkws.pipeline.recogniser import Recogniser, Recognition
from streamkws.text.pronounce import Pronouncer
from streamkws.training.confidence.keyword_runs import RUN_NUMBERS, first_stage_of
from streamkws.training.confidence.trials import Trials, linear_terms
from streamkws.training.confidence.twins import Contests, TwinGenerator
from streamkws.training.data.augmentation import Augmenter
from streamkws.training.data.held_out import HeldOutSpeech, between_pauses, draw_phrases, in_run_conditions
from streamkws.verifier.verifier import Verifier

COMMANDS = 400  # in a run
RANKS = (1, 2, 3, 4, 12, 48)  # at which the commands are cut into bands, by their fit to an utterance
SHORT_WORDS = 3  # longer utterances are too easy to reject, and must not loosen the calibration


class CommandTrials(NamedTuple):
    """The trials of command mode, with the further measures that it takes of each."""

    trials: Trials
    measures: Doubles  # (rows, 2): the sub-word and online-garbage ratios
    contests: Contests

    def where(self, chosen: Flags) -> "CommandTrials":
        return CommandTrials(self.trials.where(chosen), self.measures[chosen], self.contests.where(chosen))


class CommandRunResult(NamedTuple):
    """The trials that one stage gave in one run of command mode."""

    listed: CommandTrials  # with those of the run's commands that were not said
    own: CommandTrials  # with each utterance's own text as the only command, and with each of its twins
    traits: Doubles  # of every command
    unknown: Longs  # the number of short utterances, nearly all of which each command must reject


class _CommandTrial(NamedTuple):
    recognition: Recognition
    traits: Doubles
    hit: bool
    command: int = 0
    weight: float = 1.0


def utterances_in(stage: FirstStage, samples: Floats) -> Iterator[Window]:
    """Yields the windows of the utterances that are short enough for one of the stage's commands."""
    acoustic, endpointer = AcousticStream(stage.model.acoustics), Endpointer(stage.model)
    acoustic.keep(kept_frames(stage))
    for scores in scores_in(stage.extractor.scorer, acoustic, [samples]):
        spans = (span for span in endpointer.advance(scores) if not is_too_long(stage, span))
        yield from (window_of(stage, acoustic, span) for span in spans)


class CommandRun:
    """One pass of command mode over a random draw of phrases, with its own list of commands."""

    def __init__(
        self, number: int, speech: HeldOutSpeech, augmenter: Augmenter, model: Model, utterances: int
    ) -> None:
        self._number, self._speech, self._augmenter, self._model = number, speech, augmenter, model
        self._rng = np.random.default_rng([5, number])
        self._said = list(draw_phrases(speech, utterances, self._rng))
        self._twins, self._pronouncer = TwinGenerator(model, speech), Pronouncer(model.folder)
        counts = Counter(text for text, _ in self._said)
        self._commands = sorted(counts, key=lambda text: -counts[text] * self._rng.random())
        del self._commands[min(COMMANDS, len(counts) // 2) :]
        self._stage = first_stage_of(model, self._commands)
        self._recogniser = Recogniser(self._stage)
        self._each = [Recogniser(self._single(text)) for text in self._commands]

    def recognise(self, verifier: Verifier | None) -> list[CommandRunResult]:
        """Returns the first stage's result, and then the verifier's if there is one."""
        stages: list[tuple[list[_CommandTrial], list[_CommandTrial]]] = [
            ([], []) for _ in range(2 if verifier else 1)
        ]
        for text, rows in self._said:
            isolated = between_pauses(self._speech.corpus, rows)
            samples = in_run_conditions(isolated, self._augmenter, self._number, self._rng)
            singles = list(self._singles(text))
            for window in utterances_in(singles[0], samples):
                of_stages = [window.logits, *([verifier.logits(window)] if verifier else [])]
                for (listed, own), logits in zip(stages, of_stages, strict=True):
                    listed += self._false_alarms(text, logits, window.narrowband)
                    for single in singles:
                        if recognition := Recogniser(single).recognise(logits):
                            own.append(
                                _CommandTrial(
                                    recognition, single.traits(0, window.narrowband), single is singles[0]
                                )
                            )
        traits = np.array([self._stage.traits(n, self._number % 2 == 1) for n in range(len(self._commands))])
        unknown = np.array(sum(len(text.split()) <= SHORT_WORDS for text, _ in self._said))
        return [
            CommandRunResult(self._packed(listed, 0), self._packed(own, len(listed)), traits, unknown)
            for listed, own in stages
        ]

    def _single(self, command: str) -> FirstStage:
        return FirstStage(self._model, [self._pronouncer.pronounce(Keyword(command))])

    def _singles(self, text: str) -> Iterator[FirstStage]:
        """Yields first stages that have one command each: the text itself, and then each of its twins."""
        yield self._single(text)
        for twin in self._twins.of(text, self._rng):
            with suppress(InputError):  # the lexicon has words that cannot be typed
                yield self._single(twin)

    def _false_alarms(self, text: str, logits: Floats, narrowband: bool) -> Iterator[_CommandTrial]:
        """Tries one wrong command from each band of ranks, as if it were the only command."""
        totals = self._recogniser.totals(logits)
        ranked = np.argsort(-totals)[: np.isfinite(totals).sum()]
        for band in filter(len, np.split(ranked, RANKS)):
            command = int(self._rng.choice(band))
            phrase, sounds = self._commands[command], self._speech.sounds
            is_wrong = phrase != text and not sounds(phrase) & sounds(text)
            if is_wrong and (recognition := self._each[command].recognise(logits)):
                yield _CommandTrial(
                    recognition, self._stage.traits(command, narrowband), False, command, len(band)
                )

    def _packed(self, rows: Sequence[_CommandTrial], first_event: int) -> CommandTrials:
        trials: list[tuple[Any, ...]] = []
        for event, row in enumerate(rows, self._number * RUN_NUMBERS + first_event):
            terms = linear_terms(row.recognition.features, row.traits, len(self._model.states.phones))
            trials.append((*terms, row.traits, row.hit, event, row.command, float(row.weight)))
        results = [row.recognition for row in rows]
        places = [each.contest.places for each in results]
        contests = Contests(
            np.vstack([np.empty((0, len(TERMS))), *places]),
            np.array(list(map(len, places)), np.int64),
            np.array([not row.hit for row in rows], bool),
        )
        ratios = np.reshape([(each.sub_word, each.online_garbage) for each in results], (-1, 2))
        return CommandTrials(Trials.of(trials), ratios, contests)
