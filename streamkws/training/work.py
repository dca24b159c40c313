"""The work folder holds each step's result whole or not at all, so training can be stopped at any moment."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from streamkws.acoustic.states import States
from streamkws.arrays import Bytes
from streamkws.model.folder import Model
from streamkws.model.storage import read_arrays
from streamkws.text.language import Language
from streamkws.text.lexicon import Lexicon
from streamkws.text.pronounce import language_of
from streamkws.training.data.augmentation import Augmenter
from streamkws.training.data.corpus import HELD_OUT, SPEECH, Corpus
from streamkws.training.data.held_out import HeldOutSpeech
from streamkws.training.data.labels import Labels
from streamkws.training.data.transcripts import Alignment, TranscribedClip, transcripts_of
from streamkws.training.data.vocabulary import count_words
from streamkws.training.sizes import RecipeSizes


@dataclass(frozen=True)
class WorkFolder:
    """A training's work folder, from which each step reads what the earlier steps have made."""

    folder: Path
    target: Path  # the model folder, which holds the lexicon from the start
    sizes: RecipeSizes
    start: Path | None = None  # a model to go on from, which is also the teacher
    pretrained: Path | None = None  # a model of other phones, whose networks are the start of the new ones

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.folder)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.target)

    @cached_property
    def language(self) -> Language:
        return language_of(self.lexicon)

    @cached_property
    def transcripts(self) -> list[TranscribedClip]:
        return transcripts_of(self.corpus.of(SPEECH, HELD_OUT), self.language)

    @cached_property
    def augmenter(self) -> Augmenter:
        return Augmenter(self.corpus, self.sizes.noises)

    def word_counts(self) -> dict[str, int]:
        sentences = (self.folder / "text.txt").read_text(encoding="utf-8").splitlines()
        return count_words(
            sentences + [clip.text for clip in self.corpus.of(SPEECH)], self.language, self.states()
        )

    def whisper(self) -> Bytes:
        return np.asarray(np.load(self.folder / "whisper.npy", mmap_mode="r"))

    def alignment(self) -> Alignment:
        return read_arrays(self.folder / "alignment.npz", Alignment)

    def states(self) -> States:
        if self.start:
            return Model.load(self.start).states
        alignment = self.alignment()
        return States(tuple(alignment.phones.tolist()), alignment.tying, alignment.log_prior)

    def labels(self) -> Labels:
        return read_arrays(self.folder / "labels.npz", Labels)

    def held_out(self) -> HeldOutSpeech:
        return HeldOutSpeech(self.corpus, self.labels().word, self.lexicon)
