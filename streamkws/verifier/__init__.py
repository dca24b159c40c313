"""The second stage: Whisper's encoder and our own head, run on candidates only."""

from typing import Literal

VerifierMode = Literal["auto", "on", "off"]
