"""`streamkws devices` and `streamkws doctor`, on a real sound server."""

import json
import re
import subprocess

import numpy as np
import pytest
import soundfile
import soxr
from rigs import demo

from streamkws.cli import doctor, run


@pytest.fixture
def extract(sound_server, monkeypatch, tmp_path, capsys):
    """The doctor's status and report, while this clip plays into the default microphone."""
    for name, value in {**sound_server.env, "XDG_CACHE_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(doctor, "LISTEN_S", 2.5)

    def extract(*options, clip=None):
        soundfile.write(tmp_path / "clip.wav", np.tile([0.0] if clip is None else clip, 6), demo.SAMPLE_RATE)
        with subprocess.Popen(["paplay", "-d", "desk", tmp_path / "clip.wav"]) as player:
            status = run(["doctor", *options])
            player.kill()
        return status, re.sub(" +", " ", capsys.readouterr().out)

    return extract


def narrowed(speech):
    return soxr.resample(soxr.resample(speech, 16000, 8000), 8000, 16000)


@pytest.mark.parametrize(
    ("spoil", "status", "finding"),
    [
        (lambda speech: speech / 2, 0, "ok audio level -"),
        (lambda speech: np.clip(30 * speech, -1, 1), 1, "problem audio the audio is clipped"),
        (lambda speech: narrowed(speech) / 2, 0, "warning audio narrowband"),
    ],
)
def test_the_doctor_tells_good_audio_from_bad(extract, demo_samples, spoil, status, finding):
    found, report = extract(clip=spoil(demo_samples))
    assert found == status and finding in report, report
    assert "warning verifier not downloaded" in report and "fetch-verifier" in report


def test_a_muted_microphone_is_named(extract, demo_samples, monkeypatch):
    monkeypatch.setattr(doctor, "LISTEN_S", 0.5)
    subprocess.run(["pactl", "set-source-mute", "desk.monitor", "1"], check=True)
    status, report = extract("--verifier", "off", clip=demo_samples)
    assert status == 1 and "problem audio every sample is zero" in report


def test_steady_noise_is_not_taken_for_speech():
    hiss = np.random.default_rng(0).normal(0, 0.01, 80000).astype(np.float32)
    (finding,) = doctor._of_audio(hiss, 16000, 1.0)
    assert finding.verdict == "warning" and "steady" in finding.text


def test_one_fault_does_not_hide_the_next(extract):
    status, report = extract("--device", "attic", "--verifier", "on")
    assert status == 1 and "'desk', 'door'" in report and "problem verifier not downloaded" in report


def test_a_system_service_is_told_that_it_has_no_sound_server(
    extract, sound_server, monkeypatch, capsys, tmp_path
):
    sound_server.close()
    options = ["doctor", "--device", "desk", "--verifier", "off"]
    assert run(options) == 1
    assert "system service" not in capsys.readouterr().out
    # Without its variable, the client would look for the computer's own server, or start one.
    server = sound_server.env["PULSE_SERVER"]
    (tmp_path / "client.conf").write_text(f"default-server = {server}\nautospawn = no\n")
    monkeypatch.setenv("PULSE_CLIENTCONFIG", str(tmp_path / "client.conf"))
    monkeypatch.setenv("INVOCATION_ID", "1")
    monkeypatch.delenv("XDG_RUNTIME_DIR")
    monkeypatch.delenv("PULSE_SERVER")
    assert run(options) == 1
    assert "a system service cannot reach PipeWire or PulseAudio" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["doctor", "devices"])
def test_a_missing_portaudio_is_named_with_its_package(command, tmp_path, monkeypatch, capsys):
    (tmp_path / "sounddevice.py").write_text('raise OSError("PortAudio library not found")')
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert run([command]) == 1
    assert "apt install libportaudio2" in "".join(capsys.readouterr())


def test_devices_prints_names_that_choose_a_microphone(extract, sound_server, capsys):
    assert run(["devices", "--json"]) == 0
    found = {each["name"]: each for each in map(json.loads, capsys.readouterr().out.splitlines())}
    assert (found["default"]["is_default"], found["door"]["is_default"]) == (True, False)
    assert run(["devices"]) == 0
    (name,) = re.findall("door.*", capsys.readouterr().out)
    # The channel is refused only once the device is found.
    assert "'door' has no channel 99" in extract("--device", name, "--channel", "99")[1]
