"""Finds the one sequence of phones that best explains several recordings."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.states import PAUSE, States
from streamkws.arrays import Floats
from streamkws.text.lexicon import Lexicon
from streamkws.text.phones import Phones, unstressed

BEAM = 12  # wider is slower, and finds sequences that start badly
MOST_PHONES = 80
FILLER_COST = 0.3  # a frame, for speech that a hypothesis has yet to explain
_EDGE = 0  # the symbol between words, and at both ends

WordPhones = tuple[Phones, ...]


class _Prefix(NamedTuple):
    symbols: tuple[int, ...]  # the last has no frames yet, since its states depend on the one after it
    log_prior: float
    so_far: Floats  # (recordings, frames + 1): the best score with which the others fill so many frames


class PhoneSearch:
    """A beam search that adds one phone at a time, and aligns it anew with each recording.

    Its prior is how often one phone follows another in the lexicon, so it keeps to what the language allows.
    """

    def __init__(self, states: States, lexicon: Lexicon) -> None:
        words = [way for _, ways in lexicon for way in ways]
        pairs = Counter(itertools.pairwise(itertools.chain([""], *((*word, "") for word in words))))
        self._names = sorted({name for name, _ in pairs if unstressed((name,))[0] in states.phones})
        counts = np.array([[pairs[first, second] for second in self._names] for first in self._names])
        with np.errstate(divide="ignore"):
            self._log_bigram = np.log(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
        bare = unstressed(tuple(self._names))
        self._phones = np.array([states.phones.index(name) for name in bare])
        stresses = [int(name[len(phone) :] or 0) for name, phone in zip(self._names, bare, strict=True)]
        self._tying = states.tying[self._phones, :, stresses]  # (symbol, position, left phone, right phone)
        self._tying[_EDGE] = PAUSE

    def best(self, recordings: Sequence[Floats]) -> WordPhones | None:
        """Returns the likeliest phones, word by word, or None if none fit.

        Each recording is scores (frames, states), relative to each frame's best, with pause around.
        """
        scores = _padded(recordings)
        totals = np.pad(scores.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))  # (states, recordings, frames + 1)
        filler = np.maximum(scores[PAUSE], -FILLER_COST)
        rest = np.pad(filler[:, ::-1].cumsum(axis=1)[:, ::-1], ((0, 0), (0, 1)))
        # The last symbol is tried with whichever right neighbour suits each frame.
        open_ended: dict[int, Floats] = {}
        beam = [_Prefix((_EDGE,), 0.0, np.where(np.arange(totals.shape[2]), -np.inf, 0 * rest))]
        best: tuple[float, tuple[int, ...]] = (-np.inf, ())
        for _ in range(MOST_PHONES):
            longer = []
            for symbols, log_prior, so_far in beam:
                last, left = symbols[-1], self._phones[symbols[-2:][0]]
                following = np.flatnonzero(np.isfinite(self._log_bigram[last]))
                priors = log_prior + self._log_bigram[last, following]
                filled = np.broadcast_to(so_far, (len(following), *so_far.shape))
                if last == _EDGE:
                    filled = np.maximum(filled, _through(filled, totals[PAUSE]))
                else:
                    for states in self._tying[last, :, left][:, self._phones[following]]:
                        filled = _through(filled, totals[states])
                if (phone := self._phones[last]) not in open_ended:
                    open_ended[phone] = self._open_ended(scores, phone)
                ahead = filled
                for position in open_ended[phone]:
                    ahead = _through(ahead, position[following])
                if following[0] == _EDGE:
                    ahead[0] = np.maximum(filled[0], _through(filled[0], totals[PAUSE]))
                    best = max(best, (float(priors[0] + ahead[0, :, -1].sum()), symbols))
                hopes = priors + (ahead + rest).max(axis=2).sum(axis=1)
                for at in np.argsort(-hopes)[:BEAM]:
                    longer.append((hopes[at], _Prefix((*symbols, following[at]), priors[at], filled[at])))
            longer.sort(key=lambda each: -each[0])
            if not (beam := [hypothesis for hope, hypothesis in longer[:BEAM] if hope > best[0]]):
                break
        runs = itertools.groupby((self._names[symbol] for symbol in best[1]), bool)
        return tuple(tuple(word) for is_word, word in runs if is_word) if np.isfinite(best[0]) else None

    def _open_ended(self, scores: Floats, left: int) -> Floats:
        """Returns running totals (position, symbol, recordings, frames + 1) for any right neighbour."""
        states = self._tying[:, :, left].swapaxes(0, 1)
        best = np.array([[scores[np.unique(own)].max(axis=0) for own in position] for position in states])
        return np.pad(best.cumsum(axis=3), ((0, 0), (0, 0), (0, 0), (1, 0)))


def _padded(recordings: Sequence[Floats]) -> Floats:
    """Stacks the recordings as (states, recordings, frames), and pads the short ones with pause."""
    padded = np.full((recordings[0].shape[1], len(recordings), max(map(len, recordings))), -10, np.float32)
    padded[PAUSE] = 0
    for number, scores in enumerate(recordings):
        padded[:, number, : len(scores)] = scores.T
    return padded


def _through(before: Floats, totals: Floats) -> Floats:
    """Adds one or more frames in a state: after[t] = max over s < t of before[s] + totals[t] - totals[s]."""
    after = np.full(before.shape, -np.inf, np.float32)
    after[..., 1:] = np.maximum.accumulate(before - totals, axis=-1)[..., :-1] + totals[..., 1:]
    return after
