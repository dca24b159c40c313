"""Takes a corpus through the steps that make a model folder. A second run goes on where the first stopped."""

import hashlib
import importlib.util
import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from streamkws.corpora import Utterance
from streamkws.errors import InputError
from streamkws.files import read_lines
from streamkws.model.folder import HEAD_FILE, Model
from streamkws.text.lexicon import FILE_NAME, PLAIN, Lexicon, write_lexicon
from streamkws.text.pronounce import language_of
from streamkws.training.adaptation import prepare_adaptation
from streamkws.training.confidence import steps as confidence_steps
from streamkws.training.data.corpus import HELD_OUT, pack
from streamkws.training.data.roles import read_with_roles
from streamkws.training.gaussians import steps as gaussian_steps
from streamkws.training.lexicon import read_plain_lexicon
from streamkws.training.sizes import RecipeSizes
from streamkws.training.work import WorkFolder

log = logging.getLogger(__name__)

Step = Callable[[WorkFolder], None]


@dataclass(frozen=True)
class Recipe:
    """All that `streamkws train` was asked to do."""

    corpora: Sequence[Path]
    target: Path
    work: Path
    lexicon: Path  # a plain file, or a model folder
    start: Path | None = None
    text: Path | None = None
    kind: str = "network"
    narrowband: bool = False
    weights: str = "full"
    skip_bad: bool = False
    sizes: RecipeSizes = field(default_factory=RecipeSizes)


def train(recipe: Recipe, only: Collection[str] = ()) -> None:
    """Runs the steps, or `only` those named. Everything is checked before anything is written."""
    steps = _steps(recipe)
    if unknown := set(only) - {"prepare", *steps}:
        raise InputError(f"there is no step {', '.join(sorted(unknown))}; use prepare, {', '.join(steps)}")
    work = _prepare(recipe)
    for name, step in steps.items():
        if name in only or not only:
            log.info("step: %s", name)
            step(work)


def _steps(recipe: Recipe) -> dict[str, Step]:
    acoustic: dict[str, Step]
    if recipe.kind == "gaussian":
        acoustic = {"mixtures": partial(gaussian_steps.train, narrowband=recipe.narrowband)}
    elif not importlib.util.find_spec("torch"):
        raise InputError('training a network needs torch: pip install "streamkws[train]"')
    else:
        from streamkws.training.networks import steps as network_steps

        acoustic = network_steps.STEPS
    return acoustic | {
        "calibrate": partial(confidence_steps.calibrate, method=recipe.weights),
        "commands": confidence_steps.calibrate_commands,
        "adaptation": prepare_adaptation,
    }


def _prepare(recipe: Recipe) -> WorkFolder:
    sentences = "".join(read_lines(recipe.text)) if recipe.text else ""
    earlier = Model.load(recipe.start) if recipe.start else None
    if earlier and not (earlier.folder / HEAD_FILE).exists():
        raise InputError(f"{earlier.folder}: only a network with a verifier can be trained further")
    with tempfile.TemporaryDirectory() as scratch:
        lexicon = _lexicon(recipe, Path(scratch))
        same_phones = earlier and lexicon.symbols <= Lexicon(earlier.folder).symbols
        states = earlier.states if earlier and same_phones else None
        rows = read_with_roles(recipe.corpora, language_of(lexicon), states, skip_bad=recipe.skip_bad)
        _claim_folders(recipe, rows, lexicon)
        for path in (*lexicon.folder.glob("lexicon.*"), *lexicon.folder.glob("letter_to_sound.*")):
            shutil.copyfile(path, recipe.target / path.name)
    speakers = sorted({row.speaker for row in rows if row.role == HELD_OUT and row.speaker})
    (recipe.target / "held-out-speakers.txt").write_text(
        "".join(f"{s}\n" for s in speakers), encoding="utf-8"
    )
    (recipe.work / "text.txt").write_text(sentences, encoding="utf-8")
    if not (recipe.work / "clips.json").exists():
        pack(rows, recipe.work, skip_bad=recipe.skip_bad)
    start, pretrained = (recipe.start, None) if same_phones else (None, recipe.start)
    return WorkFolder(recipe.work, recipe.target, recipe.sizes, start, pretrained)


def _lexicon(recipe: Recipe, scratch: Path) -> Lexicon:
    if recipe.lexicon.is_dir():
        return Lexicon(recipe.lexicon)
    write_lexicon(scratch, read_plain_lexicon(recipe.lexicon, skip_bad=recipe.skip_bad), PLAIN)
    return Lexicon(scratch)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _claim_folders(recipe: Recipe, rows: Sequence[Utterance], lexicon: Lexicon) -> None:
    """Refuses folders that hold anything but this training, so no model is lost and no stale result used."""
    listing = [(str(row.side), row.start_s, row.end_s, row.role, row.speaker, row.text) for row in rows]
    settings = {
        "corpus": hashlib.sha256(json.dumps(listing).encode()).hexdigest(),
        "--lexicon": _digest(lexicon.folder / FILE_NAME),
        "--out": str(recipe.target.resolve()),
        "--start": recipe.start and _digest(recipe.start / HEAD_FILE),
        "--text": recipe.text and _digest(recipe.text),
        "--kind": recipe.kind,
        "--narrowband": recipe.narrowband,
        "--states": recipe.sizes.states,
    }
    path = recipe.work / "settings.json"
    if path.exists():
        before = json.loads(path.read_text(encoding="utf-8"))
        if not (recipe.work / "clips.json").exists():
            before["corpus"] = settings["corpus"]  # it may have been mended, since decoding found damage
        if changed := [name for name, value in settings.items() if before.get(name) != value]:
            raise InputError(
                f"{recipe.work} holds a training with another {changed[0]}; name an empty folder"
            )
    elif taken := [each for each in (recipe.target, recipe.work) if each.exists() and any(each.iterdir())]:
        raise InputError(f"{taken[0]} is not empty, and not this training's; name an empty folder")
    for folder in (recipe.target, recipe.work):
        folder.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings, indent=1), encoding="utf-8")
