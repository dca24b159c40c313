"""Works out from recordings of a keyword what its profile should gain."""

from collections.abc import Sequence
from dataclasses import replace

from streamkws.adaptation.profile import Memory
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.profiles import Contents
from streamkws.profiles.enrolment.comparison import compare
from streamkws.profiles.enrolment.takes import Recording, Take, takes_in
from streamkws.settings.spotting import SpotterSettings
from streamkws.text.phones import Pronunciation

FEWEST_TAKES, MOST_TAKES = 3, 12


class Enroller:
    """Enrols one keyword, starting from the pronunciations that it has so far."""

    def __init__(self, keyword: Keyword, settings: SpotterSettings) -> None:
        self._keyword = keyword
        self._settings = replace(settings, keywords=(keyword,), commands=True, candidates=True)
        self.spotter = self._settings.build()

    def learn(self, recordings: Sequence[Recording]) -> Contents:
        """Returns the takes as positive examples, with a pronunciation if they show a new one."""
        takes = [take for each in recordings for take in takes_in(each, self.spotter)]
        _check(takes)
        compared, pronunciations = compare(takes, self.spotter.pipeline), {}
        if compared.stray is not None:
            raise InputError(
                f"{takes[compared.stray].name} does not sound like the others; "
                "each must be the keyword alone, said in the same way"
            )
        if compared.phones and compared.is_better:
            ways = pronunciations[self._keyword.phrase] = (str(Pronunciation(compared.phones, "phones")),)
            extended = replace(self._settings, keywords=(self._keyword.also_said(ways),)).build()
            takes = [take for each in recordings for take in takes_in(each, extended)]
        examples = tuple(replace(take.example, number=n, is_right=True) for n, take in enumerate(takes, 1))
        return Contents(
            Memory(examples, len(examples) + 1, model=self.spotter.model_identity), pronunciations
        )


def _check(takes: Sequence[Take]) -> None:
    if not FEWEST_TAKES <= len(takes) <= MOST_TAKES:
        raise InputError(
            f"{len(takes)} utterance(s) were heard; say the keyword {FEWEST_TAKES} to {MOST_TAKES} times, "
            "in separate files or with a second's pause between"
        )
    firsts: dict[bytes, Take] = {}
    for take in takes:
        if (first := firsts.setdefault(take.example.embeddings.tobytes(), take)) is not take:
            raise InputError(
                f"{take.name} is the same recording as {first.name}; say the keyword anew for each"
            )
