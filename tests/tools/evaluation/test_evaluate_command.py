import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from playwright.sync_api import sync_playwright
from rigs import demo
from rigs.processes import require
from rigs.speech import say

from streamkws.cli import run
from streamkws.corpora import BadRows, read_corpus
from streamkws.spotter import Spotter
from streamkws.tools.evaluation.saved import read_detections

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=document.title=1>&amp;"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(demo.PATH, "demo.flac")
    return tmp_path


@pytest.fixture
def evaluate(folder, capsys):
    def evaluate(table, *options):
        (folder / "list.csv").write_text(table)
        status = run(["evaluate", "list.csv", "--json", "--overwrite", *(options or demo.OPTIONS)])
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return evaluate


def counts(results):
    each = results["keywords"]
    return [(own["occurrences"], own["accepted"]["hits"], own["accepted"]["false_alarms"]) for own in each]


def test_a_transcript_is_aligned_and_scored(evaluate, folder):
    soundfile.write("call.wav", np.concatenate([say("well, hey computer"), say("turn on the lights")]), 16000)
    results = evaluate('audio,text\ncall.wav,"Well, hey computer. Burn all the kites."\n')
    assert counts(results) == [(1, 1, 0), (0, 0, 1)]
    assert results["overall"]["median_end_error_s"] < 0.1
    assert results["hours"] == pytest.approx(soundfile.info("call.wav").duration / 3600, abs=1e-4)
    assert json.loads((folder / "evaluation/results.json").read_text()) == results
    assert sorted(path.name for path in (folder / "evaluation").iterdir()) == ["report.html", "results.json"]


def test_segments_keep_the_times_of_their_file(evaluate):
    results = evaluate("audio,start,end,text\ndemo.flac,2.2,3.1,hey computer\ndemo.flac,4.5,6.5,nothing\n")
    assert counts(results) == [(1, 1, 0), (0, 0, 1)]
    assert results["worst_false_alarms"][0]["end_s"] == pytest.approx(6.14, abs=demo.TOLERANCE_S)


def test_saved_detections_give_what_the_spotter_gives(evaluate, folder, capsys):
    labels = "audio,keyword,start,end\ndemo.flac,Hey Computer,2.3,3\ndemo.flac,turn on the lights,0.2,1\n"
    run(["spot", "--json", "--candidates", *demo.OPTIONS, "demo.flac"])
    (folder / "saved.jsonl").write_text(capsys.readouterr().out * 2)  # as if appended by two runs
    live, saved = evaluate(labels), evaluate(labels, *demo.OPTIONS, "--detections", "saved.jsonl")
    assert counts(live) == [(1, 1, 0), (1, 0, 1)]
    assert saved["overall"] == live["overall"]
    assert 'saved.jsonl:1: "hey computer" is not' in evaluate(
        labels, "-k", "hi", "--detections", "saved.jsonl"
    )


@pytest.mark.parametrize("name", ["gone.wav", "a\0.wav", "\ud800.wav"], ids=ascii)
def test_a_saved_detection_in_no_recording_is_reported_by_line(folder, name):
    (folder / "saved.jsonl").write_text(json.dumps({"file": name, "keyword": "go", "end": 1}))
    with pytest.raises(BadRows) as caught:
        read_detections(Path("saved.jsonl"), read_corpus(Path("demo.flac")), ["go"])
    assert caught.value.faults == [f"saved.jsonl:1: no file {name}"]


def test_adapting_goes_on_through_a_files_segments_and_keeps_their_times(evaluate):
    words = [np.pad(say(word), 8000) for word in ["lights on", "lights off"] * 6]
    soundfile.write("words.wav", np.concatenate(words), 16000)
    edges = np.cumsum([0, *map(len, words)]) / 16000
    table = "audio,start,end\n" + "".join(f"words.wav,{a + 0.2},{b}\n" for a, b in itertools.pairwise(edges))
    options = "-k", "lights on", "--commands", "--verifier", "off"
    plain, adapted = (
        sorted((each["end_s"], each["confidence"]) for each in evaluate(table, *own)["worst_false_alarms"])
        for own in (options, (*options, "--adapt"))
    )
    assert len(plain) == len(words)
    assert [end_s for end_s, _ in adapted] == pytest.approx([end_s for end_s, _ in plain], abs=0.1)
    assert adapted[0] == plain[0] and adapted[-2][1] != plain[-2][1]
    assert adapted[-1][1] <= plain[-1][1]  # the opposite


def test_a_command_counts_only_as_a_whole_utterance(evaluate):
    rows = ["audio,text"]
    for number, text in enumerate(["lights on", "do not leave the lights on", "banana"]):
        soundfile.write(f"{number}.wav", say(text), 16000)
        rows.append(f"{number}.wav,{text}")
    results = evaluate("\n".join(rows), "-k", "lights on", "--commands", "--verifier", "off")
    assert counts(results) == [(1, 1, 0)]
    assert results["overall"]["other_utterances"] == 2
    assert results["overall"]["oov_caught_at_10%_rejected"] == 100


def test_a_stopped_run_goes_on_where_it_was(evaluate, folder, monkeypatch):
    (folder / "cut.flac").write_bytes(demo.PATH.read_bytes()[:60_000])
    table = "audio\ndemo.flac\ncut.flac\n"
    assert "list.csv:3: " in evaluate(table)
    shutil.copy(demo.PATH, "cut.flac")
    opened, stream = [], Spotter.stream
    monkeypatch.setattr(
        Spotter, "stream", lambda self, *rate, **how: opened.extend(rate) or stream(self, *rate, **how)
    )
    assert counts(evaluate(table)) == [(0, 0, 2)] * 2
    assert len(opened) == 1
    (folder / "cut.flac").write_bytes(demo.PATH.read_bytes()[:60_000])
    assert counts(evaluate(table, *demo.OPTIONS, "--skip-bad")) == [(0, 0, 1)] * 2


def test_bad_rows_and_earlier_results_stop_it_at_once(evaluate, folder, capsys):
    errors = evaluate("audio\ngone.wav\ndemo.flac\nlost.wav\n")
    assert "list.csv:2: no file" in errors and "list.csv:4: no file" in errors
    assert not (folder / "evaluation").exists()
    (folder / "report.html").write_text("mine")
    assert run(["evaluate", "demo.flac", "-o", ".", *demo.OPTIONS]) == 1
    assert "--overwrite" in capsys.readouterr().err and (folder / "report.html").read_text() == "mine"


def test_it_prints_a_table_and_needs_no_torch():
    code = "import sys; from streamkws.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", code, "evaluate", "demo.flac", *demo.OPTIONS]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines()[-1].split()[:5] == ["(all)", "0", "-", "-", "2"]


def test_the_report_plays_in_a_browser_and_shows_text_as_text(evaluate, folder):
    require("chromium-headless-shell")
    name = f'"{HOSTILE}.flac'
    shutil.copy(demo.PATH, name)
    (folder / "k.yaml").write_text(
        f"- {{phrase: '{HOSTILE}', sounds_like: hey computer}}\n- turn on the lights"
    )
    rows = [
        f"audio\tkeyword\tstart\tend\n{name}\t{HOSTILE}\t0.2\t0.9",
        f"{name}\tturn on the lights\t5.2\t6.1",
    ]
    evaluate("\n".join(rows), "--keywords", "k.yaml", "--verifier", "off")
    report, events = (folder / "evaluation/report.html").as_uri(), []
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium-headless-shell")).new_page()
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(report)
        assert page.locator("#keywords tbody th").all_inner_texts() == [HOSTILE, "turn on the lights"]
        assert name in page.locator("#misses").inner_text()
        assert page.locator("img, script").count() == 0
        assert page.locator("dd").first.inner_text().startswith("50.0 %")
        assert page.locator(".chart polyline.all").first.bounding_box()["width"] > 300
        for listing, seconds in (("#misses", 1.9), ("#false-alarms", 2.7)):
            player = page.locator(f"{listing} audio").first
            player.click(position={"x": 20, "y": 16})
            player.evaluate(
                "audio => new Promise(done => { audio.ontimeupdate = () => done(); setTimeout(done, 9000) })"
            )
            assert player.evaluate("audio => !audio.paused && !audio.error")
            assert player.evaluate("audio => audio.duration") == pytest.approx(seconds, abs=0.2)
    assert [event for event in events if not event.startswith("data:")] == [report]


@pytest.fixture
def call(demo_samples):
    """The caller says the demo. The agent talks over it, and then says one keyword."""
    agent = np.resize(say("nobody wrote down what this speaker had to say about the weather", "slt"), 200_000)
    late = say("hey computer", "slt")
    agent[-len(late) :] = late
    soundfile.write(
        "call.wav", np.stack([np.pad(demo_samples, (0, 200_000 - len(demo_samples))), agent], 1), 16000
    )


@pytest.mark.parametrize(
    ("channel", "expected"),
    [("1", [(1, 1, 0), (1, 1, 0)]), ("right", [(1, 0, 1), (1, 0, 0)]), ("", [(1, 1, 1), (1, 1, 0)])],
)
def test_a_manifests_channel_is_the_one_that_is_heard(evaluate, call, channel, expected):
    rows = [f"call.wav,{channel},{phrase},{start},{end}\n" for phrase, (start, end) in demo.SPANS.items()]
    assert counts(evaluate("".join(["audio,channel,keyword,start,end\n", *rows]))) == expected


def test_each_side_of_a_call_has_its_own_labels_and_saved_detections(evaluate, call, capsys):
    labels = ("A,hey computer", "B,hey computer", "B,turn on the lights")
    table = "audio,channel,keyword\n" + "".join(f"call.wav,{label}\n" for label in labels)
    results = evaluate(table)
    assert counts(results) == [(2, 2, 0), (1, 0, 1)]
    assert [each["channel"] for each in results["worst_misses"]] == [2]
    run(["spot", *demo.OPTIONS, "--json", "--channel", "each", "call.wav"])
    Path("found.jsonl").write_text(capsys.readouterr().out)
    assert counts(evaluate(table, *demo.OPTIONS, "--detections", "found.jsonl")) == counts(results)


@pytest.mark.parametrize(
    ("channel", "cause"), [("0", "a number from 1"), ("web", "rename"), ("2", "no channel 2")]
)
def test_a_channel_that_the_file_cannot_have_is_a_bad_row(evaluate, channel, cause):
    assert cause in next(
        line for line in evaluate(f"audio,channel\ndemo.flac,{channel}").splitlines() if "list.csv:2" in line
    )


def test_a_compound_that_the_transcript_writes_apart_is_a_hit(evaluate):
    soundfile.write("a.wav", say("I would like a new checkbook please"), 16000)
    table = "audio,text\na.wav,I would like a new check book please"
    assert counts(evaluate(table, "-k", "checkbook", "--verifier", "off", "--fa-per-hour", "5")) == [
        (1, 1, 0)
    ]
