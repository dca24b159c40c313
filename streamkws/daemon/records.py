"""Reads and writes the small JSON files in which a daemon leaves word for its next run."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from streamkws.errors import InputError, os_errors_of
from streamkws.files import save_private

FORMAT = 1

Parsed = TypeVar("Parsed")


def read_record(path: Path, parse: Callable[[dict[str, Any]], Parsed]) -> Parsed | None:
    """Gives what `parse` makes of the file's fields, or None if there is no file."""
    try:
        fields = json.loads(path.read_bytes())
        is_newer = fields["format"] > FORMAT
        parsed = None if is_newer else parse(fields)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"{path} is damaged") from error
    if is_newer:
        raise InputError(f"{path} is from a newer streamkws")
    return parsed


def write_record(path: Path, fields: Mapping[str, object] | None) -> None:
    """Writes the fields durably, or for None removes the file."""
    with os_errors_of(f"cannot write {path}"):
        if fields is None:
            path.unlink(missing_ok=True)
        else:
            save_private(path, json.dumps({"format": FORMAT, **fields}).encode())
