"""Runs Whisper's encoder on ONNX Runtime."""

import os
from pathlib import Path

import numpy as np

from streamkws.arrays import Floats
from streamkws.errors import InputError

FEATURES = 1536
LONGEST_FRAMES = 1500  # the position table's length
PEAK = 1.2  # log10 power at which each window's loudest band is put, so that level plays no part
RANGE = 8.0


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
