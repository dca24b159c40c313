"""These steps of the recipe fit each stage's confidence, for keywords and for commands."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import numpy as np

from streamkws.confidence.rivals import LIMIT_FA_PER_HOUR, TwinWeights
from streamkws.confidence.weights import UNKNOWN_PER_HOUR, CommandConfidence, Confidence, Weights
from streamkws.errors import InputError
from streamkws.model.folder import FIRST_STAGE_FILES, HEAD_FILE, VERIFIER_FILES, Model
from streamkws.model.storage import read_arrays, write_arrays
from streamkws.training.confidence.calibration import fit_calibration
from streamkws.training.confidence.command_runs import CommandRun, CommandRunResult
from streamkws.training.confidence.discriminative import METHODS, discriminant, train_weights
from streamkws.training.confidence.keyword_runs import (
    KeywordRun,
    KeywordRunResult,
    LabelledSpeech,
    first_stage_of,
)
from streamkws.training.confidence.trials import Trials
from streamkws.training.confidence.twins import Contests, fit_twin_weights
from streamkws.training.work import WorkFolder
from streamkws.verifier.verifier import Verifier

log = logging.getLogger(__name__)
Result = TypeVar("Result")

FEWEST_TRIALS = 4  # of hits, and of false alarms
COMMAND_FA_PER_HOUR = 1.0  # up to which the partial AUC counts
COMMAND_ALPHA = 0.03  # the phones' mean starts low, since no negative weight may take it back


def _run(work: WorkFolder, number: int) -> KeywordRun:
    held_out, rng = work.held_out(), np.random.default_rng([4, number])
    phrases = held_out.keywords(work.sizes.keywords, list(work.word_counts()), rng)
    samples, said = partial(held_out.samples, work.augmenter, number), list(held_out.occurrences(phrases))
    speech = LabelledSpeech(samples, said, held_out.hours, narrowband=number % 2 == 1)
    return KeywordRun(number, speech, first_stage_of(Model.load(work.target), phrases), phrases)


def _result_path(work: WorkFolder, name: str, *sources: str) -> Path:
    """Names a file after the model files that it comes from, so that no stale trials are ever read."""
    digest = hashlib.sha256(b"".join((work.target / source).read_bytes() for source in sources))
    return work.folder / f"{name}-{digest.hexdigest()[:12]}.npz"


def _searched(work: WorkFolder, number: int) -> KeywordRunResult:
    acoustics = f"{Model.load(work.target).kind}.npz"
    path = _result_path(work, f"searched-{number}-{work.sizes.keywords}", acoustics, "model.json")
    if not path.exists():
        write_arrays(path, _run(work, number).search(), compress=False)
    return read_arrays(path, KeywordRunResult)


def _verified(work: WorkFolder, number: int) -> KeywordRunResult:
    path = _result_path(
        work, f"verified-{number}-{work.sizes.keywords}", FIRST_STAGE_FILES.confidence, HEAD_FILE
    )
    if not path.exists():
        verifier = Verifier.load(Model.load(work.target), insist=True)
        first_stage = read_arrays(work.target / FIRST_STAGE_FILES.confidence, Confidence)
        found = _searched(work, number)
        write_arrays(path, _run(work, number).verify(found, first_stage, verifier), compress=False)
    return read_arrays(path, KeywordRunResult)


def _recognised(work: WorkFolder, number: int) -> list[CommandRunResult]:
    model = Model.load(work.target)
    sources = [f"{model.kind}.npz", "model.json", *([HEAD_FILE] if model.has_verifier else [])]
    name = f"commands-{number}-{work.sizes.utterances}"
    paths = [_result_path(work, f"{name}-{stage}", *sources) for stage in range(1 + model.has_verifier)]
    if not all(path.exists() for path in paths):
        run = CommandRun(number, work.held_out(), work.augmenter, model, work.sizes.utterances)
        verifier = Verifier.load(model, insist=True) if model.has_verifier else None
        for path, recognised in zip(paths, run.recognise(verifier), strict=True):
            write_arrays(path, recognised)
    return [read_arrays(path, CommandRunResult) for path in paths]


def _every_run(work: WorkFolder, run: Callable[[WorkFolder, int], Result]) -> list[Result]:
    fresh = replace(work)  # without what is cached, which would all be pickled
    with ProcessPoolExecutor(work.sizes.workers, get_context("spawn")) as pool:
        return list(pool.map(partial(run, fresh), range(work.sizes.runs)))


def keyword_runs(work: WorkFolder, *, verified: bool) -> list[KeywordRunResult]:
    return _every_run(work, _verified if verified else _searched)


def _joined(runs: Sequence[Trials], keyword_counts: Sequence[int]) -> Trials:
    trials = Trials.joined(runs, keyword_counts)
    hits = np.count_nonzero(trials.hit)
    if min(hits, len(trials.hit) - hits) < FEWEST_TRIALS:
        raise InputError(
            f"the model made {hits} hits and {len(trials.hit) - hits} false alarms on held-out speech, too "
            "few to fit its confidence; it needs more held-out speech or more training"
        )
    return trials


def fit_confidence(runs: Sequence[KeywordRunResult], method: str) -> Confidence:
    trials = _joined([run.trials for run in runs], [len(run.traits) for run in runs])
    traits, hours = np.concatenate([run.traits for run in runs]), float(runs[0].hours)
    weights = train_weights(trials, hours * len(traits), METHODS[method])
    hits, alarms = trials.hit.sum(), (~trials.hit).sum()
    log.info("%d keywords for %.1f h: %d hits, %d false alarms", len(traits), hours, hits, alarms)
    return Confidence(weights, fit_calibration(trials, trials.scores(weights), traits, hours))


def calibrate(work: WorkFolder, method: str) -> None:
    for files in (FIRST_STAGE_FILES, VERIFIER_FILES)[: 1 + Model.load(work.target).has_verifier]:
        runs = keyword_runs(work, verified=files == VERIFIER_FILES)
        write_arrays(work.target / files.confidence, fit_confidence(runs, method))


def fit_command_confidence(runs: Sequence[CommandRunResult]) -> CommandConfidence:
    """Fits the confidence that tells commands from unrelated utterances. `fit_twins` does the twins."""
    parts = [part for run in runs for part in (run.own.where(run.own.trials.hit), run.listed)]
    traits = np.concatenate([run.traits for run in runs])
    trials = _joined([part.trials for part in parts], [n for run in runs for n in (0, len(run.traits))])
    hours = float(np.mean([run.unknown for run in runs])) / UNKNOWN_PER_HOUR
    nearest = trials.weight == 1  # the rest are far from any threshold
    phones, terms = trials.phone_scores.shape[1], trials.word.shape[1]
    start = Weights(np.full(phones, COMMAND_ALPHA), np.zeros(phones), np.zeros(terms))
    method = replace(METHODS["full"], up_to_fa_per_hour=COMMAND_FA_PER_HOUR, is_monotonic=True)
    weights = train_weights(trials, hours * len(traits), method, start)
    measures = np.column_stack([np.vstack([part.measures for part in parts]), trials.scores(weights)])
    fisher = discriminant(measures[nearest], trials.hit[nearest])
    return CommandConfidence(weights, fisher, fit_calibration(trials, measures @ fisher, traits, hours))


def fit_twins(runs: Sequence[CommandRunResult], confidence: CommandConfidence) -> TwinWeights:
    """Fits the test against rivals, on the results that this confidence accepts at the default budget."""
    passed = []
    for own in (run.own for run in runs if len(run.own.measures)):
        scores = np.column_stack([own.measures, own.trials.scores(confidence.weights)]) @ confidence.fisher
        rates = own.trials.rates_at(scores, confidence.calibration)
        passed.append(own.contests.where(rates <= LIMIT_FA_PER_HOUR))
    return fit_twin_weights(Contests(*map(np.concatenate, zip(*passed, strict=True))))


def calibrate_commands(work: WorkFolder) -> None:
    stages = zip(*_every_run(work, _recognised), strict=True)
    for files, runs in zip((FIRST_STAGE_FILES, VERIFIER_FILES), stages, strict=False):
        write_arrays(work.target / files.commands, confidence := fit_command_confidence(runs))
        write_arrays(work.target / files.twins, fit_twins(runs, confidence))
