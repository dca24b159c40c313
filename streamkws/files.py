"""Reads the text files that users write, and writes files that appear whole or not at all."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamkws.errors import InputError, os_errors_of


def read_text(path: Path, refusal: str = "this is not UTF-8 text; save the file as UTF-8") -> str:
    """Reads Unicode text in any of its encodings, and makes every line ending a newline.

    A spreadsheet's "Unicode text" is UTF-16, and joined files hold several byte-order marks.
    """
    with os_errors_of(path):
        data = path.read_bytes()
    try:
        return io.StringIO(data.decode(json.detect_encoding(data)).replace("\ufeff", ""), newline=None).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: {refusal}") from error


def read_lines(path: Path) -> list[str]:
    """Returns the lines of a table or a list, with their endings."""
    return list(io.StringIO(read_text(path, 'this is not Unicode text; save the file as "CSV UTF-8"')))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which then replaces `path`. It has the same suffix, as numpy wants."""
    unfinished = path.with_suffix(f".part{path.suffix}")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def make_private_folder(path: Path) -> None:
    """Makes a folder and its missing parents private to this user. One that exists is left as it is."""
    if not path.parent.exists():
        make_private_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)


def create_private(path: Path, data: bytes, *, durably: bool = False) -> None:
    """Writes a new file that only this user can read. A failure leaves no part of it."""
    file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    try:
        with file:
            file.write(data)
            if durably:
                file.flush()
                os.fsync(file.fileno())
    except OSError:
        path.unlink()
        raise


def save_private(path: Path, data: bytes) -> None:
    """Replaces a file with one that only this user can read. A power cut leaves the old one or the new."""
    unfinished = unfinished_path(path)
    unfinished.unlink(missing_ok=True)  # left by a kill
    create_private(unfinished, data, durably=True)
    try:
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    sync_folder(path.parent)


def unfinished_path(path: Path) -> Path:
    """Returns where `save_private` writes first. The folder may be the user's, so no user picks this name."""
    return path.with_suffix(".streamkws-part")


def sync_folder(path: Path) -> None:
    """Flushes a folder, which makes a new name in it durable. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
