"""Virtual microphones on a private PulseAudio server."""

import ctypes.util
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from rigs import demo
from rigs.processes import PATIENCE_S, require

MICROPHONES = ("desk", "door")
PLUGIN = "alsa-lib/libasound_module_pcm_pulse.so"


def _device(name):
    return f'pcm.{name} {{ type pulse device "{name}.monitor" }}\n'


def _sink(name, channels=1):
    return f"module-null-sink sink_name={name} rate=16000 channels={channels} norewinds=1"


class SoundServer:
    """A process that is given `env` sees the input devices "desk", which is the default, and "door"."""

    def __init__(self, folder):
        require("pulseaudio", "pactl", "paplay")
        if not ctypes.util.find_library("portaudio"):
            pytest.skip("this test needs PortAudio (libportaudio2)")
        if not any(next(Path("/usr").glob(f"{folders}/{PLUGIN}"), None) for folders in ("lib*", "lib/*")):
            pytest.skip("this test needs ALSA's PulseAudio plugin (libasound2-plugins)")
        self._socket = folder / "native"
        self._process = None
        self.env = {
            **os.environ,
            "HOME": str(folder),
            "XDG_CONFIG_HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder),
            "PULSE_SERVER": f"unix:{self._socket}",
            "PULSE_SOURCE": "desk.monitor",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
        }
        self._devices = folder / ".asoundrc"
        self._devices.write_text("".join(map(_device, MICROPHONES)) + "pcm.!default { type pulse }\n")

    def start(self):
        modules = [*map(_sink, MICROPHONES), f"module-native-protocol-unix socket={self._socket}"]
        self._process = subprocess.Popen(
            [
                "pulseaudio",
                "-n",
                "--daemonize=no",
                "--exit-idle-time=-1",
                "--use-pid-file=no",
                "--disable-shm",
            ]
            + [f"--load={module}" for module in modules],
            env=self.env,
        )
        deadline_s = time.monotonic() + PATIENCE_S
        while subprocess.run(["pactl", "info"], env=self.env, capture_output=True).returncode:
            assert self._process.poll() is None and time.monotonic() < deadline_s, "PulseAudio did not start"
            time.sleep(0.05)

    def plug_in(self, name, channels):
        subprocess.run(["pactl", "load-module", *_sink(name, channels).split()], env=self.env, check=True)
        with self._devices.open("a") as devices:
            devices.write(_device(name))

    def say(self, *microphones, clip=demo.PATH):
        """Play a clip into each of these microphones at once, in real time."""
        players = [subprocess.Popen(["paplay", "-d", name, clip], env=self.env) for name in microphones]
        assert [player.wait(PATIENCE_S) for player in players] == [0] * len(players)

    def is_recorded(self):
        return bool(subprocess.check_output(["pactl", "list", "short", "source-outputs"], env=self.env))

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def close(self):
        if self._process:
            self._process.kill()
            self._process.wait()
