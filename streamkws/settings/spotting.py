"""Holds the settings of one spotter, and parses values that options and configurations both give."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.verifier import VerifierMode

if TYPE_CHECKING:
    from streamkws.model.folder import Model
    from streamkws.spotter import Spotter

# A program that rewrites YAML turns on and off into true and false.
_VERIFIER_MODES: dict[str, VerifierMode] = {
    "auto": "auto",
    "on": "on",
    "off": "off",
    "true": "on",
    "false": "off",
}


@dataclass(frozen=True)
class SpotterSettings:
    """The arguments of a `Spotter`. They can be compared and hashed before any model is loaded."""

    keywords: tuple[Keyword, ...] = ()
    fa_per_hour: float = 0.2
    verifier: VerifierMode = "auto"
    language: str = "en"
    model: Path | None = None
    commands: bool = False
    candidates: bool = False

    def build(self) -> "Spotter":
        from streamkws.spotter import Spotter  # slow to import, and mistakes should be reported at once

        return Spotter(
            self.keywords,
            fa_per_hour=self.fa_per_hour,
            verifier=self.verifier,
            model=self.model,
            language=self.language,
            commands=self.commands,
            candidates=self.candidates,
        )

    def load_model(self) -> "Model":
        """Loads the model that `build` uses."""
        from streamkws.model.folder import Model, shipped_folder  # as slow, for numpy
        from streamkws.model.storage import shared

        return shared(Model.load, self.model or shipped_folder(self.language))

    def budget(self, keyword: Keyword) -> float:
        """Returns the false alarms an hour that this keyword is allowed."""
        return self.fa_per_hour if keyword.fa_per_hour is None else keyword.fa_per_hour


def parse_positive(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f'must be a number above 0, not "{text}"')
    return number


def parse_verifier(text: str) -> VerifierMode:
    if text.lower() not in _VERIFIER_MODES:
        raise InputError(f'must be auto, on or off, not "{text}"')
    return _VERIFIER_MODES[text.lower()]


def parse_whole(text: str, least: int, most: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or not least <= int(text) <= most:
        raise InputError(f'must be a whole number from {least} to {most}, not "{text}"')
    return int(text)
