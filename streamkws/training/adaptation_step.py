"""The recipe's step that gives adaptation its Gaussians and its reference speech, from held-out speech."""

import numpy as np
from tqdm import tqdm

from streamkws.acoustic.features import FRAME_S
from streamkws.acoustic.states import PAUSE, States
from streamkws.acoustic.stream import AcousticStream, embed, in_pieces
from streamkws.adaptation.reference import Reference
from streamkws.adaptation.spaces import Bottleneck
from streamkws.arrays import Floats, Ints
from streamkws.confidence.evidence import Examiner
from streamkws.model import BOTTLENECK_FILE, REFERENCE_FILE, VERIFIER_BOTTLENECK_FILE, Model, write_arrays
from streamkws.training.corpus import HELD_OUT
from streamkws.training.held_out import as_heard
from streamkws.training.state_gaussians import class_means, whitening_of
from streamkws.training.work import Work
from streamkws.verifier.stage import Verifier

WINDOW_S = 2.0
REFERENCE_WINDOWS, MOST_WINDOWS = 60, 1500
PRIOR_FRAMES = 5  # a rare state's mean leans on its phone's


def prepare_adaptation(work: Work) -> None:
    model, rng = Model.load(work.target), np.random.default_rng(6)
    verifier = Verifier.load(work.target, insist=True) if model.has_verifier else None
    rows, length = work.corpus.rows(HELD_OUT), round(WINDOW_S / FRAME_S)
    starts = rng.permutation(range(0, len(rows), length))[: MOST_WINDOWS if verifier else REFERENCE_WINDOWS]
    windows = [
        _heard(model, verifier, as_heard(work.corpus.samples(rows[at : at + length]), work.channel, n, rng))
        for n, at in enumerate(tqdm(starts, "adaptation"))
    ]
    features, states = map(np.concatenate, zip(*windows, strict=True))
    kept = sum(len(own) for own, _ in windows[:REFERENCE_WINDOWS])
    unit = np.abs(features[:kept]).max(axis=0) / 127 + np.float32(1e-9)
    steps = np.rint(features[:kept] / unit).astype(np.int8)
    write_arrays(work.target / REFERENCE_FILE, Reference(steps, unit, states[:kept].astype(np.int16)))
    if verifier:
        for name, width in ((BOTTLENECK_FILE, model.acoustics.width), (VERIFIER_BOTTLENECK_FILE, None)):
            write_arrays(work.target / name, _bottleneck(features[:, :width], states, model.states))


def _heard(model: Model, verifier: Verifier | None, samples: Floats) -> tuple[Floats, Ints]:
    """Each frame's features, and its state in the likeliest words."""
    acoustic = AcousticStream(model.acoustics)
    acoustic.keep(model.frames(WINDOW_S))
    features = np.concatenate([embed([acoustic], [piece])[0] for piece in in_pieces(samples)])
    logits = model.acoustics.logits(features)
    if verifier:
        spectra = acoustic.spectra.between(0, acoustic.spectra.stop).reshape(2 * acoustic.spectra.stop, -1)
        embeddings = verifier.listen(0, spectra).embeddings[: len(features)]
        features, logits = np.hstack([features, embeddings]), verifier.mixed(embeddings, logits)
    examiner = Examiner(model.states, model.vocabulary, model.scoring)
    entry = np.arange(len(logits) + 1, dtype=np.float32) * np.float32(-model.scoring.lead_in_cost)
    entry[len(logits) // 4 :] = -np.inf
    states = examiner.explain(examiner.scaled_scores(logits), entry, np.empty(0, np.int32))[2]
    return features[len(features) - len(states) :], states


def _bottleneck(features: Floats, labels: Ints, states: States) -> Bottleneck:
    centre = features[labels != PAUSE].mean(axis=0)
    everything = np.tile(centre, (len(states.phones), 1))
    phones = class_means(features, states.phone_of[labels], everything, PRIOR_FRAMES)
    means = class_means(features, labels, phones[states.phone_of], PRIOR_FRAMES)
    whitening = whitening_of((features - means[labels])[labels != PAUSE])
    return Bottleneck(centre, whitening.astype(np.float32), ((means - centre) @ whitening).astype(np.float16))
