"""Chooses by how much speech must beat the pause in command mode.

Gaussians' scores have no natural scale. Too low a margin takes noise for speech, and too high a one
loses words.
"""

import logging
import statistics
from dataclasses import replace

import numpy as np

from streamkws.acoustic.features import FRAME_S, RATE
from streamkws.arrays import Floats
from streamkws.model.folder import Model
from streamkws.pipeline.endpointer import TAIL_S, Endpointer
from streamkws.pipeline.samples import scores_of
from streamkws.training.data.augmentation import Augmenter
from streamkws.training.data.held_out import (
    FRAMES_BEFORE,
    HeldOutSpeech,
    between_pauses,
    draw_phrases,
    in_run_conditions,
)

log = logging.getLogger(__name__)

MARGINS = range(21)


def with_best_margin(model: Model, speech: HeldOutSpeech, augmenter: Augmenter, phrases: int) -> Model:
    """Returns the model with the margin that finds most isolated phrases, or the middle one of equals."""
    variants = [replace(model, scoring=replace(model.scoring, pause_margin=float(each))) for each in MARGINS]
    rng, found = np.random.default_rng(7), np.zeros(len(variants), np.int64)
    drawn = list(draw_phrases(speech, phrases, rng))
    for number, (_, rows) in enumerate(drawn):
        samples = in_run_conditions(between_pauses(speech.corpus, rows), augmenter, number, rng)
        scores = np.concatenate([*scores_of(model, iter([samples]), RATE)])
        start_s, end_s = FRAMES_BEFORE * FRAME_S, (FRAMES_BEFORE + len(rows)) * FRAME_S
        found += [_finds(variant, scores, start_s, end_s) for variant in variants]
    best = statistics.median_low(np.flatnonzero(found == found.max()).tolist())
    log.debug("phrases found by each margin: %s", found)
    log.info("a pause margin of %d finds %d of %d held-out phrases", MARGINS[best], found[best], len(drawn))
    return variants[best]


def _finds(model: Model, scores: Floats, start_s: float, end_s: float) -> bool:
    """Tells whether there is just one utterance, with both edges as near as the recogniser forgives."""
    edges_s = np.array(list(Endpointer(model).advance(scores))) * model.acoustics.frame / RATE
    return len(edges_s) == 1 and bool(np.abs(edges_s - (start_s, end_s)).max() <= TAIL_S)
