"""Gets Whisper's encoder once, from Hugging Face or from a folder, and keeps it converted in the cache."""

import contextlib
import hashlib
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import platformdirs

from streamkws.blas import ONE_THREAD
from streamkws.errors import InputError, os_errors_of
from streamkws.model.folder import TUNING_FILE

log = logging.getLogger(__name__)

FOLDER_VARIABLE = "STREAMKWS_WHISPER"
RETRY_AFTER_S = 24 * 3600
_FAILED = ".failed"  # ends the name of the empty file that marks a failed download
_STEM = "whisper-base-encoder-2"  # the number changes with the conversion, or with the pinned weights
# In protobuf a field may be appended to a message, so the file stays valid ONNX: this begins its doc_string.
_FIELD = bytes([6 << 3 | 2, 64])
_SEAL_BYTES = len(_FIELD) + 64


def _cache() -> Path:
    return platformdirs.user_cache_path("streamkws")


def _tuning(model: Path | None) -> Path | None:
    return model / TUNING_FILE if model and (model / TUNING_FILE).exists() else None


def cached_path(model: Path | None) -> Path:
    tuning = _tuning(model)
    with os_errors_of(tuning):
        mark = hashlib.sha256(tuning.read_bytes()).hexdigest()[:12] if tuning else "plain"
    return _cache() / f"{_STEM}-{mark}.onnx"


def prepare(model: Path | None) -> Path:
    """Converts the encoder anew, as this model folder tunes it. It appears whole, or not at all."""
    target, folder = cached_path(model), os.environ.get(FOLDER_VARIABLE, "")
    log.info("getting the verifier's encoder from %s", folder or "Hugging Face (290 MB, once)")
    with os_errors_of(f"cannot keep the verifier in {target.parent}"):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            unfinished = Path(scratch) / target.name
            command = [sys.executable, "-P", "-m", "streamkws.verifier.fetch", str(unfinished), folder]
            command.append(str(_tuning(model) or ""))
            # With more threads BLAS rounds differently, and so would the converted weights.
            env = os.environ | ONE_THREAD | {"HF_HUB_DISABLE_TELEMETRY": "1"}
            # Only a terminal is shown the progress. A log that nobody reads would hold the download up.
            errors = None if sys.stderr and sys.stderr.isatty() else subprocess.PIPE
            result = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True, env=env
            )
            if result.returncode:
                last_words = (result.stderr or "").strip().rpartition("\n")[2]
                ending = f"the conversion ended with status {result.returncode} {last_words}".strip()
                raise InputError(result.stdout.strip() or ending)
            target.with_suffix(_FAILED).unlink(missing_ok=True)
            return unfinished.replace(target)


def encoder_path(model: Path | None, *, insist: bool) -> Path:
    """Returns the cached encoder, which is converted anew if it is damaged.

    Unless one insists, a download that failed is not tried again for a day.
    """
    if is_intact(cached := cached_path(model)):
        return cached
    if cached.exists():
        log.warning("%s is damaged", cached)
    failure = cached.with_suffix(_FAILED)
    if insist or os.environ.get(FOLDER_VARIABLE):
        return prepare(model)
    if failure.exists() and 0 <= time.time() - failure.stat().st_mtime < RETRY_AFTER_S:
        raise InputError("its download failed within the last day; `streamkws fetch-verifier` tries again")
    try:
        return prepare(model)
    except InputError:
        with contextlib.suppress(OSError):
            failure.touch()
        raise


def sealed(graph: bytes, name: str) -> bytes:
    """Appends a hash of the graph and its file's name, since a damaged graph may load and score wrongly."""
    return graph + _seal(graph, name)


def is_intact(path: Path) -> bool:
    try:
        data = memoryview(path.read_bytes())
    except OSError:
        return False
    return data[-_SEAL_BYTES:] == _seal(data[:-_SEAL_BYTES], path.name)


def _seal(graph: bytes | memoryview, name: str) -> bytes:
    digest = hashlib.sha256(graph)
    digest.update(name.encode())
    return _FIELD + digest.hexdigest().encode()
