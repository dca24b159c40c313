"""The manual's pages, and the examples in them.

A code block's info string says what it is:

    sh, or none      commands, a line each
    python           a program; those of one page share their names
    yaml             a daemon's configuration, or a part of one
    json event       an event
    json request     a request to the control socket; `json replay`, to the replay socket
    text output      lines that the example before it prints, where ... stands for anything
    ANY file=NAME    a file, which a later example uses
    ini, xml         a telephone system's side of a call
    text diagram     a picture
"""

import re
import shlex
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PATTERNS = ("*.md", "docs/**/*.md", "recipes/README.md", "streamkws/models/*/README.md")
PAGES = [path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in sorted(ROOT.glob(pattern))]


@dataclass(frozen=True)
class Example:
    where: str
    kind: str
    text: str
    output: str | None = None

    @property
    def words(self):
        return shlex.split(self.text, comments=True)


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def inline(page, *types):
    return [child for token in tokens(page) for child in token.children or () if child.type in types]


def anchor(heading):
    """As GitHub makes them."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def sections(page):
    """The tokens under each heading, by its anchor."""
    found, current = {}, []
    for at, token in enumerate(tokens(page)):
        if token.type == "heading_open":
            current = found.setdefault(anchor(tokens(page)[at + 1].content), [])
        current.append(token)
    return found


def rows(section):
    """The cells of its tables' rows."""
    found = []
    for at, token in enumerate(section):
        if token.type == "tr_open":
            found.append([])
        elif token.type == "td_open":
            found[-1].append(section[at + 1].content)
    return [row for row in found if row]


def examples(page):
    found = []
    for token in tokens(page):
        if token.type not in ("fence", "code_block") or token.info == "text diagram":
            continue
        where = f"{page}:{token.map[0] + 1}"
        if token.info == "text output":
            found[-1] = replace(found[-1], output=token.content)
        elif token.info in ("sh", ""):
            commands = re.split(r"\n| && ", token.content.replace("\\\n", "").strip())
            found += [Example(where, "sh", command.strip()) for command in commands]
        else:
            found.append(Example(where, token.info, token.content))
    return found


def shows(output, printed):
    """Whether those lines were printed. Decimals may be 0.1 off, as times and scores vary by processor."""
    parts = re.split(r"(\.\.\.|\s+|\d+\.\d+(?:e-\d+)?)", output.strip())
    pattern, numbers = "", []
    for text, separator in zip(parts[::2], [*parts[1::2], ""], strict=True):
        pattern += re.escape(text)
        if separator[:1].isdigit():
            pattern += r"(\d[\d.e-]*)"
            numbers.append(float(separator))
        elif separator:
            pattern += ".*?" if separator == "..." else r"\s+"
    matches = re.finditer(rf"^\s*{pattern} *$", printed, re.MULTILINE | re.DOTALL)
    return any([*map(float, match.groups())] == pytest.approx(numbers, abs=0.1) for match in matches)
