import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from rigs import wire
from rigs.daemon import after_shell
from rigs.processes import STREAMKWS, free_endpoint, free_port, require

from streamkws.cli import run
from streamkws.cli.parser import build_parser

UNITS = Path(__file__).parents[2] / "systemd"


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
def test_systemctl_reload_needs_no_credential_and_fails_when_the_daemon_refuses(serve, short_path, scope):
    def reload():
        """Runs the unit's commands as systemd may: without the service's credentials."""
        for command in re.findall(r"^ExecReload=(.*)", text, re.MULTILINE):
            command = command.replace(program, shlex.join(STREAMKWS)).replace(path, str(daemon.path))
            script = f"MAINPID={daemon.process.pid}; {command}"
            done = subprocess.run(script, shell=True, capture_output=True, text=True)
            if done.returncode:
                return done.stderr
        return None

    text = (UNITS / scope / "streamkws.service").read_text()
    program, path = re.search(r"^ExecStart=(\S+) serve --config (\S+)", text, re.MULTILINE).groups()
    (credentials := short_path / "credentials").mkdir()
    (credentials / "token").write_text(wire.TWILIO_TOKEN)
    assert run(["keygen", str(credentials / "key")]) == 0
    twilio = {"name": "twilio", "type": "twilio", "listen": free_port(), "url": wire.TWILIO_URL}
    own = "/proc/self/cwd"  # for the daemon alone, this is where the credentials are
    keys = {"secret_key": f"{own}/key.key_secret", "allowed_keys": f"{own}/key.key"}
    daemon = serve(
        {**twilio, "auth_token_file": f"{own}/token"},
        events={"control": free_endpoint(), **keys},
        program=after_shell(f"cd {credentials}"),
    )
    daemon.rewrite(keywords=["open the door"])
    assert reload() is None
    assert [each["phrase"] for each in daemon.ask("list")["keywords"]] == ["open the door"]
    daemon.rewrite(threads=3)  # the file is valid, and only the daemon can tell that it is not reloadable
    assert 'a reload cannot change "threads"' in reload()


def test_the_system_unit_has_an_exposure_of_two_or_less():
    require("systemd-analyze")
    unit = UNITS / "system" / "streamkws.service"
    args = ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit]
    done = subprocess.run(args, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_system_unit_loads_alsa_before_it_allows_its_devices():
    lines = set((UNITS / "system" / "streamkws.service").read_text().splitlines())
    assert {"DeviceAllow=char-alsa rw", "Wants=modprobe@snd.service", "After=modprobe@snd.service"} <= lines
