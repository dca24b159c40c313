"""Profiles on disk, as tests make and spoil them."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np

FORMAT_1 = Path(__file__).parent.parent / "data" / "profile-format-1.npz"


def edited(data, card=lambda card: None, **arrays):
    """A profile's bytes with good checksums, after these functions have changed its card or its arrays."""
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result := io.BytesIO(), "w") as new:
        fields = json.loads(old.read("profile.json"))
        card(fields)
        new.writestr("profile.json", json.dumps(fields))
        for name in ("features", "states", "contour"):
            array = np.load(io.BytesIO(old.read(f"{name}.npy")))
            with new.open(f"{name}.npy", "w") as member:
                np.save(member, arrays[name](array) if name in arrays else array)
    return result.getvalue()


def plant(state_dir, data, name="ann"):
    path = state_dir / "profiles" / f"{name}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def set_aside(state_dir):
    return [path.read_bytes() for path in sorted(state_dir.glob("profiles/*.set-aside.*"))]
