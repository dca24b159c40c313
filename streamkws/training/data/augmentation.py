"""Augments speech with what happens to it on its way to a spotter: rooms, noise, level and telephones."""

import io

import numpy as np
import scipy.fft
import scipy.signal
import soundfile
import soxr
from numpy.random import Generator

from streamkws.acoustic.features import BANDS, FRAME, RATE
from streamkws.arrays import Doubles, Floats, Longs
from streamkws.training.data.corpus import NOISE, ROOM, SPEECH, Corpus

LINE_RATE = 8000
NOISE_SAMPLES = 8 * RATE
ROOM_SAMPLES = 12_000
GAP = -1  # in place of a frame's number: inserted silence
WARPS = tuple(np.linspace(0.88, 1.12, 13).tolist())
_FADE = np.linspace(0, 1, FRAME, dtype=np.float32)


def _unit(samples: Floats | Doubles) -> Floats:
    return np.asarray(samples / (samples.std() + 1e-9), np.float32)


def _coloured(samples: Floats, rng: Generator, deviation_db: float, slope_db: float = 0.0) -> Floats:
    spectrum = scipy.fft.rfft(samples)
    knots = np.geomspace(0.005, 1, 9) * len(spectrum)
    gains_db = rng.normal(0, deviation_db, len(knots)) + slope_db * np.arange(len(knots))
    gains = np.interp(np.arange(len(spectrum)), knots, 10 ** (gains_db / 20)).astype(np.float32)
    return _unit(scipy.fft.irfft(spectrum * gains, len(samples)))


def _music(rng: Generator) -> Floats:
    """Synthesises chords of plucked and held notes, and beeps."""
    music = np.zeros(NOISE_SAMPLES, np.float32)
    overtones = rng.random(rng.integers(1, 9)) ** 2
    for _ in range(rng.integers(15, 60)):
        note = music[rng.integers(NOISE_SAMPLES) :][: int(RATE * rng.uniform(0.08, 1.2))]
        time = np.arange(len(note), dtype=np.float32) / RATE
        phase = 2 * np.pi * 110 * 2 ** (int(rng.integers(48)) / 12) * time
        tone = sum(level * np.sin(number * phase) for number, level in enumerate(overtones.tolist(), 1))
        note += tone * np.exp(-time * rng.uniform(0, 6)) * np.minimum(time * rng.uniform(10, 300), 1)
    return music


def telephone(samples: Floats, rng: Generator) -> Floats:
    """Limits the band, codes the samples as G.711 or GSM at 8 kHz, and returns them at the model's rate."""
    edges = [rng.uniform(80, 400), rng.uniform(3100, 3900)]
    band = scipy.signal.butter(rng.integers(2, 7), edges, "band", fs=LINE_RATE, output="sos")
    line = scipy.signal.sosfilt(band, soxr.resample(samples, RATE, LINE_RATE)).clip(-1, 1)
    coded = io.BytesIO()
    codec = rng.choice(["ULAW", "ALAW", "GSM610", "PCM_16"], p=[0.5, 0.2, 0.2, 0.1])
    soundfile.write(coded, line, LINE_RATE, codec, format="WAV")
    coded.seek(0)
    wide: Floats = soxr.resample(soundfile.read(coded, dtype="float32")[0][: len(line)], LINE_RATE, RATE)
    return wide


class Augmenter:
    """Adds the corpus's recorded rooms and noises to speech, and simulated ones."""

    def __init__(self, corpus: Corpus, noises: int = 1000) -> None:
        rng = np.random.default_rng(0)
        self._corpus = corpus
        self._rooms = [self._recorded_room(corpus.samples(clip.span)) for clip in corpus.of(ROOM)]
        self._noise_rows, self._speech_rows = corpus.rows(NOISE), corpus.rows(SPEECH)
        shares = [0.45, 0.3, 0.15, 0.1] if len(self._noise_rows) else [0, 0.45, 0.4, 0.15]
        kinds = rng.choice(4, noises, p=shares)
        self._noises = [self._noise(kind, rng) for kind in kinds]

    def apply(self, samples: Floats, rng: Generator, telephone_share: float = 0.25) -> Floats:
        if rng.random() < 0.5:
            samples = self.reverberate(samples, rng)
        if rng.random() < 0.7:
            samples = self.add_noise(samples, rng, rng.triangular(0, 8, 35))
        samples = samples * np.float32(10 ** rng.triangular(-2, -0.3, 0) / (np.abs(samples).max() + 1e-9))
        if rng.random() < 0.04:
            samples = (samples * np.float32(rng.uniform(1.5, 8) / (np.abs(samples).max() + 1e-9))).clip(-1, 1)
        return telephone(samples, rng) if rng.random() < telephone_share else samples

    def reverberate(self, samples: Floats, rng: Generator) -> Floats:
        if rng.random() < 0.5 and self._rooms:
            room = self._rooms[rng.integers(len(self._rooms))].copy()
            room[40:] *= rng.uniform(0.4, 1.1)
        else:
            decay = np.logspace(0, -3 * ROOM_SAMPLES / RATE / rng.uniform(0.15, 0.8), ROOM_SAMPLES)
            room = (rng.standard_normal(ROOM_SAMPLES) * decay).astype(np.float32)
            room *= 10 ** rng.triangular(-0.6, 0, 0.3) / np.linalg.norm(room)
            room[: rng.integers(20, 200)] = 0
            room[0] = 1
        wet: Floats = scipy.signal.fftconvolve(samples, room)[: len(samples)]
        return wet

    def add_noise(self, samples: Floats, rng: Generator, snr_db: float) -> Floats:
        starts = rng.integers(NOISE_SAMPLES, size=rng.integers(1, 3))
        chosen = (np.roll(self._noises[rng.integers(len(self._noises))], start) for start in starts)
        noise = _unit(np.sum([np.resize(each, len(samples)) for each in chosen], axis=0))
        return samples + noise * np.float32(max(float(samples.std()), 1e-3) * 10 ** (-snr_db / 20))

    @staticmethod
    def _recorded_room(response: Floats) -> Floats:
        """Cuts an impulse response to begin at the direct sound, so that speech keeps its times."""
        direct = np.argmax(np.abs(response) > 0.5 * np.abs(response).max())
        return response[max(int(direct) - 8, 0) :][:ROOM_SAMPLES]

    def _excerpt(self, rows: Longs, rng: Generator, speed: float) -> Floats:
        chosen = np.arange(int(NOISE_SAMPLES * speed / FRAME) + 2) + rng.integers(len(rows))
        samples = self._corpus.samples(rows.take(chosen, mode="wrap"))
        return _unit(soxr.resample(samples, speed, 1, "QQ")[:NOISE_SAMPLES])

    def _noise(self, kind: int, rng: Generator) -> Floats:
        if kind == 0:
            return _coloured(self._excerpt(self._noise_rows, rng, 2 ** rng.uniform(-1, 0.6)), rng, 5)
        if kind == 1:
            voices = [self._excerpt(self._speech_rows, rng, 1) for _ in range(rng.integers(4, 12))]
            return _coloured(self.reverberate(np.sum(voices, axis=0), rng), rng, 3)
        if kind == 2:
            hiss = _coloured(rng.standard_normal(NOISE_SAMPLES, np.float32), rng, 5, rng.uniform(-8, 0))
            swell = np.interp(np.linspace(0, 9, NOISE_SAMPLES), np.arange(10), rng.lognormal(0, 0.3, 10))
            return _unit(hiss * swell)
        return _unit(self.reverberate(_music(rng), rng))


def spliced(corpus: Corpus, rows: Longs) -> Floats:
    """Returns the samples of these frames, faded where they do not follow each other."""
    samples = corpus.samples(rows).reshape(-1, FRAME)
    joins = np.flatnonzero(np.diff(rows) != 1)
    samples[rows == GAP] = 0
    samples[joins] *= _FADE[::-1] ** 0.5
    samples[joins + 1] *= _FADE**0.5
    return samples.ravel()


def mask(spectra: Floats, rng: Generator) -> Floats:
    """Hides a few bands and moments in place, as SpecAugment does."""
    level = spectra.mean(axis=0)
    for _ in range(2):
        bands = slice(first := int(rng.integers(BANDS)), first + int(rng.integers(10)))
        spectra[:, bands] = level[bands]
    for first in rng.integers(len(spectra), size=len(spectra) // 170):
        spectra[first : first + rng.integers(9)] = level
    return spectra
