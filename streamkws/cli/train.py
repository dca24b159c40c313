"""`streamkws train` makes a model folder from a corpus and a lexicon."""

import logging
from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path

from streamkws.errors import InputError
from streamkws.model.folder import SHIPPED, shipped_folder
from streamkws.training.confidence.discriminative import METHODS
from streamkws.training.recipe import Recipe, train
from streamkws.training.sizes import FURTHER, GAUSSIAN, RecipeSizes

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    if args.kind == "gaussian" and args.start:
        raise InputError("Gaussians are trained from a flat start; leave out --start")
    if args.narrowband and args.kind != "gaussian":
        raise InputError("--narrowband is for --kind gaussian; a network takes --telephone-share")
    if args.weights not in METHODS:
        raise InputError(f'--weights must be one of {", ".join(METHODS)}, not "{args.weights}"')
    start = args.start and _model_folder(args.start)
    chosen = {field.name: vars(args)[field.name] for field in fields(RecipeSizes)}
    usual = GAUSSIAN if args.kind == "gaussian" else FURTHER if start else RecipeSizes()
    recipe = Recipe(
        corpora=args.corpora,
        target=args.out,
        work=args.work or args.out.resolve().with_name(f"{args.out.resolve().name}.work"),
        lexicon=args.lexicon or (shipped_folder(args.language) if args.language else start or SHIPPED / "en"),
        start=start,
        text=args.text,
        kind=args.kind,
        narrowband=args.narrowband,
        weights=args.weights,
        skip_bad=args.skip_bad,
        sizes=replace(usual, **{k: v for k, v in chosen.items() if v is not None}),
    )
    try:
        train(recipe, args.only)
    except OSError as error:
        advice = "; run the earlier steps first" if args.only and isinstance(error, FileNotFoundError) else ""
        raise InputError(f"{error}{advice}") from error
    if not args.only:
        log.info("done: use it with --model %s; %s is no longer needed", recipe.target, recipe.work)
    return 0


def _model_folder(name: str) -> Path:
    return Path(name) if Path(name).exists() or not name.isalpha() else shipped_folder(name)
