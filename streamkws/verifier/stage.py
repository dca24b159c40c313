"""The second look at a candidate."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from streamkws.acoustic.network import Network, embeddings_of_clip, logits_of
from streamkws.arrays import Floats
from streamkws.first_stage import Excerpt
from streamkws.model import HEAD_FILE, read_arrays
from streamkws.search.arbiter import Span
from streamkws.sharing import shared
from streamkws.verifier.encoder import Encoder
from streamkws.verifier.weights import encoder_path

# The least that a window made for another candidate must offer:
SHARED_LEAD_FRAMES, SHARED_TAIL_FRAMES = 20, 12
FIRST_STAGE_SHARE = 0.3  # the two networks err differently, so their mean beats either


class Window(NamedTuple):
    first: int  # frame of the stream
    embeddings: Floats

    def suits(self, span: Span) -> bool:
        opens_in_time = self.first <= max(span.start - SHARED_LEAD_FRAMES, 0)
        return opens_in_time and self.first + len(self.embeddings) >= span.stop + SHARED_TAIL_FRAMES


@dataclass(frozen=True)
class Verifier:
    encoder: Encoder
    head: Network

    @classmethod
    def load(cls, folder: Path, *, insist: bool) -> "Verifier":
        head = read_arrays(folder / HEAD_FILE, Network)
        return cls(shared(Encoder, encoder_path(folder, insist=insist)), head)

    def listen(self, first: int, spectra: Floats) -> Window:
        return Window(first, embeddings_of_clip(self.head, self.encoder.encode(spectra)))

    def mixed(self, embeddings: Floats, first_stage: Floats) -> Floats:
        """Its logits, mixed with the first stage's as far as those reach."""
        logits = logits_of(self.head, embeddings)
        both = logits[: len(first_stage)]
        both += FIRST_STAGE_SHARE * (first_stage[: len(both)] - both)
        return logits


class SecondHearing:
    """One stream's use of the verifier. It keeps the last window, for candidates that overlap."""

    def __init__(self) -> None:
        self._window: Window | None = None

    def embeddings(self, verifier: Verifier, excerpt: Excerpt) -> Floats:
        """From the excerpt's first frame on."""
        if self._window is None or not self._window.suits(excerpt.span):
            self._window = verifier.listen(excerpt.heard, excerpt.spectra)
        return self._window.embeddings[excerpt.first - self._window.first :]

    def logits(self, verifier: Verifier, excerpt: Excerpt) -> Floats:
        return verifier.mixed(self.embeddings(verifier, excerpt), excerpt.logits)
