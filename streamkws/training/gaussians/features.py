"""Computes the cepstra of all transcribed speech twice: as it was recorded, and augmented.

The two versions keep time with each other, so the clean one is aligned, and both are learned.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from streamkws.acoustic.cepstra import DELAY, FEATURES, CepstrumStream, FrontEnd
from streamkws.acoustic.features import FRAME, HOP, log_mel_of_clip
from streamkws.arrays import Floats
from streamkws.files import replacing
from streamkws.progress import with_progress
from streamkws.training.data.augmentation import WARPS
from streamkws.training.data.corpus import Corpus, PackedClip

PER_ROW = FRAME // HOP  # frames in a row of the corpus
STREAM_CLIPS = 3  # that share a stream and a channel, so that the running mean is both fresh and settled
LEAD_ROWS = 20  # the mean length of the silence before a clip, where the pause learns noise
GAIN_DB = 4.0  # the deviation of the clips' levels within a stream
MEAN_CLIPS = 100
Augmentation = Callable[[Floats, Generator], Floats]


@dataclass(frozen=True)
class TrainingCepstra:
    """The clean and the augmented cepstra of every transcribed clip."""

    features: np.typing.NDArray[np.float16]  # (2, frames, FEATURES): clean and augmented
    spans: list[slice]  # each clip's frames, with the silence before it

    def clean(self, clip: int) -> Floats:
        return self.features[0, self.spans[clip]].astype(np.float32)

    def both(self, clip: int) -> Floats:
        return self.features[:, self.spans[clip]].astype(np.float32)


def with_first_mean(front_end: FrontEnd, corpus: Corpus, clips: Sequence[PackedClip]) -> FrontEnd:
    stream, means = CepstrumStream(front_end), []
    for clip in clips[:: 1 + len(clips) // MEAN_CLIPS]:
        stream.advance(log_mel_of_clip(corpus.samples(clip.span)))
        means.append(stream.mean.copy())
    return front_end._replace(first_mean=np.mean(means[len(means) // 5 :], axis=0))


def cepstra_of(
    corpus: Corpus,
    clips: Sequence[PackedClip],
    front_end: FrontEnd,
    augment: Augmentation,
    path: Path,
    threads: int,
) -> TrainingCepstra:
    """Computes the cepstra and stores them at `path`, unless they are there already."""
    leads = np.random.default_rng(0).exponential(LEAD_ROWS, len(clips)).astype(int).tolist()
    lengths = [PER_ROW * (lead + clip.frames) for lead, clip in zip(leads, clips, strict=True)]
    edges = np.cumsum([0, *lengths]).tolist()

    def record(features: np.typing.NDArray[np.float16], first: int) -> None:
        rng, stop = np.random.default_rng([1, first]), min(first + STREAM_CLIPS, len(clips))
        parts = []
        for clip, lead in zip(clips[first:stop], leads[first:stop], strict=True):
            gain = np.float32(0.4 * 10 ** (rng.normal(0, GAIN_DB) / 20))
            parts += [np.zeros(lead * FRAME, np.float32), corpus.samples(clip.span) * gain]
        samples = np.concatenate([*parts, np.zeros(DELAY * HOP, np.float32)])
        versions = (samples, 1.0), (augment(samples, rng), WARPS[rng.integers(len(WARPS))])
        for kept, (version, warp) in zip(features, versions, strict=True):
            kept[edges[first] : edges[stop]] = CepstrumStream(front_end).advance(
                log_mel_of_clip(version, warp)
            )

    if not path.exists():
        firsts = range(0, len(clips), STREAM_CLIPS)
        with replacing(path) as unfinished, ThreadPoolExecutor(threads) as pool:
            stored = np.lib.format.open_memmap(unfinished, "w+", np.float16, (2, edges[-1], FEATURES))
            list(with_progress("cepstra", pool.map(partial(record, stored), firsts), len(firsts)))
            stored.flush()
            del stored  # Windows cannot rename a file that is mapped
    return TrainingCepstra(np.asarray(np.load(path, mmap_mode="r")), list(map(slice, edges, edges[1:])))
