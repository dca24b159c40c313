"""Times audio that comes in packets: fills its gaps, holds back a fast sender, and notices a wrong rate."""

import math

import numpy as np

from streamkws.arrays import Floats
from streamkws.daemon.sources.source import LiveStream

QUIET_S = 0.5  # audio this overdue has stopped, and a keyword at its end must not wait for more
LONGEST_FILLED_SILENCE_S = 0.5
LONGEST_CONCEALED_LOSS_S = 0.2
FULL_BACKLOG_S = 1.0
DIGITS = "0123456789*#ABCD"

_HELD_LEAD_S, _LONGEST_LEAD_S = 1.0, 1.5
_LEAD_PER_S = 0.95  # under 1, so that neither jitter nor a sender's fast clock adds up to a lead

RATE_WINDOW_S = 1.0
RATE_TOLERANCE = 1.25
STEADY = 0.1  # two windows agree if they differ by no more than this share
FASTEST = 12.5  # 96 kHz taken for 8 kHz. Anything faster is a recording that is sent as fast as it is taken
HISTORY_S = 0.04
FADE_S = 0.08
SHORTEST_PERIOD_S, LONGEST_PERIOD_S = 0.005, 0.015


class Playout:
    """Writes the audio of one sender's packets to a `LiveStream`, and fills short gaps in it.

    `now_s` is a monotonic clock, which decides when things happen but never where they lie in the audio.
    """

    def __init__(self, stream: LiveStream, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.stream = stream
        self._history = int(HISTORY_S * sample_rate)
        self._recent: Floats = np.empty(0, np.float32)
        self._lost = 0
        self._running = False  # the spotter may be within a keyword
        self._due_s = 0.0  # when the audio received so far would have been played

    def write(self, samples: Floats, now_s: float) -> None:
        if not len(samples):
            return
        self.stream.write(samples, self._lost)
        self._lost, self._running = 0, True
        recent = samples if len(samples) >= self._history else np.concatenate((self._recent, samples))
        self._recent = recent[-self._history :]
        due_s = max(self._due_s, now_s) + _LEAD_PER_S * len(samples) / self.sample_rate
        self._due_s = min(due_s, now_s + _LONGEST_LEAD_S)

    def silence(self, n_samples: int) -> None:
        """Accounts for samples that the sender left out on purpose."""
        if self._running and n_samples <= LONGEST_FILLED_SILENCE_S * self.sample_rate:
            self.stream.write(np.zeros(n_samples, np.float32))
        else:
            self.stream.pause(n_samples)
            self._running = False
        self._recent = self._recent[:0]

    def loss(self, n_samples: int) -> None:
        """Accounts for samples that were sent but never came, and conceals them if they are few."""
        if self._running and n_samples <= LONGEST_CONCEALED_LOSS_S * self.sample_rate:
            self.stream.write(conceal(self._recent, n_samples, self.sample_rate))
        else:
            self._lost += n_samples
            self._running = False
        self._recent = self._recent[:0]

    def settle_if_quiet(self, now_s: float) -> None:
        if self._running and now_s > self._due_s + QUIET_S:
            self.stream.pause()
            self._running = False

    def is_full(self) -> bool:
        return self.stream.backlog() > FULL_BACKLOG_S * self.sample_rate

    def should_wait(self, now_s: float) -> bool:
        """Holds back only a sender that is ahead of real time: to Asterisk a full socket is an error."""
        return self._due_s > now_s + _HELD_LEAD_S and self.is_full()


class RateCheck:
    """Notices audio that comes at another rate than it claims, which would be heard as noise.

    A wait for audio of over `longest_gap_s` is a pause or a stall, which says nothing of the rate.
    """

    def __init__(self, longest_gap_s: float) -> None:
        self._longest_gap_s = longest_gap_s
        self._began: tuple[float, float] | None = None  # the window's first position and time
        self._came_s = -math.inf
        self._earlier = 1.0  # the speed in the last window

    def wrong_speed(self, position_s: float, came_s: float) -> float | None:
        """Takes the stream's clock and when its latest audio came.

        After two windows in which the clock ran steadily wrong, it gives the clock's seconds in a real one.
        """
        is_unbroken, self._came_s = came_s - self._came_s <= self._longest_gap_s, came_s
        if not is_unbroken or self._began is None:
            self._began, self._earlier = (position_s, came_s), 1.0
        if (elapsed_s := came_s - self._began[1]) < RATE_WINDOW_S:
            return None
        speed = (position_s - self._began[0]) / elapsed_s
        earlier, self._earlier, self._began = self._earlier, speed, (position_s, came_s)
        is_wrong = 0 < speed < 1 / RATE_TOLERANCE or RATE_TOLERANCE < speed < FASTEST
        return speed if is_wrong and math.isclose(speed, earlier, rel_tol=STEADY) else None


def conceal(before: Floats, n_samples: int, sample_rate: int) -> Floats:
    """Repeats the last pitch period of `before`, fading out. A hole of zeros would sound like a plosive."""
    shortest, longest = int(SHORTEST_PERIOD_S * sample_rate), int(LONGEST_PERIOD_S * sample_rate)
    window = min(len(before) - longest, longest)
    if window < shortest:
        return np.zeros(n_samples, np.float32)
    earlier = before[-window - longest : -shortest]
    match = np.correlate(earlier, before[-window:])
    energy = np.correlate(earlier * earlier, np.ones(window, np.float32))
    period = longest - int(np.argmax(match / np.sqrt(energy + 1e-9)))
    fade = np.maximum(1 - np.arange(n_samples) / (FADE_S * sample_rate), 0)
    return (np.resize(before[-period:], n_samples) * fade).astype(np.float32)
