import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from rigs.processes import require

from streamkws.cli.parser import build_parser

UNITS = Path(__file__).parents[1] / "systemd"


@pytest.mark.parametrize("scope", ["system", "user"])
def test_the_unit_is_valid_and_starts_the_daemon(short_path, scope):
    require("systemd-analyze")
    text = (UNITS / scope / "streamkws.service").read_text()
    program, *args = re.search(r"^ExecStart=(.*)", text, re.MULTILINE)[1].split()
    assert build_parser().parse_args(args).command == "serve"
    unit = short_path / "streamkws.service"
    unit.write_text(text.replace(program, sys.executable))  # verify wants the program to be installed
    done = subprocess.run(
        ["systemd-analyze", "verify", f"--{scope}", "--recursive-errors=no", unit],
        env=os.environ | {"XDG_RUNTIME_DIR": str(short_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr


@pytest.mark.parametrize("scope", ["system", "user"])
def test_a_reload_checks_the_daemons_own_file_first_so_that_systemctl_reports_a_mistake(scope):
    text = (UNITS / scope / "streamkws.service").read_text()
    start, check, signal = re.findall(r"^Exec(?:Start|Reload)=(.*)", text, re.MULTILINE)
    assert check == start.replace(" serve ", " check-config ")
    assert signal.endswith("kill -HUP $MAINPID")


def test_the_system_unit_has_an_exposure_of_two_or_less():
    require("systemd-analyze")
    unit = UNITS / "system" / "streamkws.service"
    args = ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit]
    done = subprocess.run(args, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_system_unit_loads_alsa_before_it_allows_its_devices():
    lines = set((UNITS / "system" / "streamkws.service").read_text().splitlines())
    assert {"DeviceAllow=char-alsa rw", "Wants=modprobe@snd.service", "After=modprobe@snd.service"} <= lines
