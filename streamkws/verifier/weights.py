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

from streamkws.errors import InputError
from streamkws.model import TUNING_FILE

log = logging.getLogger(__name__)

FOLDER_VARIABLE = "STREAMKWS_WHISPER"
RETRY_AFTER_S = 24 * 3600
_STEM = "whisper-base-encoder-1"  # the number changes with the conversion


def _cache() -> Path:
    return platformdirs.user_cache_path("streamkws")


def _tuning(model: Path | None) -> Path | None:
    return model / TUNING_FILE if model and (model / TUNING_FILE).exists() else None


def cached_path(model: Path | None) -> Path:
    tuning = _tuning(model)
    try:
        mark = hashlib.sha256(tuning.read_bytes()).hexdigest()[:12] if tuning else "plain"
    except OSError as error:
        raise InputError(f"{tuning}: {error.strerror}") from error
    return _cache() / f"{_STEM}-{mark}.onnx"


def prepare(model: Path | None) -> Path:
    """Converts the encoder anew, as this model folder tunes it. It appears whole, or not at all."""
    target, folder = cached_path(model), os.environ.get(FOLDER_VARIABLE, "")
    log.info("getting the verifier's encoder from %s", folder or "Hugging Face (290 MB, once)")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            unfinished = Path(scratch) / target.name
            command = [sys.executable, "-P", "-m", "streamkws.verifier.fetch", str(unfinished), folder]
            command.append(str(_tuning(model) or ""))
            env = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
            result = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, env=env
            )
            if result.returncode:
                raise InputError(
                    result.stdout.strip() or f"the conversion ended with status {result.returncode}"
                )
            return unfinished.replace(target)
    except OSError as error:
        raise InputError(f"cannot keep the verifier in {target.parent}: {error.strerror}") from error


def encoder_path(model: Path | None, *, insist: bool) -> Path:
    """The cached encoder. Unless one insists, a download that failed is not tried again for a day."""
    if (cached := cached_path(model)).exists():
        return cached
    failure = cached.with_suffix(".failed")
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
