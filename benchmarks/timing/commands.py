"""The commands that end by themselves. Their times include their start."""

import contextlib
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rigs import demo
from rigs.processes import STREAMKWS
from rigs.pulse import SoundServer

from streamkws.verifier import fetch
from timing.cost import measured

SHERPA = "sherpa-onnx, one file"
FEW_STEPS = (
    "--teacher-steps=60",
    "--embedded-steps=150",
    "--verifier-steps=5",
)  # the rest grows with the corpus


def run(*args, **options):
    return measured(*STREAMKWS, *args, **options)[0]


def keywords(inputs, verifier="off"):
    return "--keywords", inputs.listed(inputs.keywords), "--verifier", verifier


def spot(inputs, *more, verifier="off", seconds=None, **recording):
    path, audio_s = inputs.recording(seconds=seconds, **recording), seconds or inputs.size.audio_s
    return run("spot", *keywords(inputs, verifier), path, *more, audio_s=audio_s, expect=path.name)


def warm_up(inputs):
    """Fills the caches of the kernels and of the verifier."""
    for more in ("--adapt", "--commands"):
        run("spot", *keywords(inputs, "on"), "--demo", more)


def first_start(inputs, verifier):
    with tempfile.TemporaryDirectory() as caches:
        env = {"NUMBA_CACHE_DIR": caches, "XDG_CACHE_HOME": caches, **whisper()}
        return run(
            "spot", *demo.OPTIONS, "--verifier", verifier, "--demo", env=os.environ | env, expect="demo"
        )


def whisper():
    """So that no download is timed."""
    return {fetch.FOLDER_VARIABLE: os.environ.get(fetch.FOLDER_VARIABLE) or str(fetch.download().parent)}


def fetch_verifier(inputs):
    return run("fetch-verifier", env=os.environ | whisper() | {"XDG_CACHE_HOME": str(inputs.folder)})


def coded(name, rate, subtype=None):
    return lambda inputs: spot(inputs, name=name, rate=rate, subtype=subtype, seconds=inputs.size.slow_s)


def m4a(inputs):
    return run(
        "spot", *keywords(inputs), inputs.looped("long.m4a"), audio_s=inputs.size.audio_s, expect=".m4a"
    )


def piped(inputs):
    options = (*keywords(inputs), "--raw", "mulaw:8000", "-")
    with inputs.recording("call.raw", rate=8000, subtype="ULAW").open("rb") as audio:
        return run("spot", *options, stdin=audio, audio_s=inputs.size.audio_s, expect="keyword")


def long_list(inputs):
    return run("spot", "--keywords", inputs.listed(inputs.many_keywords), "--verifier", "off", "--demo")


def folder(inputs, *more):
    table, audio_s = inputs.corpus
    return run("spot", *keywords(inputs), table.parent, *more, audio_s=audio_s, expect=".wav")


def on_corpus(inputs, command, *more):
    table, audio_s = inputs.corpus
    return run(command, table, *more, audio_s=audio_s, cwd=inputs.folder)


def train(inputs, kind, *effort):
    words = sorted({word for sentence in inputs.sentences for word in sentence.split()})
    path = inputs.folder / "lexicon.txt"
    path.write_text("".join(f"{word} {' '.join(inputs.lexicon.lookup(word)[0])}\n" for word in words))
    effort += ("--noises=8", "--runs=2", "--utterances=40", "--workers=1")
    return on_corpus(inputs, "train", "--kind", kind, "--lexicon", path, "--out", f"trained-{kind}", *effort)


def enroll(inputs):
    where = ("--profile", "bench", "--state-dir", inputs.folder, "--verifier", "off")
    return run("enroll", inputs.keywords[0], *inputs.takes(), *where)


def with_profile(inputs):
    if not (inputs.folder / "profiles").exists():
        enroll(inputs)
    return spot(inputs, "--profile", "bench", "--state-dir", inputs.folder)


def check_config(inputs):
    config = {"keywords": inputs.many_keywords, "verifier": "off", "sources": [{"name": "a", "type": "rtp"}]}
    (inputs.folder / "checked.yaml").write_text(json.dumps(config))
    return run("check-config", inputs.folder / "checked.yaml")


@contextlib.contextmanager
def sound_server():
    with (
        tempfile.TemporaryDirectory(prefix="kws") as home,
        contextlib.closing(SoundServer(Path(home))) as server,
    ):
        server.start()
        yield server


def devices(inputs):
    with sound_server() as server:
        return run("devices", env=server.env, expect="desk")


def doctor(inputs):
    with sound_server() as server, ThreadPoolExecutor() as pool:
        pool.submit(server.say, "desk", clip=inputs.recording("doctor.wav", 15))
        return run("doctor", "--verifier", "off", env=server.env)


def sherpa(inputs, python, model):
    peer = Path(__file__).parents[1] / "rivals" / "peer_sherpa.py"
    options = ("--model", model, "--keywords", inputs.listed(inputs.keywords))
    return measured(python, peer, *options, inputs.recording(), audio_s=inputs.size.audio_s)[0]


STARTS = {  # the same at every size
    "--help": lambda inputs: run("--help", expect="spot"),
    "spot, short": lambda inputs: run("spot", *demo.OPTIONS, "--verifier", "on", "--demo", expect="demo"),
    "spot, Mandarin": lambda inputs: run("spot", "-k", "你好世界", "--language", "zh", "--demo"),
    "spot, first start": lambda inputs: first_start(inputs, "off"),
    "spot, first start, verifier": lambda inputs: first_start(inputs, "on"),
    "fetch-verifier": fetch_verifier,
    "keygen": lambda inputs: run("keygen", "pair", cwd=inputs.folder),
    "devices": devices,
    "doctor": doctor,
    "enroll": enroll,
}
CASES = {
    "spot, one file": spot,
    "spot, one file, verifier": lambda inputs: spot(inputs, verifier="on"),
    "spot, one file, candidates": lambda inputs: spot(inputs, "--candidates", "--json", verifier="on"),
    "spot, one file, adapting": lambda inputs: spot(inputs, "--adapt"),
    "spot, one file, profile": with_profile,
    "spot, one file, commands": lambda inputs: spot(inputs, "--commands", "--candidates"),
    "spot, one file, 20 ms blocks": lambda inputs: spot(inputs, "--block-ms", 20),
    "spot, one file, two channels": lambda inputs: spot(
        inputs, "--channel", "each", "--format", "csv", name="call.wav", rate=8000, subtype="ULAW", channels=2
    ),
    "spot, one file, any channel": lambda inputs: spot(
        inputs, name="call.wav", rate=8000, subtype="ULAW", channels=2
    ),
    "spot, FLAC at 48 kHz": coded("speech.flac", 48000),
    "spot, Opus": coded("speech.ogg", 48000, "OPUS"),
    "spot, MP3 at 44.1 kHz": coded("speech.mp3", 44100),
    "spot, M4A at 44.1 kHz": m4a,
    "spot, pipe": piped,
    "spot, long list": long_list,
    "spot, folder, one job": lambda inputs: folder(inputs, "--jobs", 1),
    "spot, folder": folder,
    "check": lambda inputs: run(
        "check", "--keywords", inputs.listed(inputs.many_keywords), "--verifier", "off"
    ),
    "check-config": check_config,
    "evaluate": lambda inputs: on_corpus(inputs, "evaluate", *keywords(inputs)),
    "calibrate": lambda inputs: on_corpus(inputs, "calibrate", *keywords(inputs), "-o", "calibrated"),
    "train, Gaussians": lambda inputs: train(inputs, "gaussian"),
    "train, networks": lambda inputs: train(inputs, "network", *FEW_STEPS),
}
