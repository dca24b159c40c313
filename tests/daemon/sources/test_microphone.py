"""PulseAudio's virtual microphones, and a substitute for sounddevice to play what they cannot show."""

import threading

import numpy as np
import pytest
import soundfile
from rigs.processes import eventually
from rigs.sources import RecordedSink

from streamkws.daemon.sources.microphone import MicrophoneSource
from streamkws.errors import InputError

OVERFLOWS_ONCE = """
import array, itertools, time

PortAudioError = OSError
time.monotonic = itertools.chain([0.0, 0.04], itertools.count(1.08, 0.04)).__next__

def query_devices(device, kind):
    return {"name": "USB", "index": 0, "default_samplerate": 48000.0, "max_input_channels": 2}

class RawInputStream:
    def __init__(self, *args, **options):
        self.reads = 0

    def start(self):
        pass

    def read(self, n):
        self.reads += 1
        if self.reads > 3:
            time.sleep(1000)
        return array.array("f", [self.reads] * n).tobytes(), self.reads == 2
"""


@pytest.fixture
def substitute(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return (tmp_path / "sounddevice.py").write_text


@pytest.fixture
def pulse(sound_server, monkeypatch):
    for name, value in sound_server.env.items():
        monkeypatch.setenv(name, value)
    return sound_server


def pitch_hz(stream):
    """The strongest frequency, once there is a tenth of a second of sound."""
    eventually(lambda: np.count_nonzero(abs(stream.audio) > 0.1) > stream.sample_rate / 10)
    audio = stream.audio
    return np.argmax(abs(np.fft.rfft(audio))) * stream.sample_rate / len(audio)


def write_tones(path, *frequencies_hz):
    """A channel for each."""
    soundfile.write(path, 0.5 * np.sin(np.outer(np.arange(8000) * 2 * np.pi / 16000, frequencies_hz)), 16000)
    return path


def test_a_device_is_read_at_its_own_rate_and_its_overflow_is_counted(substitute, run_source):
    substitute(OVERFLOWS_ONCE)
    stream = run_source(type="microphone").stream()
    eventually(lambda: len(stream.blocks) == 3)
    assert (stream.sample_rate, stream.losses) == (48000, [(1920, 48000)])
    assert [(at, block[0]) for at, block in stream.blocks] == [(0, 1), (49920, 2), (51840, 3)]


def test_a_channel_that_the_device_lacks_is_explained(substitute, run_source):
    substitute(OVERFLOWS_ONCE)
    source = run_source(type="microphone", channel=3)
    assert (
        eventually(lambda: source.states)[0] == "cannot open the microphone: 'USB' has no channel 3, only 2"
    )


def test_missing_portaudio_is_explained(substitute):
    substitute("raise OSError('PortAudio library not found')")
    with pytest.raises(InputError, match=r"PortAudio library not found; .*apt install libportaudio2"):
        MicrophoneSource("desk", required=True).prepare().run(RecordedSink(), threading.Event())


def test_a_device_plugged_in_later_is_found_by_name_and_each_channel_heard_apart(pulse, run_source, tmp_path):
    sources = [run_source(type="microphone", device="USB", channel=channel) for channel in (1, 2)]
    assert "No input device matching 'USB'; inputs: " in eventually(lambda: sources[0].states)[0]
    pulse.plug_in("usb_headset", channels=2)
    streams = [source.stream() for source in sources]
    pulse.say("usb_headset", clip=write_tones(tmp_path / "tones.wav", 500, 1200))
    assert [stream.details["device"] for stream in streams] == ["usb_headset"] * 2
    assert [pitch_hz(stream) for stream in streams] == pytest.approx([500, 1200], abs=10)


@pytest.mark.parametrize(("fail", "recover"), [("close", "start"), ("freeze", "thaw")])
def test_a_device_that_vanishes_or_stalls_is_reported_and_reopened(
    pulse, run_source, tmp_path, fail, recover
):
    source = run_source(type="microphone", device="desk")
    source.stream()
    getattr(pulse, fail)()
    eventually(lambda: any(state.startswith("lost the microphone") for state in source.states))
    assert source.streams[0].ending == "lost"
    getattr(pulse, recover)()
    eventually(lambda: source.states[-1] == "back")
    pulse.say("desk", clip=write_tones(tmp_path / "tone.wav", 500))
    assert pitch_hz(source.streams[-1]) == pytest.approx(500, abs=10)
