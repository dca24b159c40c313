"""The demo clip, and what is said in it."""

from pathlib import Path

import pytest
import soundfile

import streamkws

PATH = Path(streamkws.__file__).parent / "models" / "en" / "demo.flac"
SAMPLE_RATE = 16000
SPANS = {"hey computer": (2.275, 2.991), "turn on the lights": (5.161, 6.141)}  # from flite's -psdur
OPTIONS = ("-k", "hey computer", "-k", "turn on the lights", "--verifier", "off")
TOLERANCE_S = 0.2


def samples():
    return soundfile.read(PATH, dtype="float32")[0]


def write_first_keyword(folder, start_s=1.6):
    """Writes the part around "hey computer", for tests that play it in real time."""
    path = folder / "first.wav"
    soundfile.write(path, samples()[round(start_s * SAMPLE_RATE) : 4 * SAMPLE_RATE], SAMPLE_RATE)
    return path


def assert_heard(found, keywords=tuple(SPANS), offset_s=0.0):
    """`found`, a list of JSON objects, is exactly these keywords, each where it was spoken."""
    assert [each["keyword"] for each in found] == list(keywords)
    for each in found:
        span = (each["start"] - offset_s, each["end"] - offset_s)
        assert span == pytest.approx(SPANS[each["keyword"]], abs=TOLERANCE_S)
