"""This step of the recipe trains the Gaussian mixtures. It resumes from its checkpoint in the work folder."""

import logging
import math
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.special

from streamkws.acoustic.cepstra import FEATURES, FrontEnd
from streamkws.acoustic.features import FRAME_S, RATE
from streamkws.acoustic.mixtures import Mixtures
from streamkws.acoustic.states import PAUSE, States
from streamkws.arrays import Floats, Ints
from streamkws.confidence.features import Scoring
from streamkws.errors import InputError
from streamkws.model.folder import Model
from streamkws.model.storage import read_arrays, write_arrays
from streamkws.pipeline.endpointer import TAIL_S, Endpointer
from streamkws.pipeline.samples import scores_of
from streamkws.progress import with_progress
from streamkws.search.graph import NO_WORD, Graph, Word
from streamkws.search.vocabulary import Vocabulary
from streamkws.text.pinyin import syllables_of
from streamkws.training.data.augmentation import Augmenter
from streamkws.training.data.corpus import HELD_OUT, SPEECH
from streamkws.training.data.held_out import (
    FRAMES_BEFORE,
    HeldOutSpeech,
    between_pauses,
    draw_phrases,
    in_run_conditions,
)
from streamkws.training.data.labels import Labels
from streamkws.training.data.transcripts import UNKNOWN, Alignment, untied_states
from streamkws.training.data.tying import monophone_tying
from streamkws.training.data.vocabulary import vocabulary_of
from streamkws.training.gaussians.features import PER_ROW, TrainingCepstra, cepstra_of, with_first_mean
from streamkws.training.gaussians.trainer import Checkpoint, Trainer
from streamkws.training.work import WorkFolder

POSITIONS = 3  # states in a phone
WIDE_HZ, NARROW_HZ = (100, 7400), (200, 3600)
TELEPHONE_SHARE = 0.15  # of the augmented speech, for a wideband model
MONOPHONE_CLIPS, TRIPHONE_CLIPS = 1200, 6000  # enough for the models that only lead to the last one
TYPICAL_FRAMES = 64
WORST_FIT = 2.0  # a transcript is wrong if it lies this much further below the best states than is usual
SCALE = 0.6
SCORING = Scoring(
    prior_weight=1.0,
    back_off=8.0,
    acoustic_scale=0.15,
    lead_in_cost=0.4,
    filler_cost=2.0,
    floor_per_phone=-4.5,
    lowest_floor=-30.0,
    doubt_per_phone=0.8,
    lowest_average=-5.8,
)
SYLLABIC_SCORING = replace(SCORING, doubt_per_phone=1.0)  # a final is as long as two phones
TrainingPass = Callable[[Checkpoint], Checkpoint]
log = logging.getLogger(__name__)

MARGINS = range(21)


def _schedule(trainer_on: Callable[[list[int]], Trainer], clips: list[int]) -> list[TrainingPass]:
    sizes = MONOPHONE_CLIPS, TRIPHONE_CLIPS, len(clips)
    few, some, every = (trainer_on(clips[:: math.ceil(len(clips) / most)]) for most in sizes)
    monophones = [few.spread, *[few.align, few.fit] * 6, *[few.split, *[few.align, few.fit] * 3] * 2]
    triphones = [some.align, some.tie, some.align, some.fit, *[some.split, some.fit] * 2]
    growing = [*[some.split, some.fit, some.fit] * 3, every.align, every.split, *[every.fit] * 4]
    return [*monophones, *triphones, every.align, every.tie, *growing]


def _flat(front_end: FrontEnd, untied: Ints, frames: int) -> Checkpoint:
    """Returns the first checkpoint, which has monophones of which nothing is known yet."""
    tying, empty = monophone_tying(untied.shape), np.empty((0, 1, FEATURES), np.float32)
    mixtures = Mixtures(front_end, empty, empty, empty[..., 0], empty[:, 0, 0], np.array(SCALE, np.float32))
    return Checkpoint(mixtures, tying, np.full(frames, UNKNOWN, np.int32), np.array(0, np.int32))


def train(work: WorkFolder, narrowband: bool = False) -> None:
    """Makes the whole model but its confidence. A `narrowband` one uses only the telephone's band."""
    clips, band = [each.clip for each in work.transcripts], "narrow" if narrowband else "wide"
    trained, held_out = ([n for n, c in enumerate(clips) if c.role == role] for role in (SPEECH, HELD_OUT))
    if not trained or not held_out:
        raise InputError("both the speech and the held-out speech need transcripts that the lexicon can say")
    front_end = FrontEnd.between(*(NARROW_HZ if narrowband else WIDE_HZ))
    front_end = with_first_mean(front_end, work.corpus, [clips[number] for number in trained])
    augment = partial(work.augmenter.apply, telephone_share=1.0 if narrowband else TELEPHONE_SHARE)
    threads = work.sizes.workers
    cepstra = cepstra_of(work.corpus, clips, front_end, augment, work.folder / f"cepstra-{band}.npy", threads)
    untied = untied_states(work.transcripts, work.language, POSITIONS)
    graphs = [transcript.graph(untied) for transcript in work.transcripts]
    trainer_on = partial(Trainer, cepstra, graphs, untied.tying, work.sizes.states, threads)

    steps = [*_schedule(trainer_on, trained), trainer_on(held_out).align]
    path = work.folder / f"gaussians-{band}-{work.sizes.states}.npz"
    checkpoint = (
        read_arrays(path, Checkpoint)
        if path.exists()
        else _flat(front_end, untied.tying, cepstra.spans[-1].stop)
    )
    for step in with_progress("training", steps[checkpoint.done :], len(steps), int(checkpoint.done)):
        checkpoint = step(checkpoint)._replace(done=np.array(checkpoint.done + 1))
        write_arrays(path, checkpoint, compress=False)

    states = States(untied.phones, checkpoint.tying, checkpoint.mixtures.log_prior)
    labels = _labels(work, cepstra, graphs, held_out, checkpoint)
    write_arrays(work.folder / "labels.npz", labels)
    frame_states, phones = labels.states[:, 0].astype(np.int32), np.array(states.phones)
    write_arrays(
        work.folder / "alignment.npz", Alignment(frame_states, phones, states.tying, states.log_prior)
    )
    typical = _typical_logits(checkpoint.mixtures)
    scoring = SYLLABIC_SCORING if work.language.syllabic else SCORING
    model = Model(work.target, scoring, states, checkpoint.mixtures, filler_of(work, states), typical)
    with_best_margin(model, work.held_out(), work.augmenter, work.sizes.utterances).save()


def _labels(
    work: WorkFolder,
    cepstra: TrainingCepstra,
    graphs: Sequence[Graph],
    clips: Sequence[int],
    checkpoint: Checkpoint,
) -> Labels:
    """Labels the corpus's frames in these clips, with words only where the transcript fits."""
    rows = len(work.corpus.pcm)
    unknown, no_words = np.full((rows, 1), UNKNOWN, np.int16), np.full(rows, NO_WORD, np.int16)
    labels = Labels(unknown, np.ones((rows, 1), np.float16), no_words)
    misfits = {}
    for number in clips:
        clip, graph = work.transcripts[number].clip, graphs[number]
        own = slice(-PER_ROW * clip.frames, None, PER_ROW)
        if (nodes := checkpoint.nodes[cepstra.spans[number]][own])[0] == UNKNOWN:
            continue
        labels.states[clip.span, 0] = states = checkpoint.tying.ravel()[graph.state[nodes]]
        words = np.unique(graph.word[nodes])
        if (words != NO_WORD).sum() == len(work.transcripts[number].words):
            labels.word[clip.span] = graph.word[nodes]
            spoken = np.flatnonzero(states != PAUSE)[::4]
            logits = checkpoint.mixtures.logits(cepstra.clean(number)[own][spoken])
            misfits[clip] = (logits.max(axis=1) - logits[np.arange(len(logits)), states[spoken]]).mean()
    worst = WORST_FIT + np.median(list(misfits.values()))
    for clip in (clip for clip, misfit in misfits.items() if misfit > worst):
        labels.word[clip.span] = NO_WORD
    return labels


def _typical_logits(mixtures: Mixtures) -> Floats:
    """Returns the mean logits, less their best, of frames that are drawn from each state's mixture."""
    rng, typical = np.random.default_rng(0), []
    log_shares = mixtures.log_weights - np.log(mixtures.precisions).sum(axis=2) / 2
    for state, shares in enumerate(scipy.special.softmax(log_shares.astype(float), axis=1)):
        drawn = rng.choice(len(shares), TYPICAL_FRAMES, p=shares)
        frames = rng.normal(mixtures.means[state, drawn], mixtures.precisions[state, drawn] ** -0.5)
        logits = mixtures.logits(frames.astype(np.float32)).mean(axis=0)
        typical.append(logits - logits.max())
    return np.array(typical)


def filler_of(work: WorkFolder, states: States) -> Vocabulary:
    if not work.language.syllabic:
        return vocabulary_of(work.word_counts(), work.lexicon, states)
    counts = Counter({syllable for _, ways in work.lexicon for way in ways for syllable in syllables_of(way)})
    counts.update(
        syllable for each in work.transcripts for ways in each.words for syllable in syllables_of(ways[0])
    )
    said: Counter[Word] = Counter()
    for syllable, count in counts.items():
        with suppress(KeyError):  # it has a phone or a tone that the corpus lacks
            said[states.of_word(syllable.phones)] += count
    return Vocabulary.of({word: count / said.total() for word, count in said.items()})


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
