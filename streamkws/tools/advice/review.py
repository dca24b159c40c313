"""Grades each keyword of a list, and finds its sound-alikes and its clashes with the others."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from streamkws.keyword import Keyword
from streamkws.pipeline.scoring import Pipeline
from streamkws.search.graph import Word
from streamkws.settings.spotting import SpotterSettings
from streamkws.text.pronounce import Pronouncer, Pronunciation
from streamkws.tools.advice.sound_alikes import PronunciationIndex, SoundAlikes

GRADES = ("excellent", "good", "fair", "poor")
RISK_LIMITS = (0.1, 0.2, 0.35)  # between the grades
USUAL_PHONES, USUAL_BUDGET, MOST_BUDGET = 6, 0.2, 5.0  # a larger budget brings few more hits

# The log odds of a miss on the English model's held-out speech: for six phones with the verifier at the
# default budget, and then for each thing that differs from that.
_USUAL, _UNVERIFIED, _NARROWBAND, _PER_LOG_PHONES, _PER_LOG_BUDGET = -1.6, 0.65, 0.4, -2.2, -0.4
COMPARED_WAYS = 8  # of each keyword's pronunciations; the rest count only where they are the same

Clash = Literal["same", "inside", "close"]


class Grade(NamedTuple):
    """How good a keyword is, and why it is not better."""

    name: str
    risk: float  # roughly the share that is missed in difficult speech
    weaknesses: tuple[str, ...]


def grade(phones: int, budget: float, *, verified: bool, narrowband: bool) -> Grade:
    """Grades a keyword by a plain rule on the phones of its shortest pronunciation, which foretell most."""
    log_odds = _USUAL + _UNVERIFIED * (not verified) + _NARROWBAND * narrowband
    log_odds += _PER_LOG_PHONES * math.log(phones / USUAL_PHONES)
    log_odds += _PER_LOG_BUDGET * math.log(min(budget, MOST_BUDGET) / USUAL_BUDGET)
    risk = (1 + math.tanh(log_odds / 2)) / 2
    rank = bisect.bisect(RISK_LIMITS, risk)
    return Grade(GRADES[rank], risk, ("it is short",) if rank and phones < USUAL_PHONES else ())


@dataclass(frozen=True)
class Review:
    """All that `streamkws check` says of one keyword."""

    keyword: Keyword
    readings: list[str]  # in words, where numbers or symbols are read out
    pronunciations: tuple[Pronunciation, ...]
    fa_per_hour: float
    verified: bool
    narrowband: bool
    grade: Grade | None  # None for a command
    sound_alikes: list[str]
    clashes: dict[str, Clash]  # by the other keyword


def review(settings: SpotterSettings, *, narrowband: bool = False) -> Iterator[Review]:
    model = settings.load_model()
    pronouncer = Pronouncer(model.folder)
    said = [pronouncer.pronounce(keyword) for keyword in settings.keywords]
    settled = tuple(  # so that nothing is guessed, and warned of, twice
        replace(keyword, sounds_like=(), phones=tuple(map(str, ways)))
        for keyword, ways in zip(settings.keywords, said, strict=True)
    )
    if settings.verifier == "on" and not model.has_verifier:
        settings.build()  # which refuses it
    verified = settings.verifier != "off" and model.has_verifier
    pipeline = replace(settings, keywords=settled, verifier="off").build().pipeline

    ways: list[list[Word]] = [[] for _ in said]
    for number, way in pipeline.first_stage.phrases:
        ways[number].append(tuple(state for (word,) in way for state in word))
    alikes = SoundAlikes(model)
    for number, (keyword, clashes) in enumerate(
        zip(settings.keywords, _clashes(pipeline, ways), strict=True)
    ):
        budget = pipeline.budgets[number]
        phones = min(map(len, ways[number])) // model.states.per_phone
        text = next(iter(keyword.sounds_like), "" if keyword.phones else keyword.phrase)
        readings = model.language.readings_of(text)
        yield Review(
            keyword,
            readings,
            said[number],
            budget,
            verified,
            narrowband,
            None if settings.commands else grade(phones, budget, verified=verified, narrowband=narrowband),
            alikes.of(readings[0] if readings else text, ways[number][:COMPARED_WAYS]),
            clashes,
        )


def _clashes(pipeline: Pipeline, ways: list[list[Word]]) -> Iterator[dict[str, Clash]]:
    owners: defaultdict[Word, list[int]] = defaultdict(list)
    for number, own in enumerate(ways):
        for way in own:
            owners[way].append(number)
    compared = [(number, way) for number, own in enumerate(ways) for way in own[:COMPARED_WAYS]]
    sounds = PronunciationIndex(pipeline.first_stage.model, [way for _, way in compared])
    for number, own in enumerate(ways):
        found: dict[int, Clash] = {other: "same" for way in own for other in owners[way]}
        for other in () if pipeline.commands else pipeline.longer[number]:
            found.setdefault(other, "inside")
        for other in (compared[at][0] for way in own[:COMPARED_WAYS] for at in sounds.near(way)):
            if pipeline.commands or number not in pipeline.longer[other]:
                found.setdefault(other, "close")
        yield {pipeline.phrases[other]: clash for other, clash in found.items() if other != number}
