"""The benchmarks use the package's insides, so a move can break them unseen."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parents[1] / "benchmarks"
# One process runs them all, since importing the package takes longer than the rest.
SHOW_HELP = """
import contextlib, pathlib, runpy, sys
from unittest import mock

sys.modules.update(pvporcupine=mock.Mock(), sherpa_onnx=mock.Mock())  # they have an environment of their own
for script in sys.argv[1:]:
    sys.argv, sys.path[0] = [script, "--help"], str(pathlib.Path(script).parent)
    with contextlib.suppress(SystemExit):
        runpy.run_path(script, run_name="__main__")
"""


def test_every_benchmark_imports_and_shows_its_help():
    scripts = [*FOLDER.glob("*.py"), *FOLDER.glob("rivals/peer_*.py")]
    done = subprocess.run([sys.executable, "-c", SHOW_HELP, *scripts], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert scripts
    assert [script.name for script in scripts if f"usage: {script.name} [-h]" not in done.stdout] == []
