"""The Python API: make a spotter, open a stream, feed it samples."""

import logging
import math
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import get_args

import numpy as np

from streamkws.acoustic.features import RATE
from streamkws.adaptation.profile import Profile
from streamkws.adaptation.teacher import Teacher
from streamkws.commands.confidence import CommandConfidence
from streamkws.commands.recogniser import Recogniser
from streamkws.confidence.rivals import GENERAL_WEIGHTS, TwinWeights
from streamkws.detection import Detection
from streamkws.errors import InputError
from streamkws.first_stage import FirstStage
from streamkws.judge import Panel
from streamkws.keyword import Keyword
from streamkws.model import (
    COMMANDS_FILE,
    CONFIDENCE_FILE,
    TWINS_FILE,
    VERIFIER_COMMANDS_FILE,
    VERIFIER_CONFIDENCE_FILE,
    VERIFIER_TWINS_FILE,
    Confidence,
    Model,
    read_arrays,
    shipped_folder,
)
from streamkws.search.arbiter import longer_keywords
from streamkws.sharing import shared
from streamkws.stream import Stream, feed_together
from streamkws.text.phones import unstressed
from streamkws.text.pronounce import Pronouncer, Pronunciation
from streamkws.verifier import VerifierMode
from streamkws.verifier.stage import Verifier

__all__ = ["Profile", "Spotter", "Stream", "feed_together"]

log = logging.getLogger(__name__)

MOST_KEYWORDS = 10_000
MOST_PHONES, MOST_COMMAND_PHONES = 300_000, 30_000  # over all pronunciations of all keywords
SUPPORTING_ALARMS = 20  # that the calibration speech must hold at a budget, for it to count as measured


class Spotter:
    """A list of keywords and the models that find them. It never changes, so streams and threads share it.

    `fa_per_hour` is the false alarms accepted per keyword and hour of continuous speech. With `candidates`,
    streams also return near misses, whose `accepted` is false. With `commands`, each utterance as a whole
    is one of the keywords, or is rejected.
    """

    def __init__(
        self,
        keywords: Iterable[str | Keyword],
        *,
        fa_per_hour: float = 0.2,
        verifier: VerifierMode = "auto",
        model: str | PathLike[str] | None = None,
        language: str = "en",
        candidates: bool = False,
        commands: bool = False,
    ) -> None:
        self.keywords = _checked(keywords)
        budgets = [_budget(keyword, fa_per_hour) for keyword in self.keywords]
        if verifier not in get_args(VerifierMode):
            raise InputError(f'verifier must be "auto", "on" or "off", not {verifier!r}')
        folder = shipped_folder(language) if model is None else Path(model)
        loaded, pronouncer = shared(Model.load, folder), Pronouncer(folder)
        said = [_pronounced(keyword, pronouncer, loaded) for keyword in self.keywords]
        sounds = [[unstressed(sum(way.words, ())) for way in ways] for ways in said]
        limit = MOST_COMMAND_PHONES if commands else MOST_PHONES
        if (phones := sum(len(way) for ways in sounds for way in ways)) > limit:
            raise InputError(f"the keywords' pronunciations have {phones} phones; the limit is {limit}")
        first_stage, second_stage = FirstStage(loaded, said), _second_stage(loaded, verifier)
        of_commands = folder / (VERIFIER_COMMANDS_FILE if second_stage else COMMANDS_FILE)
        of_twins = folder / (VERIFIER_TWINS_FILE if second_stage else TWINS_FILE)
        self.panel = Panel(
            phrases=[keyword.phrase for keyword in self.keywords],
            budgets=budgets,
            longer=longer_keywords(sounds),
            near_misses=candidates,
            first_stage=first_stage,
            confidence=read_arrays(folder / CONFIDENCE_FILE, Confidence),
            second_stage=second_stage,
            commands=(Recogniser(first_stage), read_arrays(of_commands, CommandConfidence))
            if commands
            else None,
            twin_weights=read_arrays(of_twins, TwinWeights) if of_twins.exists() else GENERAL_WEIGHTS,
        )
        self.teacher = Teacher(self.panel)
        self._warn_of_unmeasured(min(budgets))
        self.stream().feed(np.zeros(RATE // 2, np.float32))  # compiles the kernels before audio is live

    @property
    def model_identity(self) -> str:
        """A profile suits only the model with which it was learned."""
        return self.panel.first_stage.model.identity

    @property
    def verifying(self) -> bool:
        return self.panel.second_stage is not None

    def stream(self, sample_rate: int = RATE, *, adapt: Profile | bool = False) -> Stream:
        """A new stream, with its own clock from zero.

        With `adapt` it learns its room and its speaker. What it learns ends with it, unless it is given a
        profile to go on from and add to.
        """
        stream = Stream(self.teacher, sample_rate)
        stream.adapt(adapt)
        return stream

    def adopt(self, stream: Stream) -> list[Detection]:
        """Gives another spotter's stream this one's keywords, without a break. Returns what that settles."""
        return stream.switch(self.teacher)

    def _warn_of_unmeasured(self, budget: float) -> None:
        later = self.panel.commands or self.panel.second_stage
        deciding = later[1] if later else self.panel.confidence
        hours = float(deciding.calibration.keyword_hours)
        if budget * hours < SUPPORTING_ALARMS:
            log.warning(
                "%g false alarms an hour is an extrapolation: %.0f keyword-hours of calibration support %.2g",
                *(budget, hours, SUPPORTING_ALARMS / hours),
            )


def _checked(keywords: Iterable[str | Keyword]) -> tuple[Keyword, ...]:
    listed = [keywords] if isinstance(keywords, str) else keywords
    distinct = tuple(dict.fromkeys(Keyword(each) if isinstance(each, str) else each for each in listed))
    if not 0 < len(distinct) <= MOST_KEYWORDS:
        raise InputError(f"there are {len(distinct)} keywords; give from 1 to {MOST_KEYWORDS}")
    return distinct


def _pronounced(keyword: Keyword, pronouncer: Pronouncer, model: Model) -> tuple[Pronunciation, ...]:
    ways = pronouncer.pronounce(keyword)
    if unknown := model.states.lacks(phone for way in ways for word in way.words for phone in word):
        raise InputError(f'"{keyword.phrase}": the model has no phone {", ".join(unknown)}')
    return ways


def _budget(keyword: Keyword, default: float) -> float:
    budget = default if keyword.fa_per_hour is None else keyword.fa_per_hour
    if not 0 < budget < math.inf:
        raise InputError(f'"{keyword.phrase}": fa_per_hour must be a number above 0, not {budget}')
    return budget


def _second_stage(model: Model, mode: VerifierMode) -> tuple[Verifier, Confidence] | None:
    folder = model.folder
    if mode == "on" and not model.has_verifier:
        raise InputError(f'{folder}: a Gaussian model has no verifier; set the verifier to "auto" or "off"')
    if mode == "off" or not model.has_verifier:
        return None
    try:
        confidence = read_arrays(folder / VERIFIER_CONFIDENCE_FILE, Confidence)
        return Verifier.load(folder, insist=mode == "on"), confidence
    except InputError as error:
        if mode == "on":
            raise InputError(f"no verifier: {error}") from error
        log.warning("running without the verifier, so more keywords will be missed: %s", error)
        return None
