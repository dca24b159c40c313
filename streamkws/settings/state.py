"""Where things are kept between runs, and under which names."""

import os
import re
import unicodedata
from pathlib import Path

import platformdirs

from streamkws.errors import InputError

_PROFILE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)\w[\w-]{0,39}")  # not Windows's devices


def default_state_dir() -> Path:
    """systemd names a unit's folder in the environment."""
    from_systemd = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    return Path(from_systemd) if from_systemd else platformdirs.user_state_path("streamkws")


def parse_profile_name(text: str) -> str:
    """It becomes a file's name, and some file systems tell neither cases nor Unicode forms apart."""
    name = unicodedata.normalize("NFKC", text).lower()
    if not _PROFILE_NAME.fullmatch(name):
        raise InputError(f'must be a name of up to 40 letters, digits, "_" and "-", not "{text}"')
    return name
