"""From an acoustic model's logits to the scores that the searches add up, and to posteriors."""

import numpy as np

from streamkws.acoustic.states import States
from streamkws.arrays import Floats, Ints
from streamkws.jit import kernel


class StateScorer:
    """Turns logits into scaled likelihoods by the states' priors, or into log posteriors."""

    def __init__(self, states: States, prior_weight: float, back_off: float) -> None:
        self._offset = -prior_weight * states.log_prior
        self._phone_of = states.phone_of
        self._phone_start = np.searchsorted(states.phone_of, range(len(states.phones) + 1)).astype(np.int32)
        self._back_off = back_off

    def scores(self, logits: Floats) -> Floats:
        """Returns log likelihoods (frames, states), relative to each frame's best.

        A state scores at worst `back_off` below its phone's best, since an unusual word may put a phone
        in a context that the model has never heard.
        """
        return _scores(logits, self._offset, self._phone_start, self._back_off)

    def by_phone(self, scores: Floats) -> Floats:
        """Returns the score of each phone's best state (frames, phones)."""
        return np.maximum.reduceat(scores, self._phone_start[:-1], axis=1)

    def log_posteriors(self, logits: Floats, states: Ints) -> tuple[Floats, Floats, Floats]:
        """Returns each frame's log posteriors of its given state, that state's phone and its best state."""
        logits = np.maximum(logits - logits.max(axis=1, keepdims=True), -60)
        by_phone = np.add.reduceat(np.exp(logits), self._phone_start[:-1], axis=1)
        frames, log_total = np.arange(len(logits)), np.log(by_phone.sum(axis=1))
        of_phone = np.log(by_phone[frames, self._phone_of[states]])
        return logits[frames, states] - log_total, of_phone - log_total, -log_total


@kernel
def _scores(logits: Floats, offset: Floats, phone_start: Ints, back_off: float) -> Floats:
    scores = np.empty_like(logits)
    best = np.empty(len(phone_start) - 1, np.float32)
    for frame in range(len(scores)):
        row = scores[frame]
        for state in range(len(row)):
            row[state] = logits[frame, state] + offset[state]
        for phone in range(len(best)):
            top = np.float32(-np.inf)
            for state in range(np.uint64(phone_start[phone]), np.uint64(phone_start[phone + 1])):
                top = row[state] if row[state] > top else top
            best[phone] = top
        top = best.max()
        for phone in range(len(best)):
            floor = best[phone] - np.float32(back_off)
            for state in range(np.uint64(phone_start[phone]), np.uint64(phone_start[phone + 1])):
                row[state] = (row[state] if row[state] > floor else floor) - top
    return scores
