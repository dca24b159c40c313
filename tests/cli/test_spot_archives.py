import csv
import io
import json
import os
import shutil
import subprocess
import termios
import threading

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from rigs import demo
from rigs.processes import PATIENCE_S, STREAMKWS
from rigs.wire import ffmpeg

from streamkws import cli
from streamkws.channels import AnyChannel
from streamkws.cli import ordered
from streamkws.spotter import Spotter

pytestmark = pytest.mark.slow

DELAY_S = 1.5


@pytest.fixture
def spot(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder. Gives its output and its messages."""
    monkeypatch.chdir(tmp_path)

    def spot(*args, status=0, options=demo.OPTIONS):
        assert cli.run(["spot", *options, *map(str, args)]) == status
        return capsys.readouterr()

    return spot


def objects(result):
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.fixture
def call(tmp_path, demo_samples):
    """Both sides say the demo, and talk over each other."""
    pause = np.zeros(int(DELAY_S * demo.SAMPLE_RATE))
    sides = np.stack([np.append(demo_samples, pause), np.append(pause, demo_samples)], 1)
    soundfile.write(tmp_path / "call.wav", sides, demo.SAMPLE_RATE)
    return "call.wav"


def test_a_folder_is_searched_in_order_and_what_is_left_out_is_counted(spot, tmp_path):
    for name in ("b.FLAC", "a.flac", "a/deep/c.flac", "._a.flac", ".trash/d.flac", "notes.txt"):
        (path := tmp_path / "calls" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(demo.PATH, path)
    (tmp_path / "calls" / "loop").symlink_to(tmp_path)
    result = spot("--json", "calls/")
    files = [each["file"] for each in objects(result)]
    assert files[::2] == files[1::2] == ["calls/a.flac", "calls/b.FLAC", "calls/a/deep/c.flac"]
    assert "calls/: left out 1 linked folders, 1 .txt\n" in result.err


def test_a_folder_without_audio_is_an_error_that_stops_nothing_else(spot, tmp_path):
    (tmp_path / "empty").mkdir()
    result = spot("--json", "empty", "--demo", status=1)
    assert "error: empty: no file in it ends in .wav" in result.err
    demo.assert_heard(objects(result))


@pytest.mark.parametrize("more", [(), ("--adapt",)])
def test_several_cores_print_exactly_what_one_does(spot, tmp_path, demo_samples, call, more):
    soundfile.write(tmp_path / "a-long.wav", np.tile(demo_samples, 4), demo.SAMPLE_RATE)
    (tmp_path / "bad.wav").write_text("not audio")
    (tmp_path / "cut.flac").write_bytes(demo.PATH.read_bytes()[:80_000])
    shutil.copy(demo.PATH, tmp_path / "last.flac")
    options = (".", "--json", "--candidates", "--channel", "each", *more)
    spot("last.flac", *more)  # a first start says more
    one, several = (spot(*options, "--jobs", n, status=1) for n in (1, 4))
    assert several.out == one.out
    assert several.err.count("error: ") == 2
    assert several.err.index("bad.wav") < several.err.index("cut.flac")
    assert {each["file"] for each in objects(one)} == {"a-long.wav", "call.wav", "cut.flac", "last.flac"}


def test_adaptation_begins_anew_with_each_file_and_channel(spot, tmp_path, demo_samples):
    speech = np.tile(demo_samples, 4)
    soundfile.write(tmp_path / "a.wav", np.stack([speech, speech], 1), demo.SAMPLE_RATE)

    def scores(*args):
        return [each["fa_per_hour"] for each in objects(spot("--json", "--jobs", 1, *args))]

    alone = scores("a.wav", "--adapt", "--channel", 1)
    assert alone != pytest.approx(scores("a.wav", "--channel", 1), rel=1e-3)
    assert scores("a.wav", "a.wav", "--adapt", "--channel", "each") == pytest.approx(
        np.repeat(alone * 2, 2), rel=1e-3
    )


@pytest.mark.parametrize("more", [(), ("--block-ms", 80)])
def test_each_side_of_a_call_is_heard_on_its_own_channel(spot, call, more):
    found = objects(spot("--json", call, "--channel", "each", *more))
    assert [each["channel"] for each in found] == [1, 2, 1, 2]
    demo.assert_heard(found[::2])
    demo.assert_heard(found[1::2], offset_s=DELAY_S)


def test_one_channel_can_be_chosen_and_the_table_names_it(spot, call):
    heading, *rows = (line.split() for line in spot(call, "--channel", 2).out.splitlines())
    assert [row[-2:] for row in (heading, *rows)] == [["channel", "file"], ["2", call], ["2", call]]


@pytest.mark.parametrize("gains", [(1, -1), (1, 1), (0.7, 1), (0, 1), (0, 0, 1, -1)])
def test_one_sound_on_any_of_the_channels_is_reported_once(spot, tmp_path, demo_samples, gains):
    soundfile.write(tmp_path / "a.wav", np.outer(demo_samples, gains), demo.SAMPLE_RATE)
    result = spot("--json", "a.wav")
    demo.assert_heard(objects(result))
    assert "warning" not in result.err


@pytest.mark.parametrize("more", [(), ("--block-ms", 80), ("--candidates",)])
def test_both_sides_of_a_call_are_heard_by_default(spot, call, more):
    found = [each for each in objects(spot("--json", call, *more)) if each.get("accepted", True)]
    demo.assert_heard(found[::2])
    demo.assert_heard(found[1::2], offset_s=DELAY_S)


@pytest.mark.parametrize("more", [(), ("--block-ms", 80)])
def test_of_two_microphones_the_surer_one_is_reported(spot, tmp_path, demo_samples, more):
    far = np.roll(demo_samples, 800) + np.random.default_rng(0).normal(0, 0.01, len(demo_samples))
    soundfile.write(tmp_path / "a.wav", np.stack([far, demo_samples], 1), demo.SAMPLE_RATE)
    each = objects(spot("--json", "a.wav", "--channel", "each"))
    surest = [min(one["fa_per_hour"] for one in each if one["keyword"] == phrase) for phrase in demo.SPANS]
    assert len(each) == 4
    assert [one["fa_per_hour"] for one in objects(spot("--json", "a.wav", *more))] == pytest.approx(
        surest, rel=0.01
    )


def test_a_channel_is_searched_only_once_it_has_sound_of_its_own(demo_samples):
    spotter, streams = Spotter(demo.SPANS, verifier="off"), []
    search = AnyChannel(lambda rate: streams.append(spotter.stream(rate)) or streams[-1], demo.SAMPLE_RATE)
    copies = search.feed(np.outer(demo_samples, np.float32([1, 1, 0])))
    assert (len(copies), len(streams)) == (2, 1)
    blocks = np.array_split(np.outer(demo_samples, np.float32([0, 0, 1])), 20)
    own = [each for block in blocks for each in search.feed(block)] + search.finish()
    assert ([each.channel for each in own], len(streams)) == ([3, 3], 2)
    demo.assert_heard([vars(each.detection) for each in own], offset_s=len(demo_samples) / demo.SAMPLE_RATE)


def test_the_mean_of_the_channels_can_still_be_asked_for(spot, tmp_path, demo_samples):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, len(demo_samples))
    soundfile.write(
        tmp_path / "a.wav", demo_samples[:, None] / 4 + np.outer(noise, [1, -1]), demo.SAMPLE_RATE
    )
    demo.assert_heard(objects(spot("--json", "a.wav", "--channel", "mix")))


def test_every_audio_track_of_a_video_is_searched_on_the_players_clock(spot):
    inputs = (
        "-f",
        "lavfi",
        "-i",
        "color=s=16x16:r=2:d=9",
        "-i",
        demo.PATH,
        "-itsoffset",
        DELAY_S,
        "-i",
        demo.PATH,
    )
    ffmpeg(
        *inputs, "-map", 0, "-map", 1, "-map", 2, "-c:v", "mpeg4", "-c:a", "flac", "-ar:a:1", 8000, "a.mkv"
    )
    found = objects(spot("--json", "a.mkv", "--channel", "each"))
    assert [each["channel"] for each in found] == [1, 2, 1, 2]
    demo.assert_heard(found[::2])
    demo.assert_heard(found[1::2], offset_s=DELAY_S)


def test_a_named_pipe_in_a_folder_is_left_out(start, tmp_path):
    os.mkfifo(tmp_path / "a.wav")
    shutil.copy(demo.PATH, tmp_path / "b.flac")
    command = start("spot", *demo.OPTIONS, "--json", tmp_path)
    assert command.wait() == 0
    demo.assert_heard([json.loads(line) for line in command.out])
    command.log.wait_for("left out 1 pipes or devices", from_start=True)


@pytest.mark.parametrize(
    ("raw", "subtype", "rate", "n_channels"),
    [
        ("s16le:16000", "PCM_16", 16000, 1),
        ("mulaw:8000", "ULAW", 8000, 1),
        ("s24le:44100:3", "PCM_24", 44100, 3),
    ],
)
def test_headerless_samples_are_read_as_described(
    spot, tmp_path, demo_samples, raw, subtype, rate, n_channels
):
    frames = np.outer(soxr.resample(demo_samples, demo.SAMPLE_RATE, rate), np.eye(n_channels)[-1])
    soundfile.write(tmp_path / "a.raw", frames, rate, subtype)
    demo.assert_heard(objects(spot("--json", ".", "--raw", raw, "--channel", n_channels)))


@pytest.mark.parametrize(
    ("name", "rate", "subtype"), [("a.mp3", 22050, None), ("a.ogg", 48000, "OPUS"), ("a.wav", 8000, "GSM610")]
)
def test_lossy_files_are_heard(spot, tmp_path, demo_samples, name, rate, subtype):
    soundfile.write(tmp_path / name, soxr.resample(demo_samples, demo.SAMPLE_RATE, rate), rate, subtype)
    demo.assert_heard(objects(spot("--json", name)))


def test_csv_holds_what_json_does(spot, call):
    options = (call, "--channel", "each", "--candidates")
    rows = list(csv.DictReader(io.StringIO(spot(*options, "--format", "csv").out)))
    columns = ["file", "channel", "keyword", "start", "end", "confidence", "fa_per_hour", "accepted"]
    expected = [{name: str(each[name]) for name in columns} for each in objects(spot(*options, "--json"))]
    assert rows == expected
    assert len(rows) >= 4


def test_csv_without_a_find_still_has_its_heading(spot):
    out = spot("--demo", "--format", "csv", options=("-k", "strawberry", "--verifier", "off")).out
    assert out == "file,keyword,start,end,confidence,fa_per_hour\n"


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=SUM(A1)", "'=SUM(A1)"),
        (" @x", "' @x"),
        ("007", "'007"),
        ("1e5", "'1e5"),
        ("True", "'True"),
        ("May 5", "'May 5"),
        ("10 am", "'10 am"),
        ("market 5", "market 5"),
        ('a, "b"\n=c', 'a, "b"\\n=c'),
        ("2024 会议", "2024 会议"),
    ],
)
def test_names_and_keywords_stay_text_in_a_spreadsheet(spot, tmp_path, text, cell):
    shutil.copy(demo.PATH, tmp_path / text)
    (tmp_path / "k.yaml").write_text(json.dumps([{"phrase": text, "sounds_like": "hey computer"}]))
    out = spot(text, "--format", "csv", options=("--keywords", "k.yaml", "--verifier", "off")).out
    assert out.startswith("\ufeff") != text.isascii()
    [row] = csv.DictReader(io.StringIO(out.removeprefix("\ufeff")))
    assert (row["file"], row["keyword"]) == (cell, cell.replace("' ", "'"))


def test_audacity_labels_are_a_start_an_end_and_a_text(spot, call):
    rows = [line.split("\t") for line in spot(call, "--format", "audacity", "--channel", 1).out.splitlines()]
    assert all(text.endswith(" (channel 1)") for _, _, text in rows)
    demo.assert_heard([{"start": float(a), "end": float(b), "keyword": text[:-12]} for a, b, text in rows])


def as_shown(written):
    """The lines that stay on a terminal, after those that were erased and the move up to an erased bar."""
    lines = written.replace("\r\n\r\x1b[1A", "").split("\n")
    return [line.split("\x1b[2K")[-1] for line in lines]


def test_a_terminal_shows_a_bar_and_keeps_only_results_and_messages(tmp_path):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 200))
    args = [*STREAMKWS, "spot", *demo.OPTIONS, "--demo", "absent.wav", demo.PATH]
    with os.fdopen(ours, "rb", buffering=0) as terminal, os.fdopen(theirs, "wb") as far_end:
        env = os.environ | {"TERM": "xterm"}
        assert (
            subprocess.run(args, stdout=far_end, stderr=far_end, env=env, timeout=PATIENCE_S).returncode == 1
        )
        far_end.write(b"THE END")
        far_end.flush()
        written = b""
        while not written.endswith(b"THE END"):
            written += terminal.read(1 << 16)
    assert b"3 files: " in written
    assert b"\x1b[?25l" not in written  # Ctrl-C would leave the cursor hidden
    shown = [line.split()[0][:7] for line in as_shown(written.decode()) if "compiling" not in line]
    assert shown == ["start", "0:00:02", "0:00:05", "streamk", "0:00:02", "0:00:05", "THE"]


@given(jobs=st.lists(st.lists(st.lists(st.integers(), max_size=2), max_size=3)), n_threads=st.integers(1, 4))
def test_jobs_give_their_results_in_order(jobs, n_threads):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ordered, "MOST_AHEAD", 2)
        results = list(ordered.in_order(iter, jobs, n_threads))
    assert results == [each for job in jobs for batch in job for each in batch]


def test_jobs_run_at_once_and_end_when_their_reader_does():
    both = threading.Barrier(2, timeout=PATIENCE_S)

    def endless(job):
        both.wait()
        yield [job]
        while True:
            yield []

    before, results = threading.active_count(), ordered.in_order(endless, "ab", 2)
    assert next(results) == "a"
    results.close()
    assert threading.active_count() <= before


def test_a_failure_in_a_job_is_not_lost():
    with pytest.raises(ZeroDivisionError):
        list(ordered.in_order(lambda job: [[1 / job]], [1, 0], 2))
