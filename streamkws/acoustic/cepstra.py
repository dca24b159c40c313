"""The AUC paper's features: twelve mel cepstra and the normalised energy, with two derivatives of each.

They are made from the spectra that every stream has. Level and mean are tracked spectrum by spectrum, so
the way that audio is cut into blocks changes nothing.
"""

from typing import NamedTuple

import numpy as np

from streamkws.acoustic.features import RATE, WINDOW, mel_bank
from streamkws.arrays import Floats
from streamkws.jit import kernel

STATIC = 13  # the energy comes first
FEATURES = 3 * STATIC
FILTERS = 24
AHEAD = 16  # spectra by which the level leads, so that a word's onset is measured against its vowel
REACH = 4  # frames on either side, for the second derivative
DELAY = AHEAD + REACH
PRE_EMPHASIS = 0.97
PEAK_FALL, TROUGH_RISE = 10**-0.006, 10**0.004  # a frame: 6 and 4 dB a second
LOWEST_PEAK = 1e-5  # so that silence is never taken for loud
MASK = 10**-3.8 / FILTERS  # of the peak. Added to every filter, it makes all kinds of quiet look alike
SPEECH_UNDER_PEAK, SPEECH_OVER_TROUGH = 10**-2.5, 10**0.8  # only speech moves the mean
FIRST_FRAMES, MEAN_FRAMES = 100, 500  # of speech: the weight of the first mean, and the mean's memory

_ANGLES = np.outer(range(STATIC), np.arange(FILTERS) + 0.5) * np.pi / FILTERS
_COSINES = (np.cos(_ANGLES) * np.sqrt(2 / FILTERS)).astype(np.float32)
_SLOPE = np.arange(-2, 3) / 10
_DERIVATIVES = np.array([np.pad(_SLOPE, 2), np.convolve(_SLOPE, _SLOPE)], np.float32)
_PEAK, _TROUGH, _SPOKEN = range(3)


class FrontEnd(NamedTuple):
    """The filters that turn mel spectra into cepstra, and the mean that is taken from those."""

    filters: Floats  # (bands, FILTERS)
    first_mean: Floats  # (STATIC,), with which a stream begins

    @classmethod
    def between(cls, low_hz: float, high_hz: float) -> "FrontEnd":
        """Triangles that are evenly spaced in mel, after pre-emphasis. The first mean is zero."""
        bank = mel_bank()[0]
        centres_hz = bank @ np.fft.rfftfreq(WINDOW, 1 / RATE) / bank.sum(axis=1)
        mels = np.log1p(centres_hz / 700)
        edges = np.linspace(np.log1p(low_hz / 700), np.log1p(high_hz / 700), FILTERS + 2)
        triangles = np.array([np.interp(mels, edges[at : at + 3], [0, 1, 0]) for at in range(FILTERS)])
        emphasis = np.abs(1 - PRE_EMPHASIS * np.exp(2j * np.pi * centres_hz / RATE)) ** 2
        filters = triangles / triangles.sum(axis=1, keepdims=True) * emphasis
        return cls(np.ascontiguousarray(filters.T, np.float32), np.zeros(STATIC, np.float32))


class CepstrumStream:
    """One stream's level, mean and recent frames."""

    delay_frames = DELAY

    def __init__(self, front_end: FrontEnd) -> None:
        self._filters, self.mean = front_end.filters, front_end.first_mean.copy()
        self._powers = np.zeros((AHEAD + 1, FILTERS), np.float32)
        self._statics = np.zeros((2 * REACH + 1, STATIC), np.float32)
        self._levels = np.array([0, np.inf, FIRST_FRAMES], np.float32)
        self._heard = 0

    def advance(self, spectra: Floats) -> Floats:
        """The features (frames, FEATURES) that these spectra complete. They lag by `delay_frames`."""
        powers = np.exp(spectra * np.float32(np.log(10)))
        state = self._powers, self._statics, self._levels, self.mean
        features = _advance(powers, self._filters, self._heard, *state)
        early = max(DELAY - self._heard, 0)
        self._heard += len(spectra)
        return features[early:]


@kernel
def _advance(
    bands: Floats, filters: Floats, first: int, powers: Floats, statics: Floats, levels: Floats, mean: Floats
) -> Floats:
    """Computes the features of these spectra, and updates the rings `powers` and `statics`."""
    features, logs = np.zeros((len(bands), FEATURES), np.float32), np.empty(FILTERS, np.float32)
    for row in range(len(bands)):
        now = first + row
        newest = powers[now % len(powers)]
        newest[:] = 0
        for band in range(len(filters)):
            for i in range(FILTERS):
                newest[i] += bands[row, band] * filters[band, i]
        levels[_PEAK] = max(levels[_PEAK] * PEAK_FALL, newest.sum(), LOWEST_PEAK)
        if now < AHEAD:
            continue

        power, static = powers[(now - AHEAD) % len(powers)], statics[now % len(statics)]
        energy, mask = power.sum(), np.float32(levels[_PEAK] * MASK)
        for i in range(FILTERS):
            logs[i] = np.log(power[i] + mask)
        static[:] = 0
        for i in range(FILTERS):
            for order in range(1, STATIC):
                static[order] += _COSINES[order, i] * logs[i]
        static[0] = np.log(energy + FILTERS * mask)
        if now == AHEAD:
            statics[:] = static.copy()

        levels[_TROUGH] = min(levels[_TROUGH] * TROUGH_RISE, energy + FILTERS * mask)
        if energy > max(levels[_PEAK] * SPEECH_UNDER_PEAK, levels[_TROUGH] * SPEECH_OVER_TROUGH):
            levels[_SPOKEN] = min(levels[_SPOKEN] + 1, MEAN_FRAMES)
            for order in range(1, STATIC):
                mean[order] += (static[order] - mean[order]) / levels[_SPOKEN]

        for order in range(STATIC):
            features[row, order] = statics[(now - REACH) % len(statics), order] - mean[order]
        features[row, 0] -= np.log(levels[_PEAK])
        for tap in range(len(statics)):
            static = statics[(now + 1 + tap) % len(statics)]
            for order in range(STATIC):
                features[row, STATIC + order] += _DERIVATIVES[0, tap] * static[order]
                features[row, 2 * STATIC + order] += _DERIVATIVES[1, tap] * static[order]
    return features
