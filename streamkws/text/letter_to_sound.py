"""Guesses the pronunciation of a word with a joint-sequence n-gram (Bisani and Ney, 2008).

A graphone is one letter with the zero, one or two phones that it stands for. Words are read from their last
letter, since English stress and vowel length depend on what follows.
"""

import json
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamkws.arrays import Doubles, Ints, Longs
from streamkws.errors import InputError
from streamkws.text.phones import Phones, unstressed

FILE_NAME = "letter_to_sound.npz"
FORMAT = 1
EDGE = 0  # the graphone before and after every word
STEPS_PER_NAT = 12
BEAM_WIDTH = 24
SECOND_GUESS_RATIO = 0.3

# A word nearly always has one primary stress, which an n-gram cannot count. Indexed by 0, 1, 2 or more.
_STRESS_PRIOR = np.array([0.001, 1.0, 0.03])

Graphone = tuple[str, Phones]


@dataclass(frozen=True)
class LetterToSound:
    """An interpolated n-gram, P(g | h) = own(h, g) + backoff(h) P(g | h less its oldest graphone), as a trie.

    Node 0 is the empty history. A node's key is parent * len(graphones) + graphone, and keys are sorted.
    Costs are negative logs, in steps of 1 / STEPS_PER_NAT.
    """

    order: int
    graphones: tuple[Graphone, ...]
    keys: Ints
    own_costs: NDArray[np.uint8]
    backoff_costs: NDArray[np.uint8]

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / FILE_NAME
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if header["format"] != FORMAT:
                    raise ValueError(f"format {header['format']}, not {FORMAT}")
                graphones = tuple((letter, tuple(phones)) for letter, phones in header["graphones"])
                trie = arrays["keys"], arrays["own_costs"], arrays["backoff_costs"]
                return cls(header["order"], graphones, *trie)
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path}: cannot read the letter-to-sound model ({error}); check the model folder"
            ) from error

    def save(self, folder: Path) -> None:
        header = json.dumps({"format": FORMAT, "order": self.order, "graphones": self.graphones})
        np.savez(
            folder / FILE_NAME,
            header=np.frombuffer(header.encode(), np.uint8),
            keys=self.keys,
            own_costs=self.own_costs,
            backoff_costs=self.backoff_costs,
        )

    def guess(self, word: str) -> tuple[Phones, ...]:
        """Returns the likeliest phones for a word of a to z and apostrophes, and the next if it is close."""
        likeliest: dict[Phones, Phones] = {}
        mass: dict[Phones, float] = defaultdict(float)
        for phones, probability in self._search(word):
            if phones:
                mass[likeliest.setdefault(unstressed(phones), phones)] += probability
        best = sorted(mass, key=mass.__getitem__, reverse=True)[:2]
        return tuple(phones for phones in best if mass[phones] >= SECOND_GUESS_RATIO * mass[best[0]])

    def _search(self, word: str) -> list[tuple[Phones, float]]:
        """Returns the paths that survive a beam search, best first, with their relative probabilities."""
        empty = np.full((1, self.order), -1, np.int32)
        empty[:, 0] = 0
        histories = self._extend(empty, np.array([EDGE]))[1][:, 0]
        weights = np.ones(1)
        primaries = np.zeros(1, np.int64)
        paths = np.zeros((1, 0), np.int64)
        for choices in [*(self._choices[letter] for letter in reversed(word)), np.array([EDGE])]:
            probabilities, extended = self._extend(histories, choices)
            counts = np.minimum(primaries[:, None] + self._primaries[choices], 2)
            joint = weights[:, None] * probabilities
            # The primary stress may be yet to come until the word's edge.
            outlook = joint * _STRESS_PRIOR[counts if choices[0] == EDGE else np.maximum(counts, 1)]
            kept = np.unravel_index(np.argsort(-outlook, axis=None, kind="stable")[:BEAM_WIDTH], joint.shape)
            histories, primaries, weights = extended[kept], counts[kept], joint[kept] / joint.max()
            paths = np.column_stack([choices[kept[1]], paths[kept[0]]])
        spoken = [tuple(phone for g in path for phone in self.graphones[g][1]) for path in paths.tolist()]
        return list(zip(spoken, (weights * _STRESS_PRIOR[primaries]).tolist(), strict=True))

    def _extend(self, histories: Ints, choices: Longs) -> tuple[Doubles, Ints]:
        """Returns P(choice | history) as (paths, choices), and new histories as (paths, choices, order).

        `histories[p, n]` is the node of path p's last n graphones, or -1 where the trie lacks it.
        """
        known = histories >= 0
        wanted = (histories[known][:, None] * len(self.graphones) + choices).astype(np.int32)
        found = np.minimum(np.searchsorted(self.keys, wanted), len(self.keys) - 1)
        nodes = np.full((*histories.shape, len(choices)), -1, np.int32)
        nodes[known] = np.where(self.keys[found] == wanted, found, -1)

        backoff_costs = np.where(known, self.backoff_costs[histories], 0).astype(np.float64)
        from_longer = backoff_costs.sum(axis=1, keepdims=True) - backoff_costs.cumsum(axis=1)
        terms = np.exp(-(self.own_costs[nodes] + from_longer[:, :, None]) / STEPS_PER_NAT)
        extended = np.zeros_like(nodes)
        extended[:, 1:] = nodes[:, :-1]
        return terms.sum(axis=1, where=nodes >= 0), extended.transpose(0, 2, 1)

    @cached_property
    def _choices(self) -> dict[str, Longs]:
        letters = np.array([letter for letter, _ in self.graphones])
        return {letter: np.flatnonzero(letters == letter) for letter in set(letters.tolist())}

    @cached_property
    def _primaries(self) -> Longs:
        return np.array([sum(phone.endswith("1") for phone in phones) for _, phones in self.graphones])
