"""The new model folder. It holds the checkpoints until it is whole, and cannot be loaded before that."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from streamkws.errors import InputError
from streamkws.model.storage import write_arrays

CHECKPOINTS = ".calibrating"
RECORD_FILE = "calibrated.json"
_CARD = "model.json"


def check_target(source: Path, target: Path) -> None:
    if target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target}: the new model must lie outside {source}, which stays as it is")
    unfinished = (target / CHECKPOINTS).is_dir() and not (target / _CARD).exists()
    if target.exists() and not unfinished and any(target.iterdir()):
        raise InputError(f"{target} is not empty; name a new folder")


def write_model(source: Path, target: Path, changed: Mapping[str, object], record: object) -> None:
    """Every other file is copied."""
    for path in sorted(source.rglob("*")):
        if path.is_file() and path != source / _CARD:
            (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    for name, arrays in changed.items():
        write_arrays(target / name, arrays)
    (target / RECORD_FILE).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    shutil.copyfile(source / _CARD, target / CHECKPOINTS / _CARD)
    (target / CHECKPOINTS / _CARD).replace(target / _CARD)
    shutil.rmtree(target / CHECKPOINTS)
