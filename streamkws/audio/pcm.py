"""Decodes headerless samples into floats, scaled as those of files are, so that a call and a file agree."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import av
import numpy as np

from streamkws.arrays import Floats
from streamkws.audio.blocks import mix_down
from streamkws.audio.samples import floats_of

Decode = Callable[[bytes], Floats]


def _by_table(codec: str) -> Decode:
    """Makes a decoder of one-byte samples. FFmpeg decodes all 256 once, as a call for each packet is slow."""
    decoder = cast(av.AudioCodecContext, av.CodecContext.create(codec, "r"))
    decoder.sample_rate, decoder.layout = 8000, "mono"
    table = floats_of(decoder.decode(av.Packet(bytes(range(256))))[0])[:, 0]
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
    "u8": (1, _by_table("pcm_u8")),
    "mulaw": (1, _by_table("pcm_mulaw")),
    "alaw": (1, _by_table("pcm_alaw")),
}


@dataclass(frozen=True)
class PcmFormat:
    """The encoding, rate and channels of samples that have no header."""

    encoding: str
    sample_rate: int
    channels: int = 1
    channel: int | None = None  # from 1; None is the mean of all

    @property
    def frame_bytes(self) -> int:
        return ENCODINGS[self.encoding][0] * self.channels

    def frames(self, data: bytes) -> Floats:
        """Decodes a whole number of frames into (frames, channels)."""
        return ENCODINGS[self.encoding][1](data).reshape(-1, self.channels)

    def decode(self, data: bytes) -> Floats:
        """Decodes a whole number of frames into mono samples."""
        if self.channels == 1:
            return ENCODINGS[self.encoding][1](data)
        frames = self.frames(data)
        return mix_down(frames) if self.channel is None else frames[:, self.channel - 1].copy()
