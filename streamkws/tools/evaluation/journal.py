"""A checkpoint: the results so far, a JSON line each, so that a stopped run goes on where it was."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from streamkws.corpora import Utterance
from streamkws.model.storage import stamps


def digest(*things: object) -> str:
    return hashlib.sha256(ascii(things).encode()).hexdigest()[:20]


def fingerprint(path: Path) -> str:
    return digest(stamps(path))


def key_of(utterance: Utterance) -> str:
    where = fingerprint(utterance.audio), utterance.channel, utterance.start_s, utterance.end_s
    return digest(*where, utterance.text, utterance.labels)


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.earlier: dict[str, Any] = dict(self._entries()) if path.exists() else {}

    def add(self, key: str, value: object) -> None:
        with self.path.open("a", encoding="ascii") as lines:
            lines.write(f"\n{json.dumps([key, value])}")  # a line that was cut short thus stays alone

    def _entries(self) -> Iterator[tuple[str, Any]]:
        with self.path.open(encoding="ascii", errors="replace") as lines:
            for line in lines:
                with contextlib.suppress(ValueError):
                    key, value = json.loads(line)
                    yield key, value
