"""The files that the examples name, and that a reader would bring."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import soundfile
import soxr
from manual import ROOT
from rigs.processes import require
from rigs.speech import say

from streamkws.model.folder import shipped_folder

RATE = 16000
CALL = "Yes, cancel my order, please."
MEETING = "The first action item is for you."
TALK = "The farmer carried several baskets of apples along the narrow river before morning."
TAKE_SPEEDS = (1, 0.94, 1.06)  # enrolment refuses copies


def speech(path, text, speed=1, rate=RATE, **options):
    samples = np.pad(soxr.resample(say(text), speed * RATE, rate), rate // 2)
    soundfile.write(path, samples, rate, **options)
    return path


def _stereo_calls(folder):
    folder.mkdir()
    caller = say(CALL)
    soundfile.write(folder / "1.wav", np.stack([caller, say(TALK)[: len(caller)]], axis=1), RATE)


def _m4a(path):
    require("ffmpeg")
    subprocess.run(["ffmpeg", "-v", "error", "-i", speech("said.wav", MEETING), path], check=True)


def _clips(folder, name):
    """Forty clips of eight speakers. Training is run only until it has checked and packed them."""
    folder.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(0).normal(0, 0.1, RATE)
    for number in range(40):
        soundfile.write(path := folder / f"{name(number % 8, number)}.flac", noise, RATE)
        yield path, number % 8


def _table(path, example):
    text = "你好 世界 " if "--language zh" in example else "good morning "
    separator = "\t" if path.suffix == ".tsv" else ","
    rows = [(clip, who, text * 10) for clip, who in _clips(Path("clips"), "{}-{}".format)]
    lines = [separator.join(map(str, row)) for row in [("audio", "speaker", "text"), *rows]]
    path.write_text("\n".join(lines), encoding="utf-8")


def _common_voice(folder):
    clips = _clips(folder / "clips", "common_voice_{}{}".format)
    rows = [f"{who}\t{clip.name}\t{'hola ciudad ' * 10}\n" for clip, who in clips]
    (folder / "validated.tsv").write_text("".join(["client_id\tpath\tsentence\n", *rows]))


def _librispeech(folder):
    rows = [f"{clip.stem} {'GOOD MORNING ' * 10}\n" for clip, _ in _clips(folder, "{}-1-{}".format)]
    (folder / "1.trans.txt").write_text("".join(rows))


TABLES = ("our-calls.csv", "corpus.tsv", "manifest.tsv")
MAKERS = {
    "meeting.wav": lambda path: speech(path, MEETING),
    "meeting.m4a": _m4a,
    "call.wav": lambda path: speech(path, CALL),
    "call.ul": lambda path: speech(path, CALL, rate=8000, format="RAW", subtype="ULAW"),
    "calls/": _stereo_calls,
    "monday/1.wav": lambda path: speech(path, CALL),
    "monday/2.wav": lambda path: speech(path, "Good morning."),
    "background/": lambda path: path.mkdir() or speech(path / "talk.wav", TALK),
    "one.wav": lambda path: speech(path, "cube control", TAKE_SPEEDS[0]),
    "two.wav": lambda path: speech(path, "cube control", TAKE_SPEEDS[1]),
    "three.wav": lambda path: speech(path, "cube control", TAKE_SPEEDS[2]),
    "keywords.txt": lambda path: path.write_text("cancel my order\n"),
    "sentences.txt": lambda path: path.write_text(TALK),
    "counts.txt": lambda path: path.write_text("你好\t5\n", encoding="utf-8"),
    "twilio-token": lambda path: path.write_text("0" * 32),
    "cv-corpus/es": _common_voice,
    "LibriSpeech/train-clean-100": _librispeech,
    "earlier": lambda path: path.symlink_to(shipped_folder("en")),
    "examples/": lambda path: shutil.copytree(ROOT / "examples", path),
}


def provide(example):
    """Makes those that this text names, in the current folder."""
    for name in (*MAKERS, *TABLES):
        if name in example and not (path := Path(name)).exists():
            path.parent.mkdir(exist_ok=True)
            _table(path, example) if name in TABLES else MAKERS[name](path)
