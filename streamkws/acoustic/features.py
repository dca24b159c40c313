"""Log mel spectra. They follow Whisper's definition, so both stages share them.

Nothing is normalised over time: gaps, silence and level jumps leave no trace, and a stream's first
second is as good as any other.
"""

import functools
from collections.abc import Sequence

import numpy as np

from streamkws.arrays import Floats, Ints
from streamkws.jit import kernel, summing_kernel

RATE = 16_000
HOP = 160
WINDOW = 400
OVERLAP = WINDOW - HOP
BANDS = 80
SPECTRA_PER_STEP = 4  # a stream advances by whole steps
FRAME = 2 * HOP  # samples for each row of a network's scores, and of a packed corpus
FRAME_S = FRAME / RATE
POWER_FLOOR = 1e-9  # about the rounding noise of 16-bit audio
SILENCE = float(np.log10(POWER_FLOOR))

# numpy's FFT stays in single precision only if it has to scale its result, which this factor undoes.
_HANN = (np.hanning(WINDOW + 1)[:-1] * np.sqrt(WINDOW)).astype(np.float32)


@functools.cache
def mel_bank(warp: float = 1.0) -> tuple[Floats, Ints]:
    """Returns Slaney's triangles (bands, bins), and each one's first bin and the one after its last.

    `warp` imitates a vocal tract of another length, for training.
    """
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / log_step, BANDS + 2)
    edges_hz = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    edges_hz = np.interp(edges_hz, [0, 3000, 4000, RATE / 2], [0, 3000 * warp, 4000, RATE / 2])
    bins_hz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    corners = [edges_hz[band : band + 3] for band in range(BANDS)]
    bank = np.array([np.interp(bins_hz, hz, [0, 2 / (hz[2] - hz[0]), 0]) for hz in corners], np.float32)
    return bank, np.array([np.flatnonzero(row)[[0, -1]] + [0, 1] for row in bank], np.int32)


def log_mel(pieces: Sequence[Floats], warp: float = 1.0) -> Floats:
    """Returns log10 power (spectra, bands) for piece after piece. Spectrum i begins at sample `i * HOP`."""
    spectra = np.fft.rfft(np.concatenate([_windows(piece, _HANN) for piece in pieces]), norm="ortho")
    power = _band_power(spectra, *mel_bank(warp))
    np.log10(power, out=power)
    return power


def log_mel_of_clip(samples: Floats, warp: float = 1.0) -> Floats:
    """Returns what a stream computes for these samples, so that spectrum i ends at sample `(i + 1) * HOP`."""
    return log_mel([np.concatenate([np.zeros(OVERLAP, np.float32), samples])], warp)


@summing_kernel
def _windows(samples: Floats, taper: Floats) -> Floats:
    windows = np.empty(((len(samples) - OVERLAP) // HOP, WINDOW), np.float32)
    for row in range(len(windows)):
        window = samples[row * HOP : row * HOP + WINDOW]
        total = np.float32(0)
        for i in range(WINDOW):
            total += window[i]
        offset = total / np.float32(WINDOW)
        for i in range(WINDOW):
            windows[row, i] = (window[i] - offset) * taper[i]
    return windows


@kernel
def _band_power(spectra: np.typing.NDArray[np.complexfloating], bank: Floats, spans: Ints) -> Floats:
    power = np.empty((len(spectra), BANDS), np.float32)
    bins = np.empty(spectra.shape[1], np.float32)
    for row in range(len(spectra)):
        for i in range(len(bins)):
            bins[i] = spectra[row, i].real ** 2 + spectra[row, i].imag ** 2
        for band in range(BANDS):
            total = np.float32(POWER_FLOOR)
            for i in range(np.uint64(spans[band, 0]), np.uint64(spans[band, 1])):
                total += bank[band, i] * bins[i]
            power[row, band] = total
    return power
