"""Builds the scoring stages that a model folder and the user's choice of verifier allow."""

import logging

from streamkws.confidence.rivals import GENERAL_WEIGHTS, TwinWeights
from streamkws.confidence.weights import CommandConfidence, Confidence
from streamkws.errors import InputError
from streamkws.model.folder import FIRST_STAGE_FILES, VERIFIER_FILES, Model, StageFiles
from streamkws.model.storage import read_arrays
from streamkws.pipeline.commands import CommandScorer
from streamkws.pipeline.first_stage import FirstStage
from streamkws.pipeline.keywords import KeywordScorer
from streamkws.pipeline.recogniser import Recogniser
from streamkws.pipeline.scoring import CandidateScorer, Stage, StreamingModel, WindowModel
from streamkws.verifier import VerifierMode
from streamkws.verifier.verifier import Verifier

log = logging.getLogger(__name__)


def load_stages(first_stage: FirstStage, mode: VerifierMode, *, commands: bool) -> list[Stage]:
    """Utterances are few, so in command mode the best network alone scores them all."""
    model = first_stage.model

    def stage(network: WindowModel, files: StageFiles) -> Stage:
        of_twins = model.folder / files.twins
        twin_weights = read_arrays(of_twins, TwinWeights) if of_twins.exists() else GENERAL_WEIGHTS
        scorer: CandidateScorer
        if commands:
            confidence = read_arrays(model.folder / files.commands, CommandConfidence)
            scorer = CommandScorer(Recogniser(first_stage), confidence, twin_weights)
        else:
            scorer = KeywordScorer(first_stage, read_arrays(model.folder / files.confidence, Confidence))
        return Stage(network, scorer, twin_weights, files)

    later = []
    if _wants_verifier(model, mode):
        try:
            read_arrays(model.folder / VERIFIER_FILES.confidence, Confidence)  # before any download
            later.append(stage(Verifier.load(model, insist=mode == "on"), VERIFIER_FILES))
        except InputError as error:
            if mode == "on":
                raise InputError(f"no verifier: {error}") from error
            log.warning("running without the verifier, so more keywords will be missed: %s", error)
    return (
        later if commands and later else [stage(StreamingModel(model.acoustics), FIRST_STAGE_FILES), *later]
    )


def _wants_verifier(model: Model, mode: VerifierMode) -> bool:
    if mode == "on" and not model.has_verifier:
        raise InputError(
            f'{model.folder}: a Gaussian model has no verifier; set the verifier to "auto" or "off"'
        )
    return mode != "off" and model.has_verifier
