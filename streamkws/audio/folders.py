"""Which files of a folder are audio."""

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

STANDARD_INPUT = "-"
SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf", ".sph", ".w64")
RAW_SUFFIXES = (".raw", ".pcm", ".sln", ".sln16", ".ul", ".ulaw", ".al", ".alaw")
# These cannot be read. Each gets an error that says how to convert it, so that none is passed over unseen.
FFMPEG_SUFFIXES = (".aac", ".amr", ".gsm", ".m4a", ".mkv", ".mov", ".mp4", ".webm", ".wma")


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # by suffix, or by what they are
    unreadable: list[OSError] = field(default_factory=list)


def list_folder(folder: str, suffixes: Collection[str]) -> Listing:
    """By name, each folder's files before its subfolders. Hidden files and folders do not count."""
    listing = Listing()
    for parent, folders, names in os.walk(folder, onerror=listing.unreadable.append):
        folders[:] = _visible(folders)
        listing.left_out.update("linked folders" for name in folders if Path(parent, name).is_symlink())
        for name in _visible(names):
            path = Path(parent, name)
            if (suffix := path.suffix.lower()) in suffixes:
                listing.files.append(str(path))
            else:
                listing.left_out[suffix or "without a suffix"] += 1
    return listing


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
