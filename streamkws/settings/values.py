"""Reads numbers, flags and paths from a configuration, and names the line of a bad one."""

import importlib.util
import math
import os
import stat
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TypeVar

from streamkws.settings.document import Value
from streamkws.settings.spotting import parse_whole

Fields = Mapping[str, Value]
Default = TypeVar("Default", int, None)

FLAGS = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False}


def whole(value: Value, lowest: int, highest: int) -> int:
    return value.parse(lambda text: parse_whole(text, lowest, highest))


def whole_or(fields: Fields, key: str, default: Default, lowest: int, highest: int) -> int | Default:
    return whole(fields[key], lowest, highest) if key in fields else default


def number_or(fields: Fields, key: str, default: float, lowest: float, highest: float) -> float:
    if key not in fields:
        return default
    text = fields[key].text()
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not lowest <= number <= highest:
        raise fields[key].error(f'"{key}" must be a number from {lowest:g} to {highest:g}, not "{text}"')
    return number


def choice(value: Value, choices: Collection[str]) -> str:
    text = value.text()
    if text.lower() not in choices:
        raise value.error(f'{value.label} must be one of {", ".join(choices)}, not "{text}"')
    return text.lower()


def flag(fields: Fields, key: str) -> bool:
    """Reads a flag, which is False unless it is given."""
    return key in fields and FLAGS[choice(fields[key], FLAGS)]


def bare_flag(value: Value) -> bool | None:
    """Returns the value of a flag without quotes, or None for anything else."""
    return FLAGS.get((value.bare or "").lower())


def path(value: Value, after: str = "") -> Path:
    """Reads a path, relative to the configuration file. `after` is a prefix, such as a scheme, to drop."""
    text = value.text().removeprefix(after)
    if text.startswith("$"):
        raise value.error(f'{value.label} begins with "$", but variables are not expanded; write the path')
    return value.path.parent / os.path.expanduser(text)  # noqa: PTH111 - Path's raises on an unknown user


def existing_file(value: Value) -> Path:
    found = path(value).absolute()
    try:
        if stat.S_ISREG(found.stat().st_mode):
            return found
    except OSError as error:
        raise value.error(f"{found}: {error.strerror}") from error
    raise value.error(f"{found} is not a regular file")


def need_extra(value: Value, module: str, extra: str, feature: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise value.error(f'{feature} needs a further library; run: pip install "streamkws[{extra}]"')
