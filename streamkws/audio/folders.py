"""Finds the audio files in a folder."""

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

STANDARD_INPUT = "-"
SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".oga", ".opus", ".wma", ".amr", ".awb", ".gsm"),
    *(".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".w64", ".rf64", ".m4b", ".mka", ".weba", ".3ga"),
    *(".mp2", ".ac3", ".spx", ".wv", ".ape"),
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".3gp", ".wmv", ".asf", ".avi", ".flv", ".mpg", ".mts"),
)
RAW_SUFFIXES = (".raw", ".pcm", ".sln", ".sln16", ".ul", ".ulaw", ".al", ".alaw")


@dataclass
class Listing:
    """A folder's audio files, with what was left out and what could not be read."""

    files: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # by suffix, or by what they are
    unreadable: list[OSError] = field(default_factory=list)


def list_folder(folder: str, suffixes: Collection[str]) -> Listing:
    """Lists files by name, each folder's before its subfolders'. Hidden files and folders do not count."""
    listing = Listing()
    for parent, folders, names in os.walk(folder, onerror=listing.unreadable.append):
        folders[:] = _visible(folders)
        listing.left_out.update("linked folders" for name in folders if Path(parent, name).is_symlink())
        for name in _visible(names):
            path = Path(parent, name)
            if (suffix := path.suffix.lower()) not in suffixes:
                listing.left_out[suffix or "without a suffix"] += 1
            elif is_special(path):
                listing.left_out["pipes or devices"] += 1
            else:
                listing.files.append(str(path))
    return listing


def is_special(path: Path) -> bool:
    """Tells a pipe or a device, whose opening could wait. A broken link is neither, and so gets its error."""
    return os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113 (Path's can raise)


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
