"""Headerless samples to floats, scaled as libsndfile scales them, so that a call and a file agree."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import soundfile

from streamkws.arrays import Floats
from streamkws.audio.mix import mix_down

Decode = Callable[[bytes], Floats]


def _by_table(subtype: str) -> Decode:
    """For samples of one byte. libsndfile decodes all 256 once, as opening it for each packet is slow."""
    codes = io.BytesIO(bytes(range(256)))
    table: Floats = soundfile.read(
        codes, dtype="float32", format="RAW", subtype=subtype, samplerate=1, channels=1
    )[0]
    return lambda data: table.take(np.frombuffer(data, np.uint8))


def _scaled(dtype: str, full_scale: int) -> Decode:
    kind, scale = np.dtype(dtype), np.float32(1 / full_scale)

    def decode(data: bytes) -> Floats:
        samples = np.frombuffer(data, kind).astype(np.float32)
        samples *= scale
        return samples

    return decode


def _s24le(data: bytes) -> Floats:
    wide = np.zeros((len(data) // 3, 4), np.uint8)
    wide[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
    return ENCODINGS["s32le"][1](wide.tobytes())


# Bytes a sample, and the decoder, under ffmpeg's names.
ENCODINGS: dict[str, tuple[int, Decode]] = {
    "s16le": (2, _scaled("<i2", 1 << 15)),
    "s16be": (2, _scaled(">i2", 1 << 15)),
    "s24le": (3, _s24le),
    "s32le": (4, _scaled("<i4", 1 << 31)),
    "f32le": (4, _scaled("<f4", 1)),
    "u8": (1, _by_table("PCM_U8")),
    "mulaw": (1, _by_table("ULAW")),
    "alaw": (1, _by_table("ALAW")),
}


@dataclass(frozen=True)
class PcmFormat:
    encoding: str
    sample_rate: int
    channels: int = 1
    channel: int | None = None  # from 1; None is the mean of all

    @property
    def frame_bytes(self) -> int:
        return ENCODINGS[self.encoding][0] * self.channels

    def frames(self, data: bytes) -> Floats:
        """(frames, channels) from a whole number of frames."""
        return ENCODINGS[self.encoding][1](data).reshape(-1, self.channels)

    def decode(self, data: bytes) -> Floats:
        """Mono samples from a whole number of frames."""
        if self.channels == 1:
            return ENCODINGS[self.encoding][1](data)
        frames = self.frames(data)
        return mix_down(frames) if self.channel is None else frames[:, self.channel - 1].copy()
