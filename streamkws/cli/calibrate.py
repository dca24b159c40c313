"""`streamkws calibrate` makes a copy of a model whose false-alarm budget holds on the user's own audio."""

import json
import logging
import math
import random
from argparse import Namespace
from dataclasses import replace
from typing import Any

from streamkws.cli.console import write_line
from streamkws.cli.options import spotter_settings
from streamkws.corpora import Utterance, read_corpus
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.settings.spotting import SpotterSettings
from streamkws.tools.recalibration.commands import command_stages
from streamkws.tools.recalibration.keywords import KeywordRecalibration, rare_words
from streamkws.tools.recalibration.plan import (
    CHECKPOINTS,
    RecalibratedStage,
    RecalibrationPlan,
    check_target,
    write_model,
)

log = logging.getLogger(__name__)

LITTLE_SPEECH_HOURS = 5 / 60


def run(args: Namespace) -> int:
    try:
        plan = _plan(args)
        fitted = dict(command_stages(plan) if args.commands else KeywordRecalibration(plan).stages())
        record = {name: _described(stage, args.fa_per_hour) for name, stage in fitted.items()}
        write_model(
            plan.model.folder, args.output, {name: s.confidence for name, s in fitted.items()}, record
        )
    except OSError as error:
        raise InputError(f"{error.filename or args.output}: {error.strerror}") from error
    for line in [json.dumps(record)] if args.json else map(_sentence, record.items()):
        write_line(line)
    if plan.model.has_verifier and not plan.verifying:
        log.warning("the verifier's calibration is unchanged; use this model with the verifier off")
    if min(stage.speech_hours for stage in fitted.values()) < LITTLE_SPEECH_HOURS:
        log.warning("there was little speech, so the model's own calibration counted most")
    log.info("wrote %s; use it with --model", args.output)
    return 0


def _plan(args: Namespace) -> RecalibrationPlan:
    has_keywords = args.phrases or args.keyword_files or args.commands
    settings = spotter_settings(args) if has_keywords else SpotterSettings()
    model = SpotterSettings(language=args.language, model=args.model).load_model()
    check_target(model.folder, args.output)
    utterances = _sample(read_corpus(*args.recordings, skip_bad=args.skip_bad), args.hours)
    if args.weights not in ("auto", "keep") and (args.commands or not any(each.text for each in utterances)):
        raise InputError(f"--weights {args.weights} needs transcripts, and is not for command mode")
    probes = rare_words(model, args.probes)
    # A spotter refuses a keyword, and does without the verifier, just as `spot` would.
    keywords = settings.keywords or (Keyword(probes[0]),)
    verifying = (
        replace(settings, keywords=keywords, verifier=args.verifier, model=model.folder).build().verifying
    )
    (checkpoints := args.output / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
    options = args.weights, probes, args.hours, args.skip_bad
    return RecalibrationPlan(model, settings, verifying, utterances, checkpoints, *options)


def _sample(utterances: list[Utterance], most_hours: float) -> list[Utterance]:
    """Picks at random, since a corpus is usually sorted by speaker or day, and keeps the order."""
    chosen, seconds = set(), 0.0
    for utterance in random.Random(0).sample(utterances, len(utterances)):
        if seconds >= most_hours * 3600:
            log.info("using a sample of %g hours; --hours changes that", most_hours)
            break
        chosen.add(utterance)
        seconds += utterance.duration_s
    return [utterance for utterance in utterances if utterance in chosen]


def _described(stage: RecalibratedStage, budget: float) -> dict[str, Any]:
    return {
        "hours": round(stage.hours, 4),
        "speech_hours": round(stage.speech_hours, 4),
        "false_alarms": stage.false_alarms,
        "weights": stage.weights,
        **stage.correction._asdict(),
        "fa_per_hour": budget,
        "factor": stage.correction.factor(budget),
    }


def _sentence(item: tuple[str, dict[str, Any]]) -> str:
    name, stage = item
    factor, change = stage["factor"], "stricter" if stage["factor"] > 1 else "looser"
    verdict = "unchanged" if math.isclose(factor, 1) else f"{max(factor, 1 / factor):.2f} times {change}"
    return (
        f"{'with' if name.startswith('verifier') else 'without'} the verifier: {verdict} at a budget of "
        f"{stage['fa_per_hour']:g}, from {stage['false_alarms']} wrong candidates in "
        f"{stage['hours'] * 60:.1f} minutes; weights: {stage['weights']}"
    )
