"""What the user asks the spotter to find."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Keyword:
    """A phrase as typed. `sounds_like` and `phones`, if either is given, replace its own pronunciations."""

    phrase: str
    sounds_like: tuple[str, ...] = ()
    phones: tuple[str, ...] = ()
    fa_per_hour: float | None = None
    origin: str = field(default="", compare=False)  # such as "keywords.yaml:7", for error messages

    def also_said(self, phones: tuple[str, ...]) -> "Keyword":
        """With these pronunciations first, and all that it had."""
        if not phones:
            return self
        sounds_like = self.sounds_like if self.sounds_like or self.phones else (self.phrase,)
        return replace(self, sounds_like=sounds_like, phones=(*phones, *self.phones))
