"""Aligns the transcripts from a flat start, to label frames for the teacher. Its Gaussians are not kept.

Cepstra come first, because they cannot see beyond their own frames and so pin phones to their true times.
Whisper's features then sharpen the result, and supply the statistics that tie the states.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy.fft
import scipy.linalg

from streamkws.acoustic.features import log_mel_of_clip
from streamkws.acoustic.states import PAUSE, STRESSES, States
from streamkws.arrays import Bytes, Floats, Ints
from streamkws.progress import with_progress
from streamkws.search.graph import Graph
from streamkws.search.viterbi import align
from streamkws.training.data.corpus import Corpus
from streamkws.training.data.transcripts import UNKNOWN, Alignment, TranscribedClip
from streamkws.training.data.tying import monophone_tying, tie
from streamkws.training.networks.class_gaussians import class_totals

START_CLIPS = 1200
CEPSTRAL_ROUNDS, WHISPER_ROUNDS = 14, 2
CEPSTRA = 14
DIMENSIONS = 96


def _cepstra(samples: Floats) -> Floats:
    """Returns (frames, 6 * CEPSTRA): the cepstra of each frame's two spectra, and of two on either side."""
    cepstra = scipy.fft.dct(log_mel_of_clip(samples))[:, :CEPSTRA]
    cepstra = (cepstra - cepstra.mean(axis=0)) / (cepstra.std(axis=0) + 1e-3)
    padded = np.pad(cepstra, ((1, 3), (0, 0)), "edge")
    return np.hstack([padded[shift : shift + len(cepstra) : 2] for shift in range(6)])


def _spread_evenly(states: States, transcript: TranscribedClip, cepstra: Floats) -> Ints:
    sequence = np.array([state for word in transcript.words for state in states.of_word(word[0])])
    level = cepstra[:, 2 * CEPSTRA]
    loud = level > np.percentile(level, [5, 95]) @ [0.75, 0.25]
    labels = np.full(len(cepstra), PAUSE, np.int32)
    labels[loud] = sequence[np.arange(loud.sum()) * len(sequence) // max(loud.sum(), 1)]
    return labels


def _discriminants(features: Floats, scatter: Floats, labels: Ints) -> Floats:
    """Returns the projection that best separates the classes, and gives each a unit covariance."""
    classes, compact = np.unique(labels, return_inverse=True)
    counts, sums = class_totals(features, compact.astype(np.int32), len(classes))
    between = (sums.T / counts) @ sums / len(features)
    within = scatter / len(features) - between
    ridge = 1e-3 * within.diagonal().mean() * np.eye(len(within))
    directions: Floats = scipy.linalg.eigh(between, within + ridge)[1][:, -DIMENSIONS:].astype(np.float32)
    return directions


def _means(features: Floats, labels: Ints, states: States) -> Floats:
    counts, sums = class_totals(features, labels, len(states.log_prior))
    return (sums / np.maximum(counts, 1)[:, None]).astype(np.float32)


def _contexts(graphs: Sequence[Graph], clips: Sequence[Floats], states: States, means: Floats) -> Ints:
    """Aligns graphs of untied contexts, each scored by the Gaussian of the state that it is tied to."""
    offset = (means**2).sum(axis=1) / 2
    labels = []
    for graph, clip in zip(graphs, clips, strict=True):
        path = align(graph._replace(state=_tied(graph.state, states)), clip @ means.T - offset)
        labels.append(np.full(len(clip), UNKNOWN, np.int32) if path is None else graph.state[path])
    return np.concatenate(labels)


def _tied(contexts: Ints, states: States) -> Ints:
    return np.where(contexts == UNKNOWN, UNKNOWN, states.tying.ravel()[contexts])


def _states(phones: tuple[str, ...], tying: Ints) -> States:
    return States(phones, tying, np.zeros(tying.max() + 1, np.float32))


def _flat_start(
    corpus: Corpus, whisper: Bytes, transcripts: Sequence[TranscribedClip], untied: States, monophones: States
) -> tuple[Floats, Floats]:
    """Returns a projection of Whisper's features that parts the contexts, and the monophones' means in it."""
    graphs = [transcript.graph(untied) for transcript in transcripts]
    cepstra = [_cepstra(corpus.samples(transcript.clip.span)) for transcript in transcripts]
    cuts = np.cumsum([len(clip) for clip in cepstra[:-1]])
    contexts = np.concatenate(list(map(partial(_spread_evenly, untied), transcripts, cepstra)))
    encoded = np.concatenate([whisper[transcript.clip.span] for transcript in transcripts], dtype=np.float32)
    for features, rounds in ((np.concatenate(cepstra), CEPSTRAL_ROUNDS), (encoded, WHISPER_ROUNDS)):
        scatter = features.T @ features
        for _ in with_progress("flat start", range(rounds), rounds):
            labels = _tied(contexts, monophones)
            projected = features @ _discriminants(features, scatter, labels)
            contexts = _contexts(
                graphs, np.split(projected, cuts), monophones, _means(projected, labels, monophones)
            )
    projection = _discriminants(encoded, scatter, contexts)
    return projection, _means(encoded @ projection, _tied(contexts, monophones), monophones)


def align_corpus(
    corpus: Corpus, whisper: Bytes, transcripts: Sequence[TranscribedClip], untied: States, state_count: int
) -> Alignment:
    """Ties the states, and labels each transcribed frame of the corpus with one."""
    phones, shape = untied.phones, untied.tying.shape
    monophones = _states(phones, monophone_tying(shape))
    few = transcripts[:: 1 + len(transcripts) // START_CLIPS]
    projection, means = _flat_start(corpus, whisper, few, untied, monophones)

    graphs = [transcript.graph(untied) for transcript in transcripts]
    rows = np.concatenate([np.r_[transcript.clip.span] for transcript in transcripts])
    projected = (whisper[each.clip.span] @ projection for each in transcripts)
    features = np.concatenate(list(with_progress("projecting", projected, len(transcripts))))
    clips = np.split(features, np.cumsum([transcript.clip.frames for transcript in transcripts[:-1]]))
    contexts = _contexts(graphs, clips, monophones, means)
    seen, compact = np.unique(contexts[contexts != UNKNOWN], return_inverse=True)
    counts, sums = class_totals(features[contexts != UNKNOWN], compact.astype(np.int32), len(seen))
    tying = tie(shape, counts, sums, seen.astype(np.int64), state_count, tones_first=shape[2] > STRESSES)
    states = _states(phones, tying.ravel()[untied.tying])
    contexts = _contexts(graphs, clips, states, _means(features, _tied(contexts, states), states))

    labels = np.full(len(corpus.pcm), UNKNOWN, np.int32)
    labels[rows] = _tied(contexts, states)
    frames = np.bincount(labels[labels != UNKNOWN], minlength=max(state_count, len(states.log_prior))) + 1
    return Alignment(labels, np.array(phones), states.tying, np.log(frames / frames.sum()).astype(np.float32))
