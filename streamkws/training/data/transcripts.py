"""Turns transcripts into graphs of states, with which their audio can be aligned."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.states import PAUSE, STATES_PER_PHONE, STRESSES, States
from streamkws.arrays import Floats, Ints
from streamkws.errors import InputError
from streamkws.search.graph import Graph, build_graph
from streamkws.text.language import Language
from streamkws.text.phones import Phones, unstressed
from streamkws.training.data.corpus import PackedClip

UNKNOWN = -1  # the label of a frame without an alignment


class Alignment(NamedTuple):
    """The tied states, with the state of each frame by forced alignment."""

    labels: Ints  # a state for each frame of the corpus, or UNKNOWN
    phones: np.typing.NDArray[np.str_]
    tying: Ints
    log_prior: Floats


@dataclass(frozen=True)
class TranscribedClip:
    """A clip whose transcript can be pronounced."""

    clip: PackedClip
    words: tuple[tuple[Phones, ...], ...]  # each word's pronunciations

    def graph(self, states: States) -> Graph:
        phrase = [list(dict.fromkeys(_states_of(states, way) for way in word)) for word in self.words]
        return build_graph([(0, phrase)], pause_at_ends=True)


_states_of = cache(States.of_word)


def transcripts_of(clips: Iterable[PackedClip], language: Language) -> list[TranscribedClip]:
    """Returns the clips whose text can be pronounced. The others get only the teacher's labels."""
    transcripts = []
    for clip in clips:
        with suppress(InputError):
            if words := language.transcribe(language.words_of(clip.text)):
                transcripts.append(TranscribedClip(clip, words))
    return transcripts


def untied_states(
    transcripts: Iterable[TranscribedClip], language: Language, positions: int = STATES_PER_PHONE
) -> States:
    """Gives each context a state of its own, whose number is the context's flat index in the table."""
    symbols = tuple({symbol for each in transcripts for word in each.words for way in word for symbol in way})
    phones = ("", *sorted(set(unstressed(symbols))))
    digits = [int(symbol[-1]) for symbol in language.lexicon.symbols if unstressed((symbol,)) != (symbol,)]
    shape = (len(phones), positions, max(STRESSES - 1, *digits, 0) + 1, len(phones), len(phones))
    phone, position, stress, left, right = np.indices(shape, np.int32, sparse=True)
    if language.syllabic:
        # A neighbour in another syllable counts as an edge, so it is all one where words are divided.
        is_final = np.array(list(map(language.is_vowel, phones)))
        left = np.where(is_final[phone] & ~is_final[left], left, PAUSE)
        right = np.where(is_final[phone], PAUSE, right)
    contexts = np.ravel_multi_index((phone, position, stress, left, right), shape).astype(np.int32)
    return States(phones, contexts, np.zeros(contexts.size, np.float32))
