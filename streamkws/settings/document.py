"""Reads text and YAML files, so that every value knows its line."""

import difflib
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import yaml

from streamkws.errors import InputError
from streamkws.files import read_text

Parsed = TypeVar("Parsed")

_QUOTED = re.compile(
    r'"([^"]*)"|[\u201c\u201d\u201e]([^\u201c\u201d]*)[\u201c\u201d]|\u2018([^\u2018]*)\u2019'
)
_NULLS = ("null", "Null", "NULL", "~")

_INDENT = 'indent this line as those beside it are, and put quotes around a value that holds ": "'
_QUOTE = "put straight quotes around a value that begins with punctuation, and close each bracket"
# By words in PyYAML's own account of the problem. The first that matches is given.
_REMEDIES = {
    "'\\t'": "write spaces in place of tabs",
    "'`'": "remove the backticks",
    "could not find expected ':'": 'write "key: value" or "- entry", each with its space',
    "expected <block end>": _INDENT,
    "mapping values are not allowed": _INDENT,
    "expected the node content": _QUOTE,
    "expected ',' or": _QUOTE,
    "cannot start any token": _QUOTE,
    "an alias": _QUOTE,
    "undefined alias": _QUOTE,
    "a quoted scalar": "close the quote, or put double quotes around the whole value",
    "another document": 'remove the "---"',
}


def read_settings_text(path: Path) -> str:
    """Reads a file in which a no-break space, as pasted from a web page, is a space."""
    return read_text(path).replace("\N{NO-BREAK SPACE}", " ")


def unquoted(text: str) -> str:
    """Removes the quotes around a text, which an editor may have curled."""
    match = _QUOTED.fullmatch(text)
    return "".join(match.groups("")).strip() if match else text


@dataclass(frozen=True)
class Value:
    """A YAML node. Scalars stay text until a reader asks for more, so `no`, `on` and `911` are just words."""

    path: Path
    node: yaml.Node
    label: str  # what messages call it

    @property
    def origin(self) -> str:
        return f"{self.path}:{self.node.start_mark.line + 1}"

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    @property
    def bare(self) -> str | None:
        """Returns the text of a scalar without quotes, which other programs may mean as null or a flag."""
        return self.node.value if isinstance(self.node, yaml.ScalarNode) and not self.node.style else None

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.origin}: {problem}")

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error(f"{self.label} must be text, not a {'list' if self.is_list else 'mapping'}")
        if self.node.tag.startswith("!"):
            raise self.error(
                f'{self.label} begins with "{self.node.tag}", a YAML tag; write the value itself, in quotes'
            )
        text = self._quoted_text() if self.bare is None else self._bare_text(self.bare)
        if not text:
            raise self.error(f"{self.label} is empty")
        if "\0" in text:
            raise self.error(f"{self.label} holds a null character")
        return text

    def _quoted_text(self) -> str:
        try:  # JSON escapes a rare character as two halves, which PyYAML does not join
            return str(self.node.value).encode("utf-16", "surrogatepass").decode("utf-16").strip()
        except UnicodeDecodeError as error:
            raise self.error(
                f"{self.label} holds half of a character's escape; type the character"
            ) from error

    def _bare_text(self, bare: str) -> str:
        """Refuses what YAML has joined or cut without a word."""
        if (last := self.node.end_mark.line) > self.node.start_mark.line:
            raise self.error(
                f'{self.label} runs on to line {last + 1}; check the indentation and the "- " there, '
                "or put quotes around the whole"
            )
        text = unquoted(bare.strip())
        if text.startswith("\u201c") and "\u201d" not in text:
            raise self.error(f'{text} lacks its closing quote; YAML needs straight ones, like "this"')
        return text

    def parse(self, parser: Callable[[str], Parsed]) -> Parsed:
        """Applies a parser whose InputError says what the text must be."""
        text = self.text()
        try:
            return parser(text)
        except InputError as error:
            raise self.error(f"{self.label} {error}") from error

    def items(self) -> list["Value"]:
        if not self.is_list or not self.node.value:
            raise self.error(f'{self.label} must be a list of one or more entries, each beginning with "- "')
        return [Value(self.path, node, f"an entry of {self.label}") for node in self.node.value]

    def one_or_more(self) -> list["Value"]:
        return self.items() if self.is_list else [self]

    def texts(self) -> tuple[str, ...]:
        """Reads one text, or a list of them."""
        return tuple(each.text() for each in self.one_or_more())

    def pairs(self, expected: str) -> list[tuple["Value", "Value"]]:
        """Returns a mapping's keys and values. A section whose lines are all commented out has none."""
        if self.bare == "":
            return []
        if not self.is_mapping:
            raise self.error(f'{self.label} must hold "key: value" pairs; {expected}')
        return [
            (key := Value(self.path, key_node, "a key"), Value(self.path, node, f'"{key.text()}"'))
            for key_node, node in self.node.value
        ]

    def fields(self, known: Collection[str], required: Collection[str] = ()) -> dict[str, "Value"]:
        fields: dict[str, Value] = {}
        for key, value in self.pairs(f"the keys are {', '.join(known)}"):
            name = key.text()
            if name not in known:
                close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7)
                advice = f'did you mean "{close[0]}"?' if close else f"the keys here are {', '.join(known)}"
                raise key.error(f'unknown key "{name}"; {advice}')
            if name in fields:
                raise key.error(f'"{name}" is given twice; remove one')
            if value.bare in _NULLS:
                remedy = "give it a value" if name in required else "remove the key"
                raise key.error(f'"{name}" is null; {remedy}, or put quotes around "{value.bare}"')
            fields[name] = value
        for name in required:
            if name not in fields:
                raise self.error(f'{self.label} needs "{name}"')
        return fields


def read_yaml(path: Path) -> Value:
    text = read_settings_text(path)
    try:
        node = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _explained(path, error) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path}:{line}: remove the control character U+{error.character:04X}") from error
    except (RecursionError, ValueError, OverflowError) as error:  # the last two: an escape beyond Unicode
        raise InputError(f"{path}: not valid YAML: {error}") from error
    if node is None:
        raise InputError(f"{path}: the file is empty")
    return Value(path, node, "the file")


def _explained(path: Path, error: yaml.MarkedYAMLError) -> InputError:
    # The scanner may give up lines after the token that it could not finish.
    is_unfinished = isinstance(error, yaml.scanner.ScannerError) and error.context_mark
    mark = error.context_mark if is_unfinished else error.problem_mark
    context = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
    problem = f"{error.problem}{context}"
    remedy = next((f"; {remedy}" for words, remedy in _REMEDIES.items() if words in problem), "")
    return InputError(f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {problem}{remedy}")
