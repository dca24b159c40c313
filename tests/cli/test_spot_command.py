import importlib.metadata
import io
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from rigs import demo
from rigs.processes import PATIENCE_S, STREAMKWS
from rigs.wire import ffmpeg

from streamkws import cli
from streamkws.spotter import Spotter


@pytest.fixture
def run(capsys):
    """Runs the command in this process. Gives its status, its output lines and its error lines."""

    def run(*args):
        try:
            status = cli.run([str(arg) for arg in args])
        except SystemExit as ending:
            status = ending.code
        out, log = capsys.readouterr()
        return status, out.splitlines(), [line for line in log.splitlines() if "streamkws: error: " in line]

    return run


@pytest.fixture
def spot(run):
    def spot(*args):
        status, out, errors = run("spot", *demo.OPTIONS, "--json", *args)
        assert (status, errors) == (0, [])
        return [json.loads(line) for line in out]

    return spot


def test_the_demo_prints_a_table_of_both_keywords(run):
    status, (heading, *rows), _ = run("spot", *demo.OPTIONS, "--demo")
    assert status == 0
    assert heading.split() == ["start", "end", "keyword", "confidence", "fa/hour", "file"]
    cells = [
        re.fullmatch(r" *0:00:(\S+) +0:00:(\S+)  ([a-z ]+?) +[01]\.\d{6} +\S+  demo.flac", row)
        for row in rows
    ]
    demo.assert_heard([{"start": float(row[1]), "end": float(row[2]), "keyword": row[3]} for row in cells])


def test_json_has_the_documented_fields_and_the_librarys_exact_scores(spot, demo_samples):
    found = spot(demo.PATH)
    demo.assert_heard(found)
    assert list(found[0]) == [
        "file",
        "keyword",
        "start",
        "end",
        "decided",
        "confidence",
        "fa_per_hour",
        "phones",
    ]
    assert list(found[0]["phones"][0]) == ["phone", "start", "end", "confidence"]
    assert found[0]["file"] == str(demo.PATH)
    stream = Spotter(demo.SPANS, verifier="off").stream()
    expected = [(each.confidence, each.fa_per_hour) for each in stream.feed(demo_samples) + stream.finish()]
    assert [(each["confidence"], each["fa_per_hour"]) for each in found] == expected


def test_the_accepted_candidates_are_exactly_the_detections(spot):
    accepted = [each for each in spot("--demo", "--candidates") if each.pop("accepted")]
    assert accepted == spot("--demo")


@pytest.mark.parametrize("block_ms", [7.3, 80, 60_000])
def test_block_ms_finds_the_same_keywords_at_the_same_times(spot, block_ms):
    def spans(*options):
        return [(each["keyword"], each["start"], each["end"]) for each in spot("--demo", *options)]

    assert spans("--block-ms", block_ms) == spans()


@pytest.mark.parametrize(("rate", "subtype", "n_channels"), [(8000, "ULAW", 1), (44100, "FLOAT", 2)])
def test_other_rates_and_a_speaker_on_the_last_channel_are_heard(
    spot, tmp_path, demo_samples, rate, subtype, n_channels
):
    speech = soxr.resample(demo_samples, demo.SAMPLE_RATE, rate)
    frames = np.zeros((len(speech), n_channels))
    frames[:, -1] = speech
    soundfile.write(tmp_path / "a.wav", frames, rate, subtype)
    demo.assert_heard(spot(tmp_path / "a.wav"))


def test_keywords_from_a_file_are_reported_as_typed(run, tmp_path):
    (tmp_path / "k.txt").write_text("Hey Computer\n")
    _, out, _ = run("spot", "--verifier", "off", "--json", "--keywords", tmp_path / "k.txt", "--demo")
    assert [json.loads(line)["keyword"] for line in out] == ["Hey Computer"]


def test_each_bad_file_gets_one_line_and_the_others_are_searched_from_zero(run, tmp_path):
    missing, slow = tmp_path / "two\nlines.wav", tmp_path / "slow.wav"
    soundfile.write(slow, np.zeros(100), 10)
    status, out, errors = run("spot", *demo.OPTIONS, "--json", demo.PATH, missing, slow, demo.PATH)
    assert status == 1
    assert len(errors) == 2
    assert errors[0] == f"streamkws: error: {tmp_path}/two\\nlines.wav: No such file or directory"
    assert errors[1].startswith(f"streamkws: error: {slow}: ")
    demo.assert_heard([json.loads(line) for line in out], [*demo.SPANS] * 2)


def test_keywords_before_the_damage_in_a_file_are_reported(run, tmp_path):
    (tmp_path / "a.flac").write_bytes(demo.PATH.read_bytes()[:80_000])
    status, out, [error] = run("spot", *demo.OPTIONS, "--json", tmp_path / "a.flac")
    assert status == 1
    assert "damaged or cut short" in error
    demo.assert_heard([json.loads(line) for line in out], ["hey computer"])


@pytest.mark.parametrize(
    ("args", "expected_status", "cause"),
    [
        (["--demo"], 1, "no keywords"),
        (["-k", "stop"], 1, "no audio"),
        (["-k", "hey", "computer"], 1, "computer: no such file; give each keyword after -k and in quotes"),
        (["--keywords", "hey computer", "--demo"], 1, "no such file, which --keywords takes"),
        (["-k", "stop", "--jsn"], 2, "--jsn (did you mean --json?); see streamkws spot --help"),
        (["-k", "stop", "--format", "CSV"], 2, "'CSV' (did you mean csv?)"),
        (["-k", "?!", "--demo"], 1, "?!"),
        (["--keywords", "absent.txt", "--demo"], 1, "absent.txt: No such file"),
        (["-k", "stop", "--demo", "--fa-per-hour", "0"], 2, "--fa-per-hour: must be a number above 0"),
        (["-k", "stop", "--demo", "--block-ms", "1e99"], 2, "--block-ms: must be at most"),
        (["-k", "stop", "--demo", "--jobs", "0"], 2, "--jobs: must be a whole number from 1"),
        (["-k", "stop", "--demo", "--channel", "left"], 2, "--channel: must be each, mix or"),
        (["-k", "stop", "--demo", "--channel", "2"], 1, "demo.flac: it has no channel 2, only 1"),
        (["-k", "stop", "--demo", "--raw", "s16le"], 2, "--raw: must be like s16le:16000"),
        (["-k", "stop", "--demo", "--raw", "s16le:16000"], 1, "demo.flac: it has a header"),
        (["-k", "stop", "--demo", "--json", "--format", "csv"], 1, "contradict"),
        (["-k", "stop", "--demo", demo.PATH, "--format", "audacity"], 1, "describe one recording"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(run, args, expected_status, cause):
    status, out, [error] = run("spot", "--verifier", "off", *args)
    assert (status, out) == (expected_status, [])
    assert cause in error


@pytest.mark.parametrize(
    ("args", "advice"),
    [(["lisen"], "did you mean listen?"), (["listen", "-k", "hey", "computer"], "in quotes")],
)
def test_a_slip_in_another_command_gets_advice(run, args, advice):
    status, _, [error] = run(*args)
    assert status == 2 and advice in error


def test_files_may_stand_before_and_after_options(spot):
    demo.assert_heard(spot(demo.PATH, "--jobs", 1, demo.PATH), [*demo.SPANS] * 2)


def test_no_arguments_give_the_help(run):
    assert run() == run("--help")


def test_the_version_can_be_asked_for(run):
    assert run("--version") == (0, [f"streamkws {importlib.metadata.version('streamkws')}"], [])


def test_a_phones_recording_is_searched_in_a_folder(spot, tmp_path):
    ffmpeg("-i", demo.PATH, tmp_path / "memo-10:30, Ann's.m4a")
    demo.assert_heard(spot(tmp_path))


def test_keywords_after_the_damage_in_a_file_are_reported_at_their_times(run, tmp_path):
    flac = demo.PATH.read_bytes()
    (tmp_path / "a.flac").write_bytes(flac[:20_000] + bytes(8) + flac[20_008:])
    status, out, [error] = run("spot", *demo.OPTIONS, "--json", tmp_path / "a.flac")
    assert status == 1
    assert "damaged" in error
    demo.assert_heard([json.loads(line) for line in out])


def test_floats_at_the_scale_of_int16_are_heard(spot, tmp_path, demo_samples):
    soundfile.write(tmp_path / "a.wav", demo_samples * 32767, demo.SAMPLE_RATE, "FLOAT")
    demo.assert_heard(spot(tmp_path / "a.wav"))


def test_an_open_pipe_is_searched_as_it_comes_and_ctrl_c_ends_it_quietly(start, demo_samples):
    wav = io.BytesIO()
    soundfile.write(wav, demo_samples[: 4 * demo.SAMPLE_RATE], demo.SAMPLE_RATE, format="WAV")
    command = start("spot", *demo.OPTIONS, "--json", "--block-ms", 80, "-")
    command.process.stdin.write(wav.getvalue()[:40] + b"\xff" * 4 + wav.getvalue()[44:])  # as ffmpeg does
    command.process.stdin.flush()
    demo.assert_heard([command.next_json()], ["hey computer"])
    assert command.stop(signal.SIGINT) == -signal.SIGINT


@pytest.mark.slow
def test_a_closed_output_pipe_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        args = [*STREAMKWS, "spot", *demo.OPTIONS, "--demo"]
        done = subprocess.run(args, stdout=closed, stderr=subprocess.PIPE, text=True, timeout=PATIENCE_S)
    assert done.returncode == 141
    assert "error" not in done.stderr.lower()


def test_csv_with_standard_output_closed_ends_quietly():
    args = ["sh", "-c", '"$@" >&-', "sh", *STREAMKWS, "spot", *demo.OPTIONS, "--demo", "--format", "csv"]
    done = subprocess.run(args, capture_output=True, text=True, timeout=PATIENCE_S)
    assert (done.returncode, done.stderr) == (141, "")


def test_help_lists_the_commands_without_loading_a_numerical_library():
    args = [sys.executable, "-X", "importtime", "-m", "streamkws", "--help"]
    done = subprocess.run(args, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in ("spot", "listen", "serve", "subscribe", "fetch-verifier"))
    assert not re.findall(r"numpy|numba|zmq|sounddevice|\bav\b", done.stderr)


def test_fetch_verifier_names_a_folder_that_lacks_the_weights(start, tmp_path):
    (tmp_path / "empty").mkdir()
    env = {
        "STREAMKWS_WHISPER": str(tmp_path / "empty"),
        "XDG_CACHE_HOME": str(tmp_path),
        "HF_HUB_OFFLINE": "1",
    }
    command = start("fetch-verifier", env=os.environ | env)
    assert command.wait() == 1
    assert command.log.seen[-1].startswith("streamkws: error: ")
    assert str(tmp_path / "empty") in command.log.seen[-1]
