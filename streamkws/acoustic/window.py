"""A window of a stream's recent frames, in which the scoring stages look at a candidate."""

from typing import Any, NamedTuple

import numpy as np

from streamkws.acoustic.features import BANDS, SILENCE
from streamkws.acoustic.stream import AcousticStream
from streamkws.arrays import Floats

LEAD_S = 0.32  # of logits before a candidate
SPECTRA_LEAD_S = 0.72  # of spectra before a candidate, since the verifier gains by context
_VOICE_BANDS, _HIGH_BANDS = slice(10, 58), slice(66, 76)  # 400 to 3,400 Hz, and 4,600 to 6,900 Hz
_NARROW_DROP = 6.0  # in log10 power


class Span(NamedTuple):
    """A range of frames."""

    start: int
    stop: int

    def share_of(self, other: "Span") -> float:
        """Returns the share of the other span that this one covers."""
        return (min(self.stop, other.stop) - max(self.start, other.start)) / (other.stop - other.start)

    def is_same_audio(self, other: "Span") -> bool:
        return max(self.share_of(other), other.share_of(self)) > 0.5


class Window(NamedTuple):
    """The frames around a span. `embeddings` and `spectra` are views, which later audio overwrites."""

    span: Span
    first: int  # the frame at which `logits` and `embeddings` begin
    logits: Floats
    embeddings: Floats
    first_spectrum: int  # the frame at which `spectra` begin
    spectra: Floats  # up to the newest that the acoustic model had needed
    narrowband: bool
    cache: dict[str, Any]  # where later stages keep their work, for the windows that overlap this one

    @classmethod
    def of(cls, acoustic: AcousticStream, span: Span, now: int, cache: dict[str, Any]) -> "Window":
        """The window ends by the search's clock, `now`, and not by how much audio happens to be here."""
        first, first_spectrum = (
            max(span.start - acoustic.frames(lead_s), acoustic.embeddings.first)
            for lead_s in (LEAD_S, SPECTRA_LEAD_S)
        )
        logits, embeddings = acoustic.logits(first, now), acoustic.embeddings.between(first, now)
        spectra = acoustic.spectra.between(first_spectrum, now + acoustic.delay_frames).reshape(-1, BANDS)
        return cls(span, first, logits, embeddings, first_spectrum, spectra, is_narrowband(spectra), cache)

    @property
    def rows(self) -> Span:
        """The span, counted in rows of `logits`."""
        return Span(self.span.start - self.first, self.span.stop - self.first)


def is_narrowband(spectra: Floats) -> bool:
    """Whether speech has come through a telephone line, at whatever rate it arrives."""
    high = np.sort(spectra[:, _HIGH_BANDS].max(axis=1))[len(spectra) * 9 // 10]  # clicks do not count
    return bool(high < max(spectra[:, _VOICE_BANDS].max() - _NARROW_DROP, SILENCE + 0.3))
