"""Every example of the manual is run. Those that unrun.py lists are checked as far as they can be."""

import argparse
import importlib.util
import re
import runpy
import sys
import tomllib
import uuid
from pathlib import Path
from xml.etree import ElementTree

import huggingface_hub.constants
import pytest
from manual import PAGES, ROOT, examples, shows
from reader import Reader
from unrun import COMMANDS, KINDS, cannot_run

from streamkws.cli.parser import build_parser

ALL = [example for page in PAGES for example in examples(page)]
UNRUN_COMMANDS = [example for example in ALL if example.kind == "sh" and cannot_run(example)]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def reader(request, short_path, cache, whisper, monkeypatch):
    monkeypatch.chdir(short_path)
    monkeypatch.setenv("STATE_DIRECTORY", str(short_path / "own-state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setenv("HF_HUB_CACHE", huggingface_hub.constants.HF_HUB_CACHE)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    Path("whisper-base").symlink_to(whisper)
    return Reader(request)


@pytest.mark.parametrize("page", [page for page in PAGES if not all(map(cannot_run, examples(page)))])
def test_a_page_can_be_followed_from_top_to_bottom(page, reader):
    for example in examples(page):
        if not cannot_run(example):
            try:
                reader.follow(example)
            except BaseException as error:
                error.add_note(f"{example.where}: {example.text}")
                raise
    reader.finish()


@pytest.mark.parametrize("page", PAGES)
def test_a_file_that_a_page_shows_is_used_by_a_later_example(page):
    for at, example in enumerate(found := examples(page)):
        if name := example.kind.partition("file=")[2]:
            used_as = re.match(r"pcm\.(\w+)", example.text)[1] if name == "~/.asoundrc" else name
            later = [each for each in found[at + 1 :] if each.kind == "sh" and not cannot_run(each)]
            assert any(used_as in each.words for each in later), example.where


@pytest.mark.parametrize("example", UNRUN_COMMANDS, ids=lambda example: example.where)
def test_a_command_that_cannot_run_names_real_files_extras_and_options(example):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for at, word in enumerate(words := example.words):
        if re.match("(benchmarks|config|systemd|streamkws)/", word):
            assert (ROOT / word).exists()
        elif wanted := re.fullmatch(r"\.\[(.*)\]", word):
            assert set(wanted[1].split(",")) <= set(extras)
        elif re.fullmatch(r"(.*/bin/)?streamkws", word) and words[0] != "ln" and "systemctl" not in words:
            build_parser().parse_args(words[at + 1 :])


class Parsed(BaseException):
    pass


@pytest.mark.parametrize(
    "example", [each for each in UNRUN_COMMANDS if "python" in each.words], ids=lambda each: each.where
)
def test_a_script_that_cannot_run_accepts_its_arguments(example, monkeypatch):
    script, *args = example.words[example.words.index("python") + 1 :]
    if script == "-m":
        script = importlib.util.find_spec(args.pop(0)).origin
    if "argparse" not in (ROOT / script).read_text(encoding="utf-8"):
        assert not any(word.startswith("-") for word in args)
        return

    def stopping_after(parse):
        def parse_and_stop(*given):
            parse(*given)
            raise Parsed

        return parse_and_stop

    for name in ("parse_args", "parse_intermixed_args"):
        parse = getattr(argparse.ArgumentParser, name)
        monkeypatch.setattr(argparse.ArgumentParser, name, stopping_after(parse))
    monkeypatch.setattr(sys, "argv", [script, *args])
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    with pytest.raises(Parsed):
        runpy.run_path(str(ROOT / script), run_name="__main__")


@pytest.mark.parametrize("example", [each for each in ALL if each.kind in KINDS], ids=lambda each: each.where)
def test_the_telephone_system_is_sent_to_a_source_of_the_same_page(example):
    page = examples(example.where.partition(":")[0])
    configurations = "".join(each.text for each in page if each.kind.startswith("yaml"))
    if example.kind == "xml":
        stream = ElementTree.fromstring(example.text.encode()).find(".//Stream")
        assert f"url: {stream.get('url')}\n" in configurations
    else:
        address = re.search(r"AudioSocket.*?(127\.0\.0\.1:\d+)", example.text)[1]
        assert f'type: audiosocket, listen: "{address}"' in configurations


def test_the_dialplan_hears_both_parties_connects_again_and_needs_no_shell():
    plans = [each.text for each in examples("docs/guides/telephony.md") if each.kind == "ini"]
    assert not any("SHELL(" in plan for plan in plans)
    contexts = dict(re.findall(r"^\[([\w-]+)\]\n([^\n]+(?:\n [^\n]+)*)", plans[0], re.MULTILINE))
    named = re.findall(r"(?:Gosub\(|b\(|Local/s@|,exten,)([\w-]+)", plans[0])
    assert set(named) == contexts.keys() - {"monitored"}
    kept = int(re.search(r"UUID\(\):0:(\d+)", plans[0])[1])
    endings = re.findall(r"1\((\w+)\)", contexts["monitored"])
    assert len({uuid.UUID(str(uuid.uuid4())[:kept] + ending).int & 15 for ending in endings}) == 2
    label, options = re.search(r"n\((\w+)\),Dial\(AudioSocket/.*/c\(slin\),,(\w+)\)", plans[0]).groups()
    assert "g" in options and contexts["kws-link"].endswith(f"Goto({label})")


@pytest.mark.parametrize("pattern", COMMANDS)
def test_no_excuse_outlives_its_example(pattern):
    assert any(re.match(pattern, example.text) for example in UNRUN_COMMANDS)


@pytest.mark.parametrize("printed", ["stop at 2.5 s", "stops at 2.28 s", "stop at 2.28 s, or so", ""])
def test_other_output_than_the_page_shows_is_noticed(printed):
    assert shows("stop ... 2.28 s", "first\n  stop   at 2.3 s\nlast")
    assert not shows("stop ... 2.28 s", printed)
