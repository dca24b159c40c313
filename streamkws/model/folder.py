"""A model folder: what it holds, and how that is stored. Files are arrays and JSON, never pickles."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.mixtures import Mixtures
from streamkws.acoustic.network import Network
from streamkws.acoustic.states import States
from streamkws.acoustic.stream import AcousticModel, frames_in
from streamkws.arrays import Floats, Longs
from streamkws.confidence.features import Scoring
from streamkws.errors import InputError
from streamkws.model.storage import read_arrays, write_arrays
from streamkws.search.vocabulary import Vocabulary
from streamkws.text.language import Language
from streamkws.text.lexicon import Lexicon
from streamkws.text.pronounce import language_of

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "models"
KINDS: dict[str, type[Network | Mixtures]] = {"network": Network, "gaussian": Mixtures}  # in NAME.npz
DEMO_CLIP = SHIPPED / "en" / "demo.flac"
HEAD_FILE, TUNING_FILE = "verifier-head.npz", "verifier-tuning.npz"
REFERENCE_FILE = "reference.npz"


class StageFiles(NamedTuple):
    """The names of the files that are fitted for each scoring stage."""

    confidence: str
    commands: str
    twins: str
    bottleneck: str


FIRST_STAGE_FILES = StageFiles(*(f"{name}.npz" for name in StageFiles._fields))
VERIFIER_FILES = StageFiles(*(f"verifier-{name}" for name in FIRST_STAGE_FILES))


@dataclass(frozen=True)
class Model:
    """The part of a model folder that the first stage needs. The verifier reads its own files."""

    folder: Path
    scoring: Scoring
    states: States
    acoustics: AcousticModel
    vocabulary: Vocabulary
    typical_logits: Floats  # (states, states): the mean logits in each state

    @property
    def kind(self) -> str:
        return next(name for name, kind in KINDS.items() if isinstance(self.acoustics, kind))

    @property
    def has_verifier(self) -> bool:
        """Whether it can have a verifier, whose head shares a network's states and frames."""
        return self.acoustics.is_neural

    @cached_property
    def language(self) -> Language:
        return language_of(Lexicon(self.folder))

    @cached_property
    def phone_classes(self) -> Longs:
        """Each phone's class, which is 1 for a vowel, 0 for a consonant and -1 for the pause."""
        is_vowel = self.language.is_vowel
        return np.array([is_vowel(phone) if phone else -1 for phone in self.states.phones], np.int64)

    @cached_property
    def identity(self) -> str:
        """A hash that is the same for all models that hear alike, whatever their calibration."""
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
