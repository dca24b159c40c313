"""Runs Whisper's encoder on ONNX Runtime, and our own head on its features."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.network import Network, embeddings_of_clip, logits_of
from streamkws.acoustic.stream import AcousticModel
from streamkws.acoustic.window import Span, Window
from streamkws.arrays import Floats
from streamkws.errors import InputError
from streamkws.model.folder import HEAD_FILE, Model
from streamkws.model.storage import read_arrays, shared
from streamkws.verifier.cache import encoder_path

FEATURES = 1536
LONGEST_FRAMES = 1500  # the position table's length
PEAK = 1.2  # log10 power at which each window's loudest band is put, so that level plays no part
RANGE = 8.0
# The least that an encoding made for another candidate must offer:
SHARED_LEAD_FRAMES, SHARED_TAIL_FRAMES = 20, 12
FIRST_STAGE_SHARE = 0.3  # the two networks err differently, so their mean beats either


def whisper_input(spectra: Floats) -> Floats:
    # Output j is centred on input 2j, and spectrum 2j + 1 is the one in the middle of frame j.
    centred = spectra[1:]
    scaled: Floats = (np.maximum(centred - centred.max(), -RANGE) + PEAK + 4) / 4
    return scaled


class Encoder:
    """A converted encoder, which runs on the calling thread."""

    def __init__(self, path: Path) -> None:
        # Left alone, it reports to its maker. The variable stops that, but for Windows's own tracing.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime  # slow to import, and not needed with the verifier off

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base
            raise InputError(f"{path} is damaged; `streamkws fetch-verifier` replaces it") from error

    def encode(self, spectra: Floats) -> Floats:
        """Turns log mel spectra (2 * frames, bands) into features (frames, FEATURES)."""
        features: Floats = self._session.run(None, {"spectra": whisper_input(spectra)[None]})[0][0]
        return features


class _Encoding(NamedTuple):
    first: int  # frame of the stream
    embeddings: Floats

    def covers(self, span: Span) -> bool:
        opens_in_time = self.first <= max(span.start - SHARED_LEAD_FRAMES, 0)
        return opens_in_time and self.first + len(self.embeddings) >= span.stop + SHARED_TAIL_FRAMES


@dataclass(frozen=True)
class Verifier:
    """Whisper's encoder and our head, mixed with the first stage's network. It is a `WindowModel`."""

    first_stage: AcousticModel
    encoder: Encoder
    head: Network

    @classmethod
    def load(cls, model: Model, *, insist: bool) -> "Verifier":
        head = read_arrays(model.folder / HEAD_FILE, Network)
        return cls(model.acoustics, shared(Encoder, encoder_path(model.folder, insist=insist)), head)

    @property
    def width(self) -> int:
        return self.first_stage.width + self.head.width

    def logits(self, window: Window) -> Floats:
        """They run on a little past the first stage's, which lag behind the spectra."""
        return self._mixed(self._encoded(window), window.logits)

    def embeddings(self, window: Window) -> Floats:
        own = self._encoded(window)[: len(window.embeddings)]
        return np.hstack([window.embeddings[: len(own)], own])

    def logits_from(self, embeddings: Floats) -> Floats:
        first, own = map(np.ascontiguousarray, np.hsplit(embeddings, [self.first_stage.width]))
        return self._mixed(own, self.first_stage.logits(first))

    def _encoded(self, window: Window) -> Floats:
        """Returns the head's embeddings from the window's first frame on. Overlapping windows share them."""
        kept: _Encoding | None = window.cache.get(__name__)
        if kept is None or not kept.covers(window.span):
            embeddings = embeddings_of_clip(self.head, self.encoder.encode(window.spectra))
            kept = window.cache[__name__] = _Encoding(window.first_spectrum, embeddings)
        return kept.embeddings[window.first - kept.first :]

    def _mixed(self, embeddings: Floats, first_stage: Floats) -> Floats:
        logits = logits_of(self.head, embeddings)
        both = logits[: len(first_stage)]
        both += FIRST_STAGE_SHARE * (first_stage[: len(both)] - both)
        return logits
