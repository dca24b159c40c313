"""Keeps what the live view shows."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field

import numpy as np

from streamkws.adaptation.profile import Profile
from streamkws.arrays import Floats
from streamkws.daemon.events.event import Event
from streamkws.daemon.streams.audio_check import CLIPPING, SILENCE_DB, decibels
from streamkws.detection import Detection

KEPT_EVENTS = 100
FALL_DB_PER_S = 40.0


@dataclass
class ViewState:
    """The level, the latest events and the state of adaptation. Only the main thread uses it."""

    budgets: dict[str, float]  # by keyword
    verifying: bool
    device: str = "opening the microphone"
    warning: str = ""
    now_s: float = 0.0
    level_db: float = SILENCE_DB
    clipped_s: float = -math.inf  # when it last was
    first_audio_s: float = math.inf
    has_sound: bool = False  # whether any sample was ever not zero
    profile: Profile | None = None
    has_echoes: bool = False
    events: deque[Event] = field(default_factory=lambda: deque(maxlen=KEPT_EVENTS))  # newest first
    latest: dict[str, tuple[float, Detection]] = field(default_factory=dict)  # with when; newest last
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, event: Event) -> None:
        """Lists a detection. Of the search's several attempts at one utterance, only the best stays."""
        if not (found := event.detection):
            return
        for earlier in list(self.events):
            tried = earlier.detection
            if tried and earlier.stream == event.stream and _is_same_try(tried, found):
                if not found.accepted and tried.fa_per_hour <= found.fa_per_hour:
                    return
                if not tried.accepted:
                    self.events.remove(earlier)
        self.events.appendleft(event)
        self.latest.pop(found.keyword, None)
        self.latest[found.keyword] = self.now_s, found
        self.counts[found.keyword] += found.accepted

    def add_audio(self, blocks: list[Floats], now_s: float) -> None:
        elapsed_s, self.now_s = now_s - self.now_s, now_s
        self.level_db = max(SILENCE_DB, self.level_db - FALL_DB_PER_S * elapsed_s)
        for block in blocks:
            samples = np.nan_to_num(block).clip(-1, 1)
            self.level_db = max(self.level_db, decibels(float(samples.var())))
            self.first_audio_s = min(self.first_audio_s, now_s)
            self.has_sound |= bool(samples.any())
            if abs(samples).max() >= CLIPPING:
                self.clipped_s = now_s


def _is_same_try(one: Detection, other: Detection) -> bool:
    shared_s = min(one.end, other.end) - max(one.start, other.start)
    return one.keyword == other.keyword and 2 * shared_s > min(one.end - one.start, other.end - other.start)
