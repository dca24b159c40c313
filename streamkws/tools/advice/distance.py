"""How alike pronunciations sound to a model: an edit distance, in phones."""

from collections.abc import Sequence

import numpy as np

from streamkws.arrays import Floats, Ints
from streamkws.jit import kernel
from streamkws.model.folder import Model
from streamkws.search.graph import Word

CHEAPEST_SWAP = 0.5  # of the two phones that the model confuses most; the two least alike cost 1.5


class PronunciationIndex:
    """Pronunciations, as states, among which to find the near ones."""

    def __init__(self, model: Model, words: Sequence[Word]) -> None:
        self._states, self._swaps = model.states, _swap_costs(model)
        per_phone = model.states.per_phone
        self._phones = self._phones_of([state for word in words for state in word])
        self._starts = np.cumsum([0, *(len(word) // per_phone for word in words)], dtype=np.int32)

    def near(self, word: Word) -> dict[int, float]:
        """The distance to each that differs by any one phone, or by two that are alike or in a long word."""
        phones = self._phones_of(word)
        limit = min(max(len(phones) / 3, CHEAPEST_SWAP + 1), 2.0)
        distances = _distances(phones, self._phones, self._starts, self._swaps, limit)
        return {int(at): float(distances[at]) for at in np.flatnonzero(distances <= limit)}

    def _phones_of(self, states: Sequence[int]) -> Ints:
        return self._states.phone_of[np.array(states[:: self._states.per_phone], np.int64)]


def _swap_costs(model: Model) -> Floats:
    """By the rank of each pair of phones, since models differ in how sharp their logits are."""
    phone_of, count = model.states.phone_of, len(model.states.phones)
    members = phone_of == np.arange(count)[:, None]
    shares = members * np.exp(model.states.log_prior)
    shares /= shares.sum(axis=1, keepdims=True) + 1e-30
    logits = shares @ model.typical_logits @ shares.T
    apart = np.diag(logits)[:, None] - logits
    apart += apart.T
    costs = CHEAPEST_SWAP + np.searchsorted(np.sort(apart, axis=None), apart) / apart.size
    np.fill_diagonal(costs, 0)
    return np.asarray(costs, np.float32)


@kernel
def _distances(word: Ints, others: Ints, starts: Ints, swaps: Floats, limit: float) -> Floats:
    """Infinite for those that are plainly beyond the limit."""
    distances = np.full(len(starts) - 1, np.inf, np.float32)
    row = np.empty(len(word) + 1, np.float32)
    for number in range(len(distances)):
        if abs(starts[number + 1] - starts[number] - len(word)) > limit:
            continue
        for i in range(len(row)):
            row[i] = i
        for at in range(starts[number], starts[number + 1]):
            diagonal = row[0]
            row[0] += 1
            least = row[0]
            for i in range(len(word)):
                swapped, diagonal = diagonal + swaps[word[i], others[at]], row[i + 1]
                row[i + 1] = min(swapped, diagonal + 1, row[i] + 1)
                least = min(least, row[i + 1])
            if least > limit:
                break
        else:
            distances[number] = row[-1]
    return distances
