"""`python -m streamkws.verifier.fetch TARGET FOLDER TUNING` gets, checks, tunes and converts the encoder.

It is a program of its own so that the hub's client, `onnx` and the float weights never stay in the daemon's
memory. Standard output carries the cause of a failure; standard error, the progress bar.
"""

import hashlib
import logging
import signal
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
from safetensors import SafetensorError, safe_open

from streamkws.arrays import Floats
from streamkws.errors import InputError
from streamkws.model.storage import arrays_in
from streamkws.verifier.cache import FOLDER_VARIABLE, sealed
from streamkws.verifier.convert import GraphBuilder, tuned

REPOSITORY, FILE_NAME = "openai/whisper-base", "model.safetensors"
REVISION = "e37978b90ca9030d5170a5c07aadb050351a65bb"
ENCODER_SHA256 = "063d1ede86ffd383258859e1c8500a0bac1267d74db1080beb1f00a53801f0f1"
_PREFIX = "model.encoder."


def download(*, anew: bool = False) -> Path:
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        if anew or not huggingface_hub.try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION):
            # With no network this fails at once, where the download would try again for half a minute.
            huggingface_hub.get_hf_file_metadata(
                huggingface_hub.hf_hub_url(REPOSITORY, FILE_NAME, revision=REVISION)
            )
        return Path(
            huggingface_hub.hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION, force_download=anew)
        )
    except Exception as error:  # the client's errors share no base
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"cannot download {REPOSITORY} from Hugging Face ({cause});"
            f" or set {FOLDER_VARIABLE} to a folder with its {FILE_NAME}"
        ) from error


def encoder_weights(folder: str) -> dict[str, Floats]:
    """Reads the weights from `folder`, or else the hub. Only a download is replaced if it is damaged."""
    if folder:
        return _checked_weights(Path(folder) / FILE_NAME)
    path = download()
    try:
        return _checked_weights(path)
    except InputError:
        return _checked_weights(download(anew=True))


def _checked_weights(path: Path) -> dict[str, Floats]:
    try:
        with safe_open(path, "numpy") as file:
            names = sorted(name for name in file.offset_keys() if name.startswith(_PREFIX))
            weights = {name.removeprefix(_PREFIX): file.get_tensor(name).astype(np.float32) for name in names}
    except (OSError, TypeError, SafetensorError) as error:
        raise InputError(f"{path}: cannot read the weights of {REPOSITORY} ({error})") from error
    # Other weights of the same shape, such as base.en, would run, and give confident nonsense.
    digest = hashlib.sha256(b"".join(weight.astype("<f2").tobytes() for weight in weights.values()))
    if digest.hexdigest() != ENCODER_SHA256:
        raise InputError(
            f"{path}: these are not the weights of {REPOSITORY}, which the verifier was trained on"
        )
    return weights


def main(target: str, folder: str, tuning: str) -> int:
    try:
        weights = encoder_weights(folder)
        if tuning:
            with arrays_in(Path(tuning)) as arrays:
                weights = tuned(weights, arrays)
        graph = GraphBuilder(weights).encoder()
        Path(target).write_bytes(sealed(graph.SerializeToString(), Path(target).name))
    except (InputError, OSError) as error:
        print(error)
        return 1
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    sys.exit(main(*sys.argv[1:]))
