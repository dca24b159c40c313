"""Says what each payload type holds, and how to decode it."""

import importlib.util
import re
from dataclasses import dataclass

import numpy as np

from streamkws.audio.pcm import ENCODINGS, Decode, PcmFormat
from streamkws.daemon.sources.source import HIGHEST_RATE, LOWEST_RATE
from streamkws.errors import InputError

EVENTS, COMFORT_NOISE = "telephone-event", "CN"

_PCM_ENCODINGS = {"PCMU": "mulaw", "PCMA": "alaw", "L16": "s16be"}


@dataclass(frozen=True)
class Codec:
    """The encoding, clock and channels that a payload type stands for."""

    name: str  # as in SDP
    clock_rate: int = 8000
    channels: int = 1
    may_be_slin: bool = False  # Asterisk sends its 8 kHz linear under the same payload type

    @property
    def sample_rate(self) -> int:
        return 16000 if self.name == "G722" else self.clock_rate

    @property
    def tick_bytes(self) -> int:
        """Returns the number of bytes for each step of the timestamp."""
        return self.channels * (2 if self.name == "L16" else 1)

    def decoder(self) -> Decode:
        """Makes a decoder. Each call needs its own, since G.722 has state."""
        if self.name != "G722":
            return PcmFormat(_PCM_ENCODINGS[self.name], self.clock_rate, self.channels).decode
        from G722 import G722

        state, scale = G722(16000, 64000), ENCODINGS["s16le"][1]
        return lambda data: scale(np.asarray(state.decode(data), "<i2").tobytes())


SLIN = Codec("L16", 8000)


def default_types() -> dict[int, Codec]:
    """Returns the payload types of RFC 3551, and Asterisk's own 19, 101 and 118."""
    types = {
        0: Codec("PCMU"),
        8: Codec("PCMA"),
        10: Codec("L16", 44100, 2, may_be_slin=True),
        11: Codec("L16", 44100, may_be_slin=True),
        13: Codec(COMFORT_NOISE),
        19: Codec(COMFORT_NOISE),
        101: Codec(EVENTS),
        118: Codec("L16", 16000),
    }
    return types | {9: Codec("G722")} if importlib.util.find_spec("G722") else types


def advice_on_unknown(payload_type: int) -> str:
    if payload_type == 9:
        return 'G.722 needs a further library; run: pip install "streamkws[g722]"'
    return 'name its codec under "payload_types", or have the sender use G.711, G.722 or L16'


def parse_codec(text: str) -> Codec:
    """Parses NAME[/RATE[/CHANNELS]], as in SDP's rtpmap."""
    if match := re.fullmatch(r"([\w-]+)(?:/([0-9]{1,6})(?:/([1-8]))?)?", text):
        name, rate, channels = match[1].upper(), int(match[2] or 8000), int(match[3] or 1)
        if name in (EVENTS.upper(), COMFORT_NOISE):
            return Codec(COMFORT_NOISE if name == COMFORT_NOISE else EVENTS)
        if name == "G722" and (rate, channels) == (8000, 1):
            return Codec(name)
        has_rate = match[2] or name != "L16"
        if name in _PCM_ENCODINGS and has_rate and LOWEST_RATE <= rate <= HIGHEST_RATE:
            return Codec(name, rate, channels)
    raise InputError(
        f"must be PCMU, PCMA, G722, {EVENTS}, CN, L16/RATE or L16/RATE/CHANNELS, "
        f'with a rate from {LOWEST_RATE} to {HIGHEST_RATE}, not "{text}"'
    )
