"""The Python API: make a spotter, open a stream, feed it samples."""

import logging
import math
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import get_args

import numpy as np

from streamkws.acoustic.features import RATE
from streamkws.adaptation.estimator import AdaptationEstimator
from streamkws.adaptation.profile import Profile
from streamkws.detection import Detection
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.model.folder import VERIFIER_FILES, Model, shipped_folder
from streamkws.model.storage import shared
from streamkws.pipeline.first_stage import FirstStage
from streamkws.pipeline.loading import load_stages
from streamkws.pipeline.scoring import Pipeline
from streamkws.search.arbiter import longer_keywords
from streamkws.stream import Stream, feed_together
from streamkws.text.phones import unstressed
from streamkws.text.pronounce import Pronouncer, Pronunciation
from streamkws.verifier import VerifierMode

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
        first_stage = FirstStage(loaded, said)
        self.pipeline = Pipeline(
            phrases=[keyword.phrase for keyword in self.keywords],
            budgets=budgets,
            longer=longer_keywords(sounds),
            near_misses=candidates,
            commands=commands,
            first_stage=first_stage,
            stages=load_stages(first_stage, verifier, commands=commands),
        )
        self.estimator = AdaptationEstimator(self.pipeline)
        self._warn_of_unmeasured(min(budgets))
        self.stream().feed(np.zeros(RATE // 2, np.float32))  # compiles the kernels before audio is live

    @property
    def model_identity(self) -> str:
        """A hash of the model. A profile suits only the model with which it was learned."""
        return self.pipeline.first_stage.model.identity

    @property
    def verifying(self) -> bool:
        return self.pipeline.deciding.files == VERIFIER_FILES

    def stream(self, sample_rate: int = RATE, *, adapt: Profile | bool = False) -> Stream:
        """Opens a new stream, with its own clock from zero.

        With `adapt` it learns its room and its speaker. What it learns ends with it, unless it is given a
        profile to go on from and add to.
        """
        stream = Stream(self.estimator, sample_rate)
        stream.adapt(adapt)
        return stream

    def adopt(self, stream: Stream) -> list[Detection]:
        """Gives another spotter's stream this one's keywords, without a break. Returns what that settles."""
        return stream.switch(self.estimator)

    def _warn_of_unmeasured(self, budget: float) -> None:
        hours = float(self.pipeline.deciding.scorer.confidence.calibration.keyword_hours)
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
