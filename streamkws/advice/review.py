"""All that `streamkws check` says of a list of keywords."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from streamkws.advice.distance import Sounds
from streamkws.advice.grade import Grade, Grader, Grading
from streamkws.advice.sound_alikes import SoundAlikes
from streamkws.judge import Panel
from streamkws.keyword import Keyword
from streamkws.model import VERIFIER_CONFIDENCE_FILE
from streamkws.search.graph import Word
from streamkws.settings.spotting import SpotterSettings
from streamkws.text.pronounce import Pronouncer, Pronunciation
from streamkws.verifier import VerifierMode

COMPARED_WAYS = 8  # of each keyword's pronunciations; the rest count only where they are the same

Clash = Literal["same", "inside", "close"]


@dataclass(frozen=True)
class Review:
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
    # A grade needs only the verifier's calibration, not its download. A model that has none must refuse "on".
    verified = settings.verifier != "off" and (model.folder / VERIFIER_CONFIDENCE_FILE).exists()
    mode: VerifierMode = "on" if settings.verifier == "on" and not verified else "off"
    panel = replace(settings, keywords=settled, verifier=mode).build().panel
    grader = Grader(panel.first_stage, Grading.of(model), verified=verified)

    ways: list[list[Word]] = [[] for _ in said]
    for number, way in panel.first_stage.phrases:
        ways[number].append(tuple(state for (word,) in way for state in word))
    alikes = SoundAlikes(model)
    for number, (keyword, clashes) in enumerate(zip(settings.keywords, _clashes(panel, ways), strict=True)):
        budget = panel.budgets[number]
        text = next(iter(keyword.sounds_like), "" if keyword.phones else keyword.phrase)
        readings = model.language.readings_of(text)
        yield Review(
            keyword,
            readings,
            said[number],
            budget,
            verified,
            narrowband,
            None if settings.commands else grader.grade(number, budget, narrowband),
            alikes.of(readings[0] if readings else text, ways[number][:COMPARED_WAYS]),
            clashes,
        )


def _clashes(panel: Panel, ways: list[list[Word]]) -> Iterator[dict[str, Clash]]:
    owners: defaultdict[Word, list[int]] = defaultdict(list)
    for number, own in enumerate(ways):
        for way in own:
            owners[way].append(number)
    compared = [(number, way) for number, own in enumerate(ways) for way in own[:COMPARED_WAYS]]
    sounds = Sounds(panel.first_stage.model, [way for _, way in compared])
    for number, own in enumerate(ways):
        found: dict[int, Clash] = {other: "same" for way in own for other in owners[way]}
        for other in () if panel.commands else panel.longer[number]:
            found.setdefault(other, "inside")
        for other in (compared[at][0] for way in own[:COMPARED_WAYS] for at in sounds.near(way)):
            if panel.commands or number not in panel.longer[other]:
                found.setdefault(other, "close")
        yield {panel.phrases[other]: clash for other, clash in found.items() if other != number}
