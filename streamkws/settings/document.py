"""Text and YAML files whose every value knows its line."""

import difflib
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import yaml

from streamkws.errors import InputError

Parsed = TypeVar("Parsed")

_QUOTED = re.compile(
    r'"([^"]*)"|[\u201c\u201d\u201e]([^\u201c\u201d]*)[\u201c\u201d]|\u2018([^\u2018]*)\u2019'
)


def read_text(path: Path) -> str:
    """Text from a web page holds no-break spaces, and joined files hold several byte-order marks."""
    try:
        return path.read_text(encoding="utf-8").replace("\N{NO-BREAK SPACE}", " ").replace("\ufeff", "")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from error


def unquoted(text: str) -> str:
    """Without the quotes around it, which an editor may have curled."""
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

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.origin}: {problem}")

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error(f"{self.label} must be text, not a {'list' if self.is_list else 'mapping'}")
        text: str = self.node.value.strip()
        if not self.node.style:  # YAML does not know curly quotes, so it may have cut what they enclose
            text = unquoted(text)
            if text.startswith("\u201c") and "\u201d" not in text:
                raise self.error(f'{text} lacks its closing quote; YAML needs straight ones, like "this"')
        if not text:
            raise self.error(f"{self.label} is empty")
        if "\0" in text:
            raise self.error(f"{self.label} holds a null character")
        return text

    def parse(self, parser: Callable[[str], Parsed]) -> Parsed:
        """Apply a parser whose InputError says what the text must be."""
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
        """One text, or a list of them."""
        return tuple(each.text() for each in self.one_or_more())

    def fields(self, known: Collection[str], required: Collection[str] = ()) -> dict[str, "Value"]:
        if not self.is_mapping:
            raise self.error(f'{self.label} must hold "key: value" pairs; the keys are {", ".join(known)}')
        fields: dict[str, Value] = {}
        for key_node, node in self.node.value:
            key = Value(self.path, key_node, "a key")
            name = key.text()
            if name not in known:
                close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7)
                advice = f'did you mean "{close[0]}"?' if close else f"the keys here are {', '.join(known)}"
                raise key.error(f'unknown key "{name}"; {advice}')
            if name in fields:
                raise key.error(f'"{name}" is given twice; remove one')
            fields[name] = Value(self.path, node, f'"{name}"')
        for name in required:
            if name not in fields:
                raise self.error(f'{self.label} needs "{name}"')
        return fields


def read_yaml(path: Path) -> Value:
    text = read_text(path)
    try:
        node = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        context = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
        advice = "; write spaces in place of tabs" if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}{context}{advice}") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path}:{line}: remove the control character U+{error.character:04X}") from error
    except (RecursionError, ValueError, OverflowError) as error:  # the last two: an escape beyond Unicode
        raise InputError(f"{path}: not valid YAML: {error}") from error
    if node is None:
        raise InputError(f"{path}: the file is empty")
    return Value(path, node, "the file")
