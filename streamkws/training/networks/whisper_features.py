"""Computes Whisper's features for the teacher, and stores them standardised, as one byte each."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from streamkws.acoustic.features import log_mel_of_clip
from streamkws.arrays import Floats
from streamkws.files import replacing
from streamkws.progress import with_progress
from streamkws.training.data.corpus import HELD_OUT, SPEECH, Corpus, PackedClip
from streamkws.verifier.verifier import FEATURES, LONGEST_FRAMES, Encoder

STEPS_PER_DEVIATION = 24


def encode_clip(encoder: Encoder, samples: Floats, longest_frames: int = LONGEST_FRAMES) -> Floats:
    spectra = log_mel_of_clip(samples)
    parts = np.array_split(spectra.reshape(-1, 2, spectra.shape[1]), 1 + len(spectra) // 2 // longest_frames)
    return np.concatenate([encoder.encode(np.concatenate(part)) for part in parts])


def encode_corpus(corpus: Corpus, encoder: Encoder, folder: Path, threads: int) -> None:
    """Writes `whisper.npy`, a row for each frame of the corpus, and the `moments.npy` that standardise it."""
    clips = sorted(corpus.of(SPEECH, HELD_OUT), key=lambda clip: not clip.text)

    def features(clip: PackedClip) -> Floats:
        return encode_clip(encoder, corpus.samples(clip.span))

    sample = np.concatenate([features(clip) for clip in clips[:: 1 + len(clips) // 100]])
    mean, deviation = moments = np.array([sample.mean(axis=0), sample.std(axis=0)])
    stored = np.lib.format.open_memmap(folder / "whisper.npy", "w+", np.int8, (len(corpus.pcm), FEATURES))

    def store(clip: PackedClip) -> None:
        stored[clip.span] = np.rint((features(clip) - mean) * (STEPS_PER_DEVIATION / deviation)).clip(
            -127, 127
        )

    with ThreadPoolExecutor(threads) as pool:
        list(with_progress("encoding", pool.map(store, clips), len(clips)))
    stored.flush()
    with replacing(folder / "moments.npy") as unfinished:
        np.save(unfinished, moments)
