"""Whatever has happened to the cache of compiled code, a start only takes longer."""

import importlib.util
import os
import sys

import numba
import pytest
from rigs.processes import disk_full_after

KERNEL = """
from streamkws.jit import kernel

@kernel
def add(number):
    return number + {}
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Loads a kernel anew, as a new process does. It gives its answer, and whether the cache had it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "adding.py").write_text(KERNEL.format(0x1234_5678))

    def start():
        spec = importlib.util.spec_from_file_location("adding", tmp_path / "adding.py")
        monkeypatch.setitem(sys.modules, "adding", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module.add(0), bool(module.add.stats.cache_hits)

    return start


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda data: b""),
        ("*.nbc", lambda data: b""),
        ("*.nb?", lambda data: data[: len(data) // 2]),
        ("*.nb?", lambda data: bytes(len(data))),
        ("*.nbc", lambda data: data.replace((0x1234_5678).to_bytes(4, "little"), bytes(4))),
    ],
    ids=["empty index", "empty code", "cut", "zeroed", "zeros in the machine code"],
)
def test_a_damaged_cache_is_made_anew(start, tmp_path, pattern, damage):
    start()
    for path in tmp_path.rglob(pattern):
        path.write_bytes(damage(path.read_bytes()))
    assert [start(), start()] == [(0x1234_5678, False), (0x1234_5678, True)]


@pytest.mark.parametrize("room", [0, 3000], ids=["no room", "room for the index"])
def test_a_full_disk_means_compiling_and_never_an_older_versions_code(start, tmp_path, room):
    start()
    (tmp_path / "adding.py").write_text(KERNEL.format(7))
    os.utime(tmp_path / "adding.py", (1e9, 1e9))
    with disk_full_after(room):
        answer = start()
    assert [answer, start(), start()] == [(7, False), (7, False), (7, True)]
