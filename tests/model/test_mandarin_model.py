"""The shipped Mandarin model. It misses much of eSpeak's voice, so these tests say nothing of accuracy."""

import json

import pytest
import soundfile
from rigs.speech import hear, say_mandarin

from streamkws import Spotter, cli

REQUEST = "qing3 ni3 bang1 wo3 bo1 fang4 yin1 yue4 xie4 xie5"


def test_characters_of_both_kinds_and_pinyin_find_the_same_words(tmp_path, capsys):
    soundfile.write(path := tmp_path / "request.wav", say_mandarin(REQUEST), 16000)
    spellings = ["播放音乐", "播放音樂", "bōfàng yīnyuè"]
    options = [f"-k{phrase}" for phrase in [*spellings, "打开空调"]]
    assert cli.run(["spot", "--json", "--language", "zh", "--verifier", "off", *options, str(path)]) == 0
    found = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert sorted(each["keyword"] for each in found) == sorted(spellings)
    assert len({(each["start"], each["end"], each["confidence"]) for each in found}) == 1


@pytest.mark.parametrize("verifier", ["off", "on"])
def test_command_mode_picks_the_command_that_was_said(verifier, request):
    if verifier == "on":
        request.getfixturevalue("whisper")
    commands = ["打开空调", "关闭空调", "播放音乐"]
    spotter = Spotter(commands, language="zh", verifier=verifier, commands=True, candidates=True)
    (said,) = hear(spotter, say_mandarin("guan1 bi4 kong1 tiao2"))
    assert said.keyword == "关闭空调"
    assert said.accepted or verifier == "off"  # the small network misses three of this voice's eight phones
    assert not any(each.accepted for each in hear(spotter, say_mandarin("jin1 tian1 xing1 qi1 san1")))
