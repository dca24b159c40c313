"""The verifier is the second stage. It runs Whisper's encoder and our own head on candidates only."""

from typing import Literal

VerifierMode = Literal["auto", "on", "off"]
