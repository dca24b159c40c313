"""What the spotter reports."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Phone:
    """One phone of a detection. Times are seconds from the stream's first sample."""

    phone: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Alternative:
    """A command that an utterance may have been."""

    keyword: str
    log_odds: float  # against the best explanation by ordinary words


@dataclass(frozen=True)
class Detection:
    """One spoken keyword. Times are seconds from the stream's first sample."""

    keyword: str  # as typed
    start: float
    end: float
    decided: float  # audio consumed when this was emitted
    confidence: float
    fa_per_hour: float  # false alarms expected at this confidence
    phones: tuple[Phone, ...]
    accepted: bool = True  # False only for the near misses and rejections that `candidates` asks for
    n_best: tuple[Alternative, ...] = ()  # in command mode; the first is `keyword`
    example: int | None = field(default=None, compare=False)  # when adapting: for `Profile.feedback`
