"""Train a model folder's letter-to-sound model on its lexicon, or measure the recipe on held-out words."""

import argparse
import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamkws.arrays import Doubles, Flags, Longs
from streamkws.jit import kernel
from streamkws.text.letter_to_sound import EDGE, STEPS_PER_NAT, Graphone, LetterToSound
from streamkws.text.lexicon import Lexicon
from streamkws.text.phones import CONSONANTS, VOWELS, Phones, unstressed

ORDER = 8
MAX_NGRAMS = 660_000  # six bytes each
MIN_GRAPHONE_COUNT = 4  # rarer ones come from abbreviations and from mistakes in the dictionary
ALIGNMENT_PASSES = 8
HELD_OUT_EVERY = 20

LETTERS = "'abcdefghijklmnopqrstuvwxyz"
_PHONE_INDEX = {phone: index for index, phone in enumerate(CONSONANTS + VOWELS, 1)}

LexiconEntry = tuple[str, tuple[Phones, ...]]


@kernel
def _align_pass(
    letters: Longs, phones: Longs, offsets: Longs, emission: Doubles, counts: Doubles, spans: Longs
) -> None:
    """Makes one expectation step of aligning each letter with zero, one or two phones.

    Word w runs from `offsets[w]` to `offsets[w + 1]`, each a pair of (letter, phone) offsets. `emission` is
    P(first phone, second phone | letter), where 0 means no phone; expected counts are added to `counts`.
    `spans` receives the number of phones of each letter on the best path.
    """
    for w in range(len(offsets) - 1):
        word = letters[offsets[w, 0] : offsets[w + 1, 0]]
        sound = phones[offsets[w, 1] : offsets[w + 1, 1]]
        n, m = len(word), len(sound)
        backward = np.zeros((n + 1, m + 1))
        best = np.zeros((n + 1, m + 1))
        best_span = np.zeros((n, m + 1), np.int64)
        backward[n, m] = best[n, m] = 1.0
        for i in range(n - 1, -1, -1):
            for j in range(m + 1):
                for k in range(min(2, m - j) + 1):
                    p = emission[word[i], sound[j] if k > 0 else 0, sound[j + 1] if k > 1 else 0]
                    backward[i, j] += p * backward[i + 1, j + k]
                    # The margin keeps rounding from deciding which of two equal letters is silent.
                    if p * best[i + 1, j + k] > best[i, j] * (1 + 1e-9):
                        best[i, j], best_span[i, j] = p * best[i + 1, j + k], k
        forward = np.zeros((n + 1, m + 1))
        forward[0, 0] = 1.0 / backward[0, 0]
        used = 0
        for i in range(n):
            spans[offsets[w, 0] + i] = best_span[i, used]
            used += best_span[i, used]
            for j in range(m + 1):
                for k in range(min(2, m - j) + 1):
                    cell = word[i], sound[j] if k > 0 else 0, sound[j + 1] if k > 1 else 0
                    forward[i + 1, j + k] += forward[i, j] * emission[cell]
                    counts[cell] += forward[i, j] * emission[cell] * backward[i + 1, j + k]


def align(entries: Sequence[LexiconEntry]) -> list[list[Graphone]]:
    """Cuts every pronunciation into graphones, by expectation-maximisation."""
    pairs = [(word, phones) for word, sounds in entries for phones in sounds if len(phones) <= 2 * len(word)]
    letters = np.array([LETTERS.index(letter) for word, _ in pairs for letter in word])
    sounds = np.array([_PHONE_INDEX[phone] for _, phones in pairs for phone in unstressed(phones)])
    offsets = np.cumsum([(0, 0), *((len(word), len(phones)) for word, phones in pairs)], axis=0)
    spans = np.zeros_like(letters)
    emission = np.ones((len(LETTERS), len(_PHONE_INDEX) + 1, len(_PHONE_INDEX) + 1))
    emission[:, :, 1:] = 0.1  # or EM settles on pairs of phones next to silent letters
    for _ in range(ALIGNMENT_PASSES):
        counts = np.full_like(emission, 1e-6)
        _align_pass(letters, sounds, offsets, emission, counts, spans)
        emission = counts / counts.sum(axis=(1, 2), keepdims=True)

    stressed = tuple(phone for _, phones in pairs for phone in phones)
    cuts = zip(letters.tolist(), spans.tolist(), spans.cumsum().tolist(), strict=True)
    graphones = [(LETTERS[letter], stressed[end - span : end]) for letter, span, end in cuts]
    return [graphones[start:end] for start, end in pairwise(offsets[:, 0])]


@dataclass(frozen=True)
class _NgramLevel:
    """The distinct n-grams of one length, sorted. `parent` and `suffix` index the level below."""

    parent: Longs  # without its newest graphone
    suffix: Longs  # without its oldest
    graphone: Longs
    count: Longs


def _count(sequences: Sequence[Sequence[int]], vocabulary: int) -> list[_NgramLevel]:
    stream = np.array([graphone for sequence in sequences for graphone in (EDGE, *sequence, EDGE)])
    depth = np.array([index for sequence in sequences for index in range(len(sequence) + 2)])
    ending_at = np.zeros_like(stream)
    levels = []
    for length in range(1, ORDER + 1):
        ends = np.flatnonzero(depth >= max(length - 1, 1))
        keys, first, inverse, count = np.unique(
            ending_at[ends - 1] * vocabulary + stream[ends],
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        levels.append(_NgramLevel(keys // vocabulary, ending_at[ends[first]], keys % vocabulary, count))
        ending_at[ends] = inverse
    return levels


def _discounts(counts: Longs) -> Doubles:
    """Returns modified Kneser-Ney discounts for counts of 0, 1, 2 and more (Chen and Goodman, 1998)."""
    n = np.bincount(counts, minlength=5)[1:5] + 1.0
    r = np.arange(1, 4)
    estimates = r - (r + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
    return np.append(0.0, np.clip(estimates, 0.1, r - 0.02))


def _smooth(levels: Sequence[_NgramLevel], kept: Sequence[Flags]) -> list[tuple[Doubles, Doubles]]:
    """Returns, for each level, its n-grams' own probabilities and their histories' backoff weights.

    A kept n-gram counts once towards its suffix, as in Kneser-Ney; a pruned one hands down its whole count
    (Siivola, Hirsimäki and Virpioja, 2007).
    """
    smoothed = []
    for n, level in enumerate(levels):
        counts = level.count.copy()
        if n + 1 < len(levels):
            above = levels[n + 1]
            np.subtract.at(counts, above.suffix[kept[n + 1]], above.count[kept[n + 1]] - 1)
        histories = len(levels[n - 1].count) if n else 1
        totals = np.bincount(level.parent, counts, histories)
        own = kept[n] * (counts - _discounts(counts)[np.minimum(counts, 3)]) / totals[level.parent]
        smoothed.append((own, np.ones(histories) - np.bincount(level.parent, own, histories)))
    return smoothed


def _prune(levels: Sequence[_NgramLevel]) -> list[Flags]:
    """Marks the MAX_NGRAMS n-grams that add most to the likelihood of the training words."""
    gains = []
    lower = np.array([1 / len(levels[0].count)])
    everything = [np.ones(len(level.count), bool) for level in levels]
    for level, (own, backoff) in zip(levels, _smooth(levels, everything), strict=True):
        probability = own + backoff[level.parent] * lower[level.suffix]
        gains.append(
            level.count * np.log(probability / ((own + backoff[level.parent]) * lower[level.suffix]))
        )
        lower = probability
    gains[0][:] = np.inf
    for n in range(len(levels) - 1, 0, -1):
        np.maximum.at(gains[n - 1], levels[n].parent, gains[n])  # the trie reaches an n-gram by its parent
    ranked = np.sort(np.concatenate(gains))[::-1]
    floor = ranked[MAX_NGRAMS] if len(ranked) > MAX_NGRAMS else -np.inf
    return [gain > floor for gain in gains]


def _costs(probabilities: Sequence[Doubles]) -> NDArray[np.uint8]:
    steps = np.rint(-STEPS_PER_NAT * np.log(np.concatenate(probabilities)))
    return np.asarray(np.minimum(steps, 255), np.uint8)


def train(aligned: Sequence[Sequence[Graphone]]) -> LetterToSound:
    counts = Counter(graphone for word in aligned for graphone in word)
    usable = [word for word in aligned if all(counts[graphone] >= MIN_GRAPHONE_COUNT for graphone in word)]
    graphones: tuple[Graphone, ...] = (("", ()), *sorted({graphone for word in usable for graphone in word}))
    index = {graphone: number for number, graphone in enumerate(graphones)}
    levels = _count([[index[graphone] for graphone in reversed(word)] for word in usable], len(graphones))
    kept = _prune(levels)
    smoothed = _smooth(levels, kept)

    keys, owns, backoffs = [np.array([-1])], [np.ones(1)], [np.ones(1)]
    nodes = np.zeros(1, np.int64)
    for n, (level, mask) in enumerate(zip(levels, kept, strict=True)):
        keys.append((nodes[level.parent] * len(graphones) + level.graphone)[mask])
        owns.append(smoothed[n][0][mask])
        backoffs.append(smoothed[n + 1][1][mask] if n + 1 < ORDER else np.ones(mask.sum()))
        nodes = nodes[-1] + mask.cumsum()
    return LetterToSound(
        ORDER, graphones, np.concatenate(keys).astype(np.int32), _costs(owns), _costs(backoffs)
    )


def edit_distance(a: Phones, b: Phones) -> int:
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(above[j] + (x != y), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def evaluate(model: LetterToSound, entries: Sequence[LexiconEntry]) -> dict[str, float]:
    """Returns error rates in per cent, with each word against the nearest of its listed pronunciations."""
    guessed = [(model.guess(word) or ((),), truths) for word, truths in entries]
    figures = {"words with a second guess": 100 * sum(len(g) > 1 for g, _ in guessed) / len(guessed)}
    conditions: list[tuple[str, int, Callable[[Phones], Phones]]] = [
        ("first guess, without stress", 1, unstressed),
        ("first guess, with stress", 1, tuple),
        ("better guess, without stress", 2, unstressed),
    ]
    for name, offered, view in conditions:
        nearest = [
            min((edit_distance(view(g), view(t)), len(t)) for g in guesses[:offered] for t in truths)
            for guesses, truths in guessed
        ]
        errors, lengths = np.transpose(nearest)
        figures[f"phone error rate, {name}"] = 100 * errors.sum() / lengths.sum()
        figures[f"word error rate, {name}"] = 100 * np.count_nonzero(errors) / len(errors)
    return figures


def is_held_out(word: str) -> bool:
    return zlib.crc32(word.encode()) % HELD_OUT_EVERY == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a model folder with a lexicon")
    parser.add_argument(
        "--evaluate",
        action="store_true",
        help=f"hold out one word in {HELD_OUT_EVERY}, print the error rates on those, and write nothing",
    )
    arguments = parser.parse_args()
    entries = [entry for entry in Lexicon(arguments.folder) if re.fullmatch(f"[{LETTERS}]+", entry[0])]
    training = [entry for entry in entries if not (arguments.evaluate and is_held_out(entry[0]))]
    model = train(align(training))
    if not arguments.evaluate:
        model.save(arguments.folder)
        return
    held_out = [entry for entry in entries if is_held_out(entry[0])]
    print(f"{len(held_out)} of {len(entries)} words held out")
    for name, percent in evaluate(model, held_out).items():
        print(f"{percent:6.2f} %  {name}")


if __name__ == "__main__":
    main()
