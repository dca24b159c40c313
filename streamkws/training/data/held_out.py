"""Draws keywords and isolated phrases from the held-out speech, and knows where its words are said."""

import bisect
import difflib
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.random import Generator

from streamkws.acoustic.features import FRAME_S
from streamkws.acoustic.window import SPECTRA_LEAD_S
from streamkws.arrays import Floats, Longs
from streamkws.corpora.occurrences import Occurrence
from streamkws.pipeline.endpointer import CLOSING_S
from streamkws.search.graph import NO_WORD
from streamkws.text.lexicon import Lexicon
from streamkws.text.phones import unstressed
from streamkws.text.pronounce import language_of
from streamkws.training.data.augmentation import GAP, Augmenter, spliced, telephone
from streamkws.training.data.corpus import HELD_OUT, Corpus

SEGMENT_FRAMES = 500  # that share one room, noise and line
AUGMENTED_SHARE = 0.3
MOST_OCCURRENCES = 60  # commoner words are no one's keywords
SHORTEST_FRAMES = 16  # a word that is shorter in running speech is much reduced
LONGEST_PAUSE_FRAMES = 15  # a longer one could end the utterance
WORD_SHARES = {1: 0.66, 2: 0.1, 3: 0.08, 4: 0.06, 6: 0.05, 9: 0.03, 12: 0.02}  # most lone words are too short
MOST_REPEATS = 6
FRAMES_BEFORE, FRAMES_AFTER = round(SPECTRA_LEAD_S / FRAME_S), round(2 * CLOSING_S / FRAME_S)


class HeldOutSpeech:
    """The held-out clips that fit their transcripts, joined into one recording with its words' times."""

    def __init__(self, corpus: Corpus, word_of_frame: np.typing.NDArray[np.int16], lexicon: Lexicon) -> None:
        self.corpus, self._lexicon = corpus, lexicon
        clips = [clip for clip in corpus.of(HELD_OUT) if (word_of_frame[clip.span] != NO_WORD).any()]
        self.rows = np.concatenate([np.r_[clip.span] for clip in clips])
        self.hours = len(self.rows) * FRAME_S / 3600
        words_of = language_of(lexicon).words_of
        self.words: list[str] = []
        self._starts: list[int] = []
        self._stops: list[int] = []
        for clip, offset in zip(clips, np.cumsum([0, *(clip.frames for clip in clips[:-1])]), strict=True):
            for index, word in enumerate(words_of(clip.text)):
                frames = offset + np.flatnonzero(word_of_frame[clip.span] == index)
                self.words.append(word)
                self._starts.append(int(frames[0]))
                self._stops.append(int(frames[-1]) + 1)
        self.sounds = cache(lambda word: set(map(unstressed, lexicon.lookup(word))))  # homophones share one

    def phones(self, phrase: str) -> int:
        """Counts a phrase's phones. The count is 0 if the lexicon lacks one of its words."""
        listed = [self._lexicon.lookup(word) for word in phrase.split()]
        return sum(len(ways[0]) for ways in listed) if all(listed) else 0

    def excerpt(self, at: int, length: int) -> tuple[str, Longs]:
        """Returns the text and the corpus's frames of `length` words, from word number `at` on."""
        rows = self.rows[self._starts[at] : self._stops[at + length - 1]]
        return " ".join(self.words[at : at + length]), rows

    def longest_pause(self, at: int, length: int) -> int:
        """Returns the frames in the longest pause within that excerpt."""
        inner = range(at + 1, at + length)
        return max((self._starts[word] - self._stops[word - 1] for word in inner), default=0)

    def keywords(self, count: int, common: Sequence[str], rng: Generator) -> list[str]:
        """Draws words and phrases that are said here, sound-alikes of them, and some that are not said."""

        def draw(pool: Counter[str], share: float, fewest_phones: int) -> list[str]:
            uncommon = (text for text, times in pool.items() if times <= MOST_OCCURRENCES)
            fit = [text for text in uncommon if self.phones(text) >= fewest_phones]
            if not fit:
                return []
            chance = np.array([pool[text] * min(self.phones(text), 6) ** 2 for text in fit], float)
            chosen = rng.choice(len(fit), min(int(count * share), len(fit)), False, chance / chance.sum())
            return [fit[index] for index in chosen]

        def said(length: int) -> Counter[str]:
            counts = Counter(" ".join(self.words[at : at + length]) for at in range(len(self.words)))
            return Counter({text: times for text, times in counts.items() if times > 1})

        def twin(phrase: str) -> str:
            words = phrase.split()
            at = int(rng.integers(len(words)))
            nearest = difflib.get_close_matches(words[at], common[:3000], 4, 0)
            alike = [word for word in nearest if word != words[at]]
            words[at] = alike[rng.integers(len(alike))] if alike else words[at]
            return " ".join(words)

        pairs = Counter(" ".join(pair) for pair in rng.choice(common[:3000], (count, 2)))
        phrases = draw(said(2), 0.16, 6) + draw(said(3), 0.1, 8)
        chosen = draw(said(1), 0.54, 2) + phrases + [twin(phrase) for phrase in phrases[::5]]
        return list(dict.fromkeys(chosen + draw(Counter(common), 0.1, 3) + draw(pairs, 0.05, 6)))

    def samples(self, augmenter: Augmenter, run: int) -> Iterator[Floats]:
        """Yields all of the speech in the conditions of this run."""
        rng = np.random.default_rng([2, run])
        for at in range(0, len(self.rows), SEGMENT_FRAMES):
            yield in_run_conditions(
                self.corpus.samples(self.rows[at : at + SEGMENT_FRAMES]), augmenter, run, rng
            )

    def occurrences(self, phrases: Sequence[str]) -> Iterator[Occurrence]:
        """Yields the places where the phrases are said.

        One does not count inside a longer word, as a homophone, or as the same letters spaced another way.
        """
        letters, offsets = "".join(self.words), [0, *itertools.accumulate(map(len, self.words))]
        by_sound = defaultdict(list)
        for at, word in enumerate(self.words):
            for sound in self.sounds(word):
                by_sound[sound].append((at, at + 1))
        for phrase in phrases:
            spans = {span for sound in self.sounds(phrase) for span in by_sound[sound]}
            for found in re.finditer(f"(?=({re.escape(phrase.replace(' ', ''))}))", letters):
                spans.add(
                    (bisect.bisect(offsets, found.start()) - 1, bisect.bisect_left(offsets, found.end(1)))
                )
            for first, stop in sorted(spans):
                start_s, end_s = self._starts[first] * FRAME_S, self._stops[stop - 1] * FRAME_S
                yield Occurrence(phrase, start_s, end_s, self.words[first:stop] == phrase.split())


def in_run_conditions(samples: Floats, augmenter: Augmenter, run: int, rng: Generator) -> Floats:
    """Adds a room and noise to some speech, and in odd runs passes all of it through a telephone line."""
    samples = (
        augmenter.apply(samples, rng, 0) if rng.random() < AUGMENTED_SHARE else samples * np.float32(0.4)
    )
    return telephone(samples, rng) if run % 2 else samples


def draw_phrases(speech: HeldOutSpeech, count: int, rng: Generator) -> Iterator[tuple[str, Longs]]:
    """Yields phrases that could be said in isolation, as commands are, each with its frames in the corpus."""
    drawn: Counter[str] = Counter()
    for at in rng.permutation(len(speech.words) - max(WORD_SHARES)).tolist():
        length = int(rng.choice(list(WORD_SHARES), p=list(WORD_SHARES.values())))
        text, rows = speech.excerpt(at, length)
        fits = len(rows) >= SHORTEST_FRAMES and speech.longest_pause(at, length) <= LONGEST_PAUSE_FRAMES
        if fits and drawn[text] < MOST_REPEATS and speech.phones(text):
            drawn[text] += 1
            yield text, rows
            if drawn.total() == count:
                return


def between_pauses(corpus: Corpus, rows: Longs) -> Floats:
    return spliced(corpus, np.pad(rows, (FRAMES_BEFORE, FRAMES_AFTER), constant_values=GAP))
