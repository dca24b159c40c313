"""Makes up the audio of a few lost packets."""

import numpy as np

from streamkws.arrays import Floats

HISTORY_S = 0.04
FADE_S = 0.08
SHORTEST_PERIOD_S, LONGEST_PERIOD_S = 0.005, 0.015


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
