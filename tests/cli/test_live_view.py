"""`streamkws listen` on a terminal."""

import io
import shlex
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console
from rigs import demo
from rigs.processes import STREAMKWS, eventually, require

from streamkws.adaptation.adapted import AdaptedGaussians, AdaptedModel
from streamkws.adaptation.profile import Profile
from streamkws.cli.live.drawing import Drawing
from streamkws.cli.live.state import ViewState
from streamkws.daemon.events.event import Event
from streamkws.detection import Detection, Phone


def event(keyword, fa_per_hour, start=0.0):
    phones = tuple(Phone("zh", start, start + 1, 0.5) for _ in range(20))
    found = Detection(keyword, start, start + 1, start + 1, 0.5, fa_per_hour, phones, fa_per_hour <= 0.2)
    return Event("detection" if found.accepted else "near_miss", stream="one", detection=found)


def state_of(*keywords):
    return ViewState(dict.fromkeys(keywords, 0.2), verifying=False)


def drawn(state, width=80, height=24, encoding="utf-8"):
    output = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    Console(file=output, width=width, height=height, color_system=None).print(Drawing(state), crop=False)
    return output.buffer.getvalue().decode().splitlines()


@settings(max_examples=60)
@given(
    st.lists(st.text("打开灯 a[/]\x1b\n\t", min_size=1, max_size=60), min_size=1, max_size=40),
    st.integers(1, 200),
    st.integers(1, 60),
)
def test_any_keywords_fit_any_terminal(keywords, width, height):
    state = state_of(*keywords)
    for keyword in keywords[::3]:
        state.add(event(keyword, 0.01))
    lines = drawn(state, width, height)
    assert len(lines) <= height and max(map(cell_len, lines)) <= width
    assert "\x1b" not in "".join(lines)


def test_wide_characters_line_up_and_markup_stays_text():
    rows = [line for line in drawn(state_of("打开灯", "[red]x[/] :smile:")) if "┃" in line]
    assert rows[1].startswith("[red]x[/] :smile:")
    assert len({cell_len(row.partition("┃")[0]) for row in rows}) == 1


@pytest.mark.parametrize("fa_per_hour", [0, 0.19, 0.2, 0.21, 20])
def test_a_bar_passes_its_threshold_only_for_a_detection(fa_per_hour):
    (state := state_of("lamp")).add(event("lamp", fa_per_hour))
    (row,) = (line for line in drawn(state, encoding="ascii") if "|" in line)
    assert "#" in row and ("|#" in row) == (fa_per_hour <= 0.2)


def test_the_keyword_heard_last_is_shown_among_thousands():
    (state := state_of(*(f"word {number}" for number in range(5000)))).add(event("word 4321", 0.1))
    rows = [line for line in drawn(state) if "┃" in line]
    assert rows[0].startswith("word 4321") and f"and {5000 - len(rows)} more" in drawn(state)


def test_only_the_best_attempt_at_an_utterance_is_listed():
    state = state_of("lamp")
    for fa_per_hour, start in [(5, 0), (2, 0.1), (9, 0), (3, 7), (0.1, 7.1), (4, 7)]:
        state.add(event("lamp", fa_per_hour, start))
    assert [each.detection.fa_per_hour for each in state.events] == [0.1, 2]
    assert state.counts == {"lamp": 1}


def test_silence_and_clipping_are_pointed_out():
    state = state_of("lamp")
    for now_s in (0, 5):
        state.add_audio([np.zeros(640, np.float32)], now_s)
    assert "is it muted?" in drawn(state)[2]
    state.add_audio([np.resize(np.float32([1, -1, np.nan]), 640)], 6)
    assert "clipping" in drawn(state)[1] and "muted" not in "".join(drawn(state))


def test_what_was_learned_is_shown():
    state = state_of("lamp", "door")
    state.profile, state.has_echoes = Profile(), True
    state.profile.adapted = AdaptedModel(AdaptedGaussians(None, {"lamp": 0.0}), n_positives={"lamp": 7})
    lines = drawn(state)
    assert next(line for line in lines if line.startswith("lamp")).endswith(" 7")
    assert "fitted for 1 of 2 keywords" in lines[-1] and "removing echoes" in lines[-1]


def test_the_microphone_commands_load_neither_rich_nor_what_only_unix_has():
    program = """
import sys
sys.modules.update(dict.fromkeys(["rich", "fcntl", "resource", "termios", "pwd", "grp"]))
import streamkws.cli.devices, streamkws.cli.doctor, streamkws.cli.listen
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_real_terminal_shows_it_and_is_restored_by_ctrl_z_and_ctrl_c(sound_server, short_path):
    require("tmux")

    def tmux(*arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", short_path / "tmux", *arguments]
        env = {**sound_server.env, "LANG": "C.UTF-8"}
        return subprocess.run(command, env=env, capture_output=True, encoding="utf-8", check=True).stdout

    def screen_with(text):
        return eventually(lambda: text in (screen := tmux("capture-pane", "-p")) and screen)

    (short_path / "never.yaml").write_text("keywords: [{phrase: computer, fa_per_hour: 1.0e-9}]")
    listen = shlex.join([*STREAMKWS, "listen", *demo.OPTIONS, "--keywords", str(short_path / "never.yaml")])
    tmux("new-session", "-d", "-x", "100", "-y", "30", "sh")
    try:
        tmux("send-keys", listen, "Enter")
        screen_with("Hz  verifier off")
        tmux("send-keys", "C-z")
        screen_with("Stopped")
        assert tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"
        tmux("send-keys", "clear; fg >/dev/null; echo status $?", "Enter")
        screen_with("Hz  verifier off")
        sound_server.say("desk", clip=demo.write_first_keyword(short_path))
        screen = screen_with("heard      hey computer")
        assert "near miss  computer" in screen and "HH " in screen
        tmux("resize-window", "-x", "40", "-y", "30")
        screen_with("fa/hour   n")
        tmux("resize-window", "-x", "100", "-y", "30")
        tmux("send-keys", "C-c")
        screen = screen_with("status 0")
        assert screen.count("computer  ") == screen.count("  hey computer  ") == 1
        assert tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"
    finally:
        tmux("kill-server")
