"""Labels every frame with the teacher's posteriors, and with its transcript's alignment where that fits."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import scipy.special

from streamkws.acoustic.states import States
from streamkws.arrays import Floats
from streamkws.progress import with_progress
from streamkws.search.graph import NO_WORD
from streamkws.search.viterbi import align
from streamkws.training.data.corpus import HELD_OUT, SPEECH, Corpus, PackedClip
from streamkws.training.data.transcripts import TranscribedClip

LIKELY_STATES = 10
TRANSCRIPT_WEIGHT = 0.5
PRIOR_WEIGHT = 0.6
WORST_FIT = -2.0  # a transcript whose path lies this far below each frame's best, on average, is wrong


class Labels(NamedTuple):
    """The likely states of each frame of the corpus, with their weights, and the frame's word."""

    states: np.typing.NDArray[np.int16]  # (frames, LIKELY_STATES)
    weights: np.typing.NDArray[np.float16]
    word: np.typing.NDArray[np.int16]  # the word's place in its clip's transcript, or NO_WORD

    def likeliest(self, frames: slice) -> np.typing.NDArray[np.int16]:
        states = self.states[frames]
        return np.asarray(states[np.arange(len(states)), self.weights[frames].argmax(axis=1)])


def label_corpus(
    corpus: Corpus,
    teacher: Callable[[PackedClip], Floats],
    states: States,
    transcripts: Sequence[TranscribedClip],
    threads: int,
) -> Labels:
    """Labels all of the speech. `teacher` gives a clip's logits (frames, states)."""
    size = (len(corpus.pcm), LIKELY_STATES)
    labels = Labels(np.zeros(size, np.int16), np.zeros(size, np.float16), np.full(size[0], NO_WORD, np.int16))
    transcript_of = {transcript.clip: transcript for transcript in transcripts}

    def label(clip: PackedClip) -> None:
        log_posterior = scipy.special.log_softmax(teacher(clip), axis=1)
        posterior = np.exp(log_posterior)
        if clip in transcript_of:
            graph = transcript_of[clip].graph(states)
            scores = log_posterior - PRIOR_WEIGHT * states.log_prior
            path, frames = align(graph, scores), np.arange(clip.frames)
            gaps = scores - scores.max(axis=1, keepdims=True)
            if path is not None and gaps[frames, graph.state[path]].mean() > WORST_FIT:
                posterior[frames, graph.state[path]] += TRANSCRIPT_WEIGHT / (1 - TRANSCRIPT_WEIGHT)
                labels.word[clip.span] = graph.word[path]
        likely = np.argpartition(-posterior, LIKELY_STATES, axis=1)[:, :LIKELY_STATES]
        weights = np.take_along_axis(posterior, likely, axis=1)
        labels.states[clip.span] = likely
        labels.weights[clip.span] = weights / weights.sum(axis=1, keepdims=True)

    clips = corpus.of(SPEECH, HELD_OUT)
    with ThreadPoolExecutor(threads) as pool:
        list(with_progress("labelling", pool.map(label, clips), len(clips)))
    return labels
