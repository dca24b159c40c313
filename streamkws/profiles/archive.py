"""Turns a profile into a zip of JSON and arrays, and back. See docs/reference/formats.md."""

import io
import json
import math
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamkws.acoustic.features import BANDS
from streamkws.adaptation.examples import Example
from streamkws.adaptation.profile import Memory
from streamkws.adaptation.propagation import contour_of
from streamkws.keyword import Keyword
from streamkws.model.folder import Model
from streamkws.text.lexicon import Lexicon
from streamkws.text.pronounce import language_of

FORMAT = 1
_CARD = "profile.json"
_ARRAYS = {"features": "<f2", "states": "<i4", "contour": "<f4"}  # each holds all the examples', end to end
_FIELDS = dict(zip(_ARRAYS, ("embeddings", "states", "contour"), strict=True))  # of `Example`
_SHORTEST_CONTOUR = len(contour_of(np.zeros((1, BANDS), np.float32), 1))


class Unusable(Exception):
    """A profile's file cannot be used. The message completes "the profile ..."."""


class Damaged(Unusable):
    """The file is corrupt, or is no profile at all."""


class Foreign(Unusable):
    """The profile was learned with another model."""


class Newer(Unusable):
    """The file has the format of a later release."""


@dataclass(frozen=True)
class Contents:
    """What a profile's file holds: the adaptation examples, and any enrolled pronunciations."""

    memory: Memory
    pronunciations: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by phrase, as `phones`

    def keywords(self, keywords: Iterable[str | Keyword]) -> tuple[Keyword, ...]:
        """Returns the keywords with their enrolled pronunciations added."""
        listed = (Keyword(each) if isinstance(each, str) else each for each in keywords)
        return tuple(each.also_said(self.pronunciations.get(each.phrase, ())) for each in listed)


def encode(contents: Contents) -> bytes:
    memory = contents.memory
    card = {
        "format": FORMAT,
        "model": memory.model,
        "frozen": memory.is_frozen,
        "next_number": memory.next_number,
        "updates": memory.updates,
        "pronunciations": dict(contents.pronunciations),
        "examples": [
            {
                "number": each.number,
                "phrase": each.phrase,
                "start": each.start,
                "narrowband": bool(each.narrowband),
                "scores": {phrase: float(score) for phrase, score in each.scores.items()},
                "right": each.is_right,
                **{name: getattr(each, _FIELDS[name]).shape for name in _ARRAYS},
            }
            for each in memory.examples
        ],
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(_CARD, json.dumps(card))
        for name, kind in _ARRAYS.items():
            parts = [np.empty(0, kind), *(getattr(each, _FIELDS[name]).ravel() for each in memory.examples)]
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.concatenate(parts, dtype=kind))
    return data.getvalue()


def decode(data: bytes, model: Model) -> Contents:
    """Reads a profile for this model, or raises a kind of `Unusable`."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # Uncompressed, it cannot take more memory than its size.
            _need(all(each.compress_type == zipfile.ZIP_STORED for each in archive.infolist()), "compression")
            card = json.loads(archive.read(_CARD))
            if _typed(card["format"], int) > FORMAT:
                raise Newer(f"has format {card['format']}, from a later release; upgrade streamkws")
            _need(card["format"] == FORMAT, "format")
            if _typed(card["model"], str) != model.identity:
                raise Foreign(f"was learned with another model ({card['model']}, not {model.identity})")
            contents = _contents(card, archive)
        _check(contents, model)
    except (Unusable, MemoryError):
        raise
    except Exception as error:  # the readers of zip, JSON and arrays have a dozen kinds between them
        raise Damaged(f"is damaged ({type(error).__name__}: {error})") from error
    return contents


def _contents(card: Mapping[str, Any], archive: zipfile.ZipFile) -> Contents:
    entries = _typed(card["examples"], list)
    arrays = [_parts(archive, name, [entry[name] for entry in entries]) for name in _ARRAYS]
    examples = tuple(
        Example(
            number=_typed(entry["number"], int),
            phrase=_typed(entry["phrase"], str),
            embeddings=features,
            start=_typed(entry["start"], int),
            states=states,
            narrowband=_typed(entry["narrowband"], bool),
            scores={phrase: _typed(score, float) for phrase, score in entry["scores"].items()},
            contour=contour,
            is_right=_typed(entry["right"], bool, type(None)),
        )
        for entry, features, states, contour in zip(entries, *arrays, strict=True)
    )
    memory = Memory(examples, _typed(card["next_number"], int), model=card["model"])
    updates = tuple(_typed(number, int) for number in card["updates"])
    return Contents(
        replace(memory, updates=updates, is_frozen=_typed(card["frozen"], bool)),
        {phrase: tuple(_typed(ways, list)) for phrase, ways in card["pronunciations"].items()},
    )


def _parts(archive: zipfile.ZipFile, name: str, shapes: list[list[int]]) -> list[Any]:
    member = io.BytesIO(archive.read(f"{name}.npy"))
    np.lib.format.read_magic(member)
    shape, _, kind = np.lib.format.read_array_header_1_0(member)  # np.load would allocate what it claims
    flat = np.frombuffer(member.read(), _ARRAYS[name])
    stops = np.cumsum([math.prod(each) for each in shapes], dtype=np.int64)
    _need(kind == flat.dtype and shape == flat.shape == (max(stops, default=0),), f"shape of {name}")
    _need(np.isfinite(flat).all(), f"numbers in {name}")
    # Copies, so that an example which is forgotten leaves the memory.
    return [part.reshape(each).copy() for part, each in zip(np.split(flat, stops)[:-1], shapes, strict=True)]


def _check(contents: Contents, model: Model) -> None:
    """Checks every shape and index, since the kernels trust them."""
    memory = contents.memory
    numbers = [0, *(each.number for each in memory.examples), memory.next_number]
    _need(numbers == sorted(set(numbers)), "numbering")
    for each in memory.examples:
        frames, width = each.embeddings.shape
        _need(width >= model.acoustics.width, "width of features")
        _need(each.states.ndim == 1 and 0 <= each.start < each.stop <= frames, "alignment")
        _need(0 <= each.states.min() <= each.states.max() < len(model.states.log_prior), "states")
        _need(each.contour.ndim == 1 and not 0 < len(each.contour) < _SHORTEST_CONTOUR, "contour")
        _need(each.phrase in each.scores and all(map(math.isfinite, each.scores.values())), "scores")
    if typed := [way for ways in contents.pronunciations.values() for way in ways]:
        language = language_of(Lexicon(model.folder))
        _need(all(model.states.of_word(word) for way in typed for word in language.parse(way)), "phones")


def _typed(value: Any, *kinds: type) -> Any:
    _need(type(value) in kinds, f"type of {value!r:.40}")
    return value


def _need(condition: object, what: str) -> None:
    if not condition:
        raise Damaged(f"is damaged (wrong {what})")
