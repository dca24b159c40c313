"""The hidden Markov states that the acoustic models score.

A phone has two states for a network, and three for Gaussian mixtures. Each is tied by its stress and by its
neighbours within the word; a word's edge counts as a neighbour, so states know where words begin and end,
yet never depend on the next word.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamkws.arrays import Floats, Ints
from streamkws.text.phones import unstressed

PAUSE = 0  # the state and the phone of everything that is not speech; as a neighbour, the word's edge
STATES_PER_PHONE = 2  # for a network
STRESSES = 3


@dataclass(frozen=True, eq=False)
class States:
    """The phones, and the table that ties them in each context to the states that a model scores."""

    phones: tuple[str, ...]  # without stress; phones[PAUSE] is empty
    tying: Ints  # (phone, position, stress, left phone, right phone) -> state
    log_prior: Floats  # (states,)

    @property
    def per_phone(self) -> int:
        return int(self.tying.shape[1])

    @cached_property
    def phone_of(self) -> Ints:
        """Each state's phone. States are numbered in the order of their phones."""
        phone_of = np.full(len(self.log_prior), len(self.phones) - 1, np.int32)  # spare outputs come last
        for phone, states in enumerate(self.tying):
            phone_of[states] = phone
        return phone_of

    @cached_property
    def _symbols(self) -> dict[str, tuple[int, int]]:
        digits = [("", 0), *((str(stress), stress) for stress in range(self.tying.shape[2]))]
        return {name + digit: (i, stress) for i, name in enumerate(self.phones) for digit, stress in digits}

    def lacks(self, phones: Iterable[str]) -> list[str]:
        """Returns those of these phones, stressed or not, that have no states."""
        return sorted(set(unstressed(tuple(phones))).difference(self.phones))

    def of_word(self, word: Sequence[str]) -> tuple[int, ...]:
        """Returns the states of phones such as ("K", "AE1", "T"), in order."""
        phones, stresses = zip(*(self._symbols[symbol] for symbol in word), strict=True)
        states = self.tying[phones, :, stresses, (PAUSE, *phones[:-1]), (*phones[1:], PAUSE)]
        return tuple(states.ravel().tolist())
