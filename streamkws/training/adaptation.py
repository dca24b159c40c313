"""Takes from held-out speech what adaptation needs: the bottlenecks' Gaussians and the reference speech."""

import numpy as np

from streamkws.acoustic.features import FRAME_S
from streamkws.acoustic.states import PAUSE, States
from streamkws.acoustic.stream import AcousticStream, scores_in
from streamkws.acoustic.window import Span, Window
from streamkws.adaptation.spaces import Bottleneck
from streamkws.adaptation.validation import ReferenceSpeech
from streamkws.arrays import Floats, Ints
from streamkws.confidence.features import FeatureExtractor
from streamkws.model.folder import FIRST_STAGE_FILES, REFERENCE_FILE, VERIFIER_FILES, Model
from streamkws.model.storage import write_arrays
from streamkws.pipeline.scoring import StreamingModel
from streamkws.progress import with_progress
from streamkws.training.data.corpus import HELD_OUT
from streamkws.training.data.held_out import in_run_conditions
from streamkws.training.networks.class_gaussians import class_means, whitening_of
from streamkws.training.work import WorkFolder
from streamkws.verifier.verifier import Verifier

WINDOW_S = 2.0
REFERENCE_WINDOWS, MOST_WINDOWS = 60, 1500
PRIOR_FRAMES = 5  # a rare state's mean leans on its phone's


def prepare_adaptation(work: WorkFolder) -> None:
    model, rng = Model.load(work.target), np.random.default_rng(6)
    verifier = Verifier.load(model, insist=True) if model.has_verifier else None
    rows, length = work.corpus.rows(HELD_OUT), round(WINDOW_S / FRAME_S)
    starts = rng.permutation(range(0, len(rows), length))[: MOST_WINDOWS if verifier else REFERENCE_WINDOWS]
    clean = (work.corpus.samples(rows[at : at + length]) for at in starts)
    audio = (in_run_conditions(samples, work.augmenter, n, rng) for n, samples in enumerate(clean))
    windows = [_labelled(model, verifier, each) for each in with_progress("adaptation", audio, len(starts))]
    embeddings, states = map(np.concatenate, zip(*windows, strict=True))
    kept = sum(len(own) for own, _ in windows[:REFERENCE_WINDOWS])
    unit = np.abs(embeddings[:kept]).max(axis=0) / 127 + np.float32(1e-9)
    steps = np.rint(embeddings[:kept] / unit).astype(np.int8)
    write_arrays(work.target / REFERENCE_FILE, ReferenceSpeech(steps, unit, states[:kept].astype(np.int16)))
    if verifier:
        for files, width in ((FIRST_STAGE_FILES, model.acoustics.width), (VERIFIER_FILES, verifier.width)):
            write_arrays(
                work.target / files.bottleneck, _bottleneck(embeddings[:, :width], states, model.states)
            )


def _labelled(model: Model, verifier: Verifier | None, samples: Floats) -> tuple[Floats, Ints]:
    """Returns each frame's embeddings, and its state in the likeliest words."""
    acoustic = AcousticStream(model.acoustics)
    extractor = FeatureExtractor(model.states, model.vocabulary, model.scoring)
    acoustic.keep(model.frames(WINDOW_S))
    frames = sum(map(len, scores_in(extractor.scorer, acoustic, [samples])))
    network = verifier or StreamingModel(model.acoustics)
    embeddings = network.embeddings(Window.of(acoustic, Span(0, frames), frames, {}))
    logits = network.logits_from(embeddings)
    entry = np.arange(len(logits) + 1, dtype=np.float32) * np.float32(-model.scoring.lead_in_cost)
    entry[len(logits) // 4 :] = -np.inf
    states = extractor.decode_word_loop(extractor.scaled_scores(logits), entry, np.empty(0, np.int32))[2]
    return embeddings[len(embeddings) - len(states) :], states


def _bottleneck(embeddings: Floats, labels: Ints, states: States) -> Bottleneck:
    centre = embeddings[labels != PAUSE].mean(axis=0)
    everything = np.tile(centre, (len(states.phones), 1))
    phones = class_means(embeddings, states.phone_of[labels], everything, PRIOR_FRAMES)
    means = class_means(embeddings, labels, phones[states.phone_of], PRIOR_FRAMES)
    whitening = whitening_of((embeddings - means[labels])[labels != PAUSE])
    return Bottleneck(centre, whitening.astype(np.float32), ((means - centre) @ whitening).astype(np.float16))
