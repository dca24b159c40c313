"""Synthetic speech, and a short way to hear it."""

import functools
import io
import subprocess

import soundfile
import soxr

from rigs.processes import require


@functools.cache
def say(text, voice="rms"):
    """float32 at 16 kHz."""
    require("flite")
    command = ["flite", "-voice", voice, "-t", text, "-o", "/dev/stdout"]
    wav = subprocess.run(command, capture_output=True, check=True).stdout
    return soundfile.read(io.BytesIO(wav), dtype="float32")[0]


def say_mandarin(pinyin):
    """From syllables with tone digits; float32 at 16 kHz."""
    require("espeak-ng")
    command = ["espeak-ng", "-v", "cmn-latn-pinyin", "--stdout", pinyin]
    wav = subprocess.run(command, capture_output=True, check=True).stdout
    return soxr.resample(*soundfile.read(io.BytesIO(wav), dtype="float32"), 16000)


def hear(spotter, samples, block=None, sample_rate=16000):
    stream, block = spotter.stream(sample_rate), block or len(samples)
    found = [each for at in range(0, len(samples), block) for each in stream.feed(samples[at : at + block])]
    return found + stream.finish()
