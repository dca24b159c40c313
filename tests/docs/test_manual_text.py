"""The manual's links lead somewhere, and its tables agree with the product."""

import argparse
import re
from urllib.parse import urlsplit

import pytest
from manual import PAGES, ROOT, inline, rows, sections

from streamkws import Keyword
from streamkws.cli.parser import build_parser
from streamkws.model.folder import shipped_folder
from streamkws.text.lexicon import Lexicon
from streamkws.text.pronounce import Pronouncer

COMMANDS_PAGE = "docs/reference/commands.md"
OPTION = re.compile(r"`(--?[a-z][a-z-]*)")


def subcommands(parser):
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return groups[0].choices if groups else {}


def options(parser):
    own = {name for action in parser._actions for name in action.option_strings} - {"-h", "--help"}
    return own.union(*map(options, subcommands(parser).values()))


def links(page):
    """The file and the anchor of each link within the repository."""
    for token in inline(page, "link_open", "image"):
        url = urlsplit(token.attrs.get("href") or token.attrs["src"])
        if not url.scheme:
            path = ((ROOT / page).parent / url.path).resolve() if url.path else ROOT.resolve() / page
            yield path.relative_to(ROOT.resolve()).as_posix(), url.fragment


COMMANDS = subcommands(build_parser())


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    for target, anchor in links(page):
        assert (ROOT / target).exists()
        assert not anchor or anchor in list(sections(target)), target


def test_the_readme_leads_to_every_page():
    assert {*PAGES} - {target for target, _ in links("README.md")} == {"README.md"}


def test_the_pages_that_other_files_mention_exist():
    for pattern in ("streamkws/**/*.py", "benchmarks/**/*.py", "examples/*.py", "config/*", "systemd/*/*"):
        for path in ROOT.glob(pattern):
            assert set(re.findall(r"\bdocs/[\w/-]+\.md", path.read_text(encoding="utf-8"))) <= {*PAGES}, path


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_exactly_a_commands_options(name):
    reference = sections(COMMANDS_PAGE)
    shared = re.findall(r"\(#(\w+-options)\)", " ".join(token.content for token in reference[name]))
    listed = " ".join(row[0] for section in (name, *shared) for row in rows(reference[section]))
    assert set(OPTION.findall(listed)) == options(COMMANDS[name])
    assert set(re.findall(r"`([a-z]+)", listed)) == set(subcommands(COMMANDS[name]))


@pytest.mark.parametrize("page", PAGES)
def test_a_command_within_a_sentence_exists_with_its_options(page):
    for code in inline(page, "code_inline"):
        if command := re.match(r"streamkws ([a-z][a-z-]*)", code.content):
            assert set(re.findall(r" (--?[a-z-]+)", code.content)) <= {
                "--help",
                *options(COMMANDS[command[1]]),
            }


def test_the_english_readings_are_offered():
    pronouncer, lexicon = Pronouncer(shipped_folder("en")), Lexicon(shipped_folder("en"))
    table = rows(sections("docs/reference/pronunciation.md")["english"])
    assert len(table) > 20
    for typed, readings in table:
        offered = [way.words for way in pronouncer.pronounce(Keyword(typed.strip("`")))]
        for reading in readings.split(";"):
            assert tuple(lexicon.lookup(word)[0] for word in reading.split()) in offered, typed
