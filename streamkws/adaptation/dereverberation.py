"""Learns the echoes between a talker and the microphone, and takes them out of the audio.

Over seconds speech has no fine spectral structure, so what the mean log spectrum of long windows keeps is the
room's. Its cepstrum gives the minimum-phase inverse of the room: a filter that predicts the echoes.
"""

import functools

import numpy as np

from streamkws.acoustic.features import HOP
from streamkws.acoustic.stream import STEP
from streamkws.arrays import Floats
from streamkws.jit import summing_kernel

WINDOW = 50 * STEP  # 2 s
PARTS = 16  # of the filter, a step each
EARLIEST = 320  # samples; sooner echoes do no harm, and a voice's pitch lies there
UPDATE_WINDOWS = 8
SETTLED_WINDOWS = 24  # after which every second one is enough
KEPT_SHARE = 0.95  # of each half of the estimate, when a window joins it: it lasts three minutes of speech
LEAST_SWING = 10.0  # in power, between a window's loud and quiet steps; steady noise teaches nothing
REPLAY_WINDOWS, REPLAY_LIKENESS = 30, 0.75  # a replayed recording agrees with itself, as a room does
CHANCE_AGREEMENT = 0.2
LEAST_ECHO = 0.05  # the share of energy under which the filter is not worth its time
TRUST_KEPT = 0.8  # from step to step
_TILE, _TILE_BANDS = 1024, 8
_TAPER = np.minimum(np.hanning(WINDOW) * 2, 1).astype(np.float32)


class ReverbEstimate:
    """A room's echoes, as two estimates from alternate windows. Only what they agree on is believed."""

    def __init__(self) -> None:
        self._halves = np.zeros((2, WINDOW // 2 + 1), np.float32)
        self._weights = np.zeros((2, 1), np.float32)
        self._offered = self._windows = 0
        self._rhythm = np.zeros(REPLAY_WINDOWS * WINDOW // HOP, np.float32)  # the changes of loudness lately
        self.predictor: Floats | None = None  # (PARTS, real and imaginary, STEP + 1)
        _compile()

    def learn(self, window: Floats) -> None:
        self._offered += 1
        by_hop = np.square(window).reshape(-1, HOP).sum(axis=1)
        level, earlier = np.log(by_hop + np.float32(1e-9)), self._rhythm
        rhythm = level - np.roll(level, 3)
        self._rhythm = np.concatenate([earlier[len(rhythm) :], rhythm])
        if self._windows >= SETTLED_WINDOWS and self._offered % 2:
            return
        power = np.sort(by_hop.reshape(-1, STEP // HOP).sum(axis=1))
        is_lively = power[-5] > LEAST_SWING * power[5] and power[len(power) // 4] > 0
        if not is_lively or _likeness(rhythm, earlier) > REPLAY_LIKENESS:
            return
        half, self._windows = self._windows % 2, self._windows + 1
        spectrum = np.fft.rfft(window * _TAPER, norm="ortho")
        self._halves[half] *= KEPT_SHARE
        self._halves[half] += np.log(spectrum.real**2 + spectrum.imag**2 + 1e-18)
        self._weights[half] = KEPT_SHARE * self._weights[half] + 1
        if self._windows % UPDATE_WINDOWS == 0:
            self.predictor = _predictor(self._halves / self._weights)


def _likeness(piece: Floats, whole: Floats) -> float:
    """Returns the best correlation of the piece with any part of the whole."""
    so_far = np.square(whole, dtype=np.float64).cumsum()
    energies = (so_far[len(piece) - 1 :] - np.r_[0, so_far[: -len(piece)]]) * (piece @ piece)
    return float((np.correlate(whole, piece) / np.sqrt(energies + 1e-6)).max())


def _predictor(spectra: Floats) -> Floats | None:
    cepstra = np.fft.irfft(spectra)[:, : PARTS * STEP]
    cepstra[:, :EARLIEST] = 0
    # By delay and by band, since late echoes drown in noise, and a moving head changes the high bands first.
    tiles = np.fft.rfft(cepstra.reshape(2, -1, _TILE))[..., :-1].reshape(2, -1, _TILE // 2 // _TILE_BANDS)
    mean = tiles.mean(axis=0)
    agreement = (tiles[0] * tiles[1].conj()).real.sum(axis=1) / ((np.abs(mean) ** 2).sum(axis=1) + 1e-20)
    mean *= np.maximum((agreement - CHANCE_AGREEMENT) / (1 - CHANCE_AGREEMENT), 0)[:, None]
    cepstrum = np.fft.irfft(mean.reshape(-1, _TILE // 2), _TILE).ravel()
    cepstrum[:EARLIEST] = 0
    if cepstrum @ cepstrum < LEAST_ECHO:
        return None
    taps = np.fft.irfft(1 - np.exp(-np.fft.rfft(cepstrum, WINDOW)))[: PARTS * STEP]
    parts = np.fft.rfft(taps.reshape(PARTS, STEP), 2 * STEP)
    return np.stack([parts.real, parts.imag], axis=1, dtype=np.float32)


class Dereverberator:
    """Subtracts the estimated echoes from one run of audio, in the model's own steps, so with no delay."""

    def __init__(self, reverb: ReverbEstimate) -> None:
        self._reverb = reverb
        self._samples = np.zeros(STEP + WINDOW, np.float32)  # the window being filled, after the step before
        self._filled = self._done = STEP
        self._recent = np.zeros((PARTS, 2, STEP + 1), np.float32)  # a ring of the latest steps' spectra
        self._steps = 0
        self._trust = np.zeros(3, np.float32)

    def clean(self, samples: Floats, *, last: bool = False) -> Floats:
        """Returns the steps that these samples complete, and after the `last` the rest as it is."""
        if last:
            return np.concatenate([self.clean(samples), self._samples[self._done : self._filled]])
        room = WINDOW + STEP - self._filled
        if len(samples) > room:
            return np.concatenate([self.clean(samples[:room]), self.clean(samples[room:])])
        self._samples[self._filled : self._filled + len(samples)] = samples
        self._filled += len(samples)
        start, self._done = self._done, self._filled // STEP * STEP
        cleaned = self._samples[start : self._done].copy()
        if self._reverb.predictor is not None and len(cleaned):
            _subtract(cleaned, self._echoes(start, self._reverb.predictor), self._trust)
        if self._done == len(self._samples):
            self._next_window()
        return cleaned

    def _echoes(self, start: int, predictor: Floats) -> Floats:
        """Predicts the echoes by overlap-save. Each row's second half belongs to one step."""
        steps = self._samples[start - STEP : self._done].reshape(-1, STEP)
        spectra = np.fft.rfft(np.concatenate((steps[:-1], steps[1:]), axis=1), norm="ortho")
        _convolve(spectra.view(np.float32), self._recent, self._steps, predictor)
        self._steps += len(spectra)
        return np.asarray(np.fft.irfft(spectra, norm="ortho"), np.float32)

    def _next_window(self) -> None:
        was_off = self._reverb.predictor is None
        self._reverb.learn(self._samples[STEP:])
        if was_off and self._reverb.predictor is not None:
            self._echoes(self._done - PARTS * STEP, self._reverb.predictor)  # fills the ring
        self._samples[:STEP] = self._samples[-STEP:]
        self._filled = self._done = STEP


@functools.cache
def _compile() -> None:
    """Compiles the kernels before the audio is live."""
    nothing = np.zeros((PARTS, 2, STEP + 1), np.float32)
    _convolve(nothing[0, :0], nothing, 0, nothing)
    _subtract(nothing[0, 0], nothing[0, :0], nothing[0, 0])


@summing_kernel
def _convolve(spectra: Floats, recent: Floats, first: int, predictor: Floats) -> None:
    """Filters the spectra in place. Real and imaginary parts alternate, and `first` steps came before."""
    real, imaginary = np.empty(STEP + 1, np.float32), np.empty(STEP + 1, np.float32)
    for step in range(len(spectra)):
        row, newest = spectra[step], recent[(first + step) % PARTS]
        for i in range(STEP + 1):
            newest[0, i], newest[1, i], real[i], imaginary[i] = row[2 * i], row[2 * i + 1], 0, 0
        for part in range(PARTS):
            past, taps = recent[(first + step - part) % PARTS], predictor[part]
            a, b, c, d = past[0], past[1], taps[0], taps[1]
            for i in range(STEP + 1):
                real[i] += a[i] * c[i] - b[i] * d[i]
            for i in range(STEP + 1):
                imaginary[i] += a[i] * d[i] + b[i] * c[i]
        for i in range(STEP + 1):
            row[2 * i], row[2 * i + 1] = real[i], imaginary[i]


@summing_kernel
def _subtract(samples: Floats, echoes: Floats, trust: Floats) -> None:
    """Subtracts the echoes in place, and only as far as they fit: a voice from elsewhere has other ones.

    `trust` carries the recent product of sound and echo, the echo's energy, and the last gain.
    """
    for step in range(len(echoes)):
        sound, echo = samples[step * STEP : (step + 1) * STEP], echoes[step, STEP:]
        product = energy = np.float32(1e-20)
        for i in range(STEP - 1):  # differences, so that all bands have a say
            product += (sound[i + 1] - sound[i]) * (echo[i + 1] - echo[i])
            energy += (echo[i + 1] - echo[i]) * (echo[i + 1] - echo[i])
        trust[0], trust[1] = TRUST_KEPT * trust[0] + product, TRUST_KEPT * trust[1] + energy
        before, gain = trust[2], np.float32(min(max(trust[0] / trust[1], 0), 1))
        for i in range(STEP):
            sound[i] -= (before + (gain - before) * np.float32(i) * np.float32(1 / STEP)) * echo[i]
        trust[2] = gain
