"""A model folder: what it holds, and how that is stored. Files are arrays and JSON, never pickles."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_type_hints

import numpy as np

from streamkws.acoustic.mixtures import Mixtures
from streamkws.acoustic.network import Network
from streamkws.acoustic.states import States
from streamkws.acoustic.stream import Acoustics, frames_in
from streamkws.arrays import Floats, Longs
from streamkws.confidence.calibration import Calibration
from streamkws.confidence.evidence import Scoring
from streamkws.confidence.weights import Weights
from streamkws.errors import InputError
from streamkws.files import replacing
from streamkws.search.vocabulary import Vocabulary
from streamkws.text.language import Language
from streamkws.text.languages import language_of
from streamkws.text.lexicon import Lexicon

FORMAT = 1
SHIPPED = Path(__file__).parent / "models"
KINDS: dict[str, type[Acoustics]] = {"network": Network, "gaussian": Mixtures}  # each in its NAME.npz
HEAD_FILE, TUNING_FILE = "verifier-head.npz", "verifier-tuning.npz"
CONFIDENCE_FILE, VERIFIER_CONFIDENCE_FILE = "confidence.npz", "verifier-confidence.npz"
COMMANDS_FILE, VERIFIER_COMMANDS_FILE = "commands.npz", "verifier-commands.npz"
BOTTLENECK_FILE, VERIFIER_BOTTLENECK_FILE = "bottleneck.npz", "verifier-bottleneck.npz"
TWINS_FILE, VERIFIER_TWINS_FILE = "twins.npz", "verifier-twins.npz"
REFERENCE_FILE = "reference.npz"
UNREADABLE = (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error)  # from np.load
Record = TypeVar("Record")


class Confidence(NamedTuple):
    weights: Weights
    calibration: Calibration


@dataclass(frozen=True)
class Model:
    """What the first stage needs. The verifier's files are read only when it runs."""

    folder: Path
    scoring: Scoring
    states: States
    acoustics: Acoustics
    vocabulary: Vocabulary
    typical_logits: Floats  # (states, states): the mean logits in each state

    @property
    def kind(self) -> str:
        return next(name for name, kind in KINDS.items() if isinstance(self.acoustics, kind))

    @property
    def has_verifier(self) -> bool:
        """The verifier's head shares a network's states and frames."""
        return isinstance(self.acoustics, Network)

    @cached_property
    def language(self) -> Language:
        return language_of(Lexicon(self.folder))

    @cached_property
    def kinds(self) -> Longs:
        """Of each phone: 1 for a vowel, 0 for a consonant and -1 for the pause."""
        is_vowel = self.language.is_vowel
        return np.array([is_vowel(phone) if phone else -1 for phone in self.states.phones], np.int64)

    @cached_property
    def identity(self) -> str:
        """The same for all models that hear alike, whatever their calibration."""
        paths = (self.folder / name for name in (f"{self.kind}.npz", HEAD_FILE, TUNING_FILE))
        return hashlib.sha256(b"".join(path.read_bytes() for path in paths if path.exists())).hexdigest()[:16]

    def frames(self, seconds: float) -> int:
        return frames_in(seconds, self.acoustics)

    @classmethod
    def load(cls, folder: Path) -> "Model":
        path = folder / "model.json"
        try:
            card = json.loads(path.read_text(encoding="utf-8"))
            if card["format"] != FORMAT:
                raise InputError(f"{path}: format {card['format']} is not known; upgrade streamkws")
            if (kind := card.get("kind", "network")) not in KINDS:
                raise InputError(f'{path}: the kind "{kind}" is not known; upgrade streamkws')
            scoring, phones = Scoring(**card["scoring"]), tuple(card["phones"])
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path}: not a model's description ({error}); check the model folder"
            ) from error
        arrays = read_arrays(folder / "states.npz", _StateArrays)
        return cls(
            folder,
            scoring,
            States(phones, arrays.tying, arrays.log_prior),
            read_arrays(folder / f"{kind}.npz", KINDS[kind]),
            read_arrays(folder / "vocabulary.npz", Vocabulary),
            arrays.typical_logits.astype(np.float32),
        )

    def save(self) -> None:
        card = {
            "format": FORMAT,
            "kind": self.kind,
            "phones": self.states.phones,
            "scoring": asdict(self.scoring),
        }
        (self.folder / "model.json").write_text(json.dumps(card, indent=1) + "\n", encoding="utf-8")
        typical = (np.rint(self.typical_logits * 8) / 8).astype(np.float16)  # coarse, so that it compresses
        write_arrays(
            self.folder / "states.npz", _StateArrays(self.states.tying, self.states.log_prior, typical)
        )
        write_arrays(self.folder / f"{self.kind}.npz", self.acoustics)
        write_arrays(self.folder / "vocabulary.npz", self.vocabulary)


class _StateArrays(NamedTuple):
    tying: np.typing.NDArray[np.int32]
    log_prior: Floats
    typical_logits: np.typing.NDArray[np.float16]


def shipped_folder(language: str) -> Path:
    languages = sorted(path.parent.name for path in SHIPPED.glob("*/model.json"))
    if language not in languages:
        raise InputError(f'no model for the language "{language}"; there is {", ".join(languages)}')
    return SHIPPED / language


def write_arrays(path: Path, record: Any, *, compress: bool = True) -> None:
    """A named tuple of arrays, or of such tuples, as an .npz file whose names are dotted paths."""

    def flattened(record: Any, prefix: str) -> dict[str, Any]:
        if not hasattr(record, "_fields"):
            return {prefix.rstrip("."): record}
        parts = (flattened(value, f"{prefix}{name}.") for name, value in record._asdict().items())
        return {name: array for part in parts for name, array in part.items()}

    with replacing(path) as unfinished:
        (np.savez_compressed if compress else np.savez)(unfinished, **flattened(record, ""))


@contextmanager
def arrays_in(path: Path) -> Iterator[Mapping[str, Any]]:
    """They are read only when asked for, so damage may show at any time."""
    try:
        with np.load(path) as arrays:
            yield arrays
    except UNREADABLE as error:
        raise InputError(f"{path}: cannot read this part of the model ({error})") from error


def read_arrays(path: Path, kind: type[Record]) -> Record:
    def built(kind: Any, arrays: Mapping[str, Any], prefix: str) -> Any:
        if not hasattr(kind, "_fields"):
            return np.asarray(arrays[prefix.rstrip(".")], order="C")
        return kind(*(built(part, arrays, f"{prefix}{name}.") for name, part in get_type_hints(kind).items()))

    with arrays_in(path) as arrays:
        record: Record = built(kind, arrays, "")
    return record
