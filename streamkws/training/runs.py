"""Runs of the spotter over held-out speech, each with another list of keywords, as the AUC paper has it."""

import bisect
import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from streamkws.acoustic.features import FRAME, FRAME_S
from streamkws.acoustic.stream import AcousticStream, in_pieces
from streamkws.arrays import Doubles, Floats, Longs
from streamkws.first_stage import Candidate, Excerpt, FirstStage, Scanner, hear
from streamkws.judge import DOUBT_FA_PER_HOUR
from streamkws.keyword import Keyword
from streamkws.model import Confidence, Model
from streamkws.search.arbiter import Span
from streamkws.search.graph import NO_WORD
from streamkws.text.languages import language_of
from streamkws.text.lexicon import Lexicon
from streamkws.text.phones import unstressed
from streamkws.text.pronounce import Pronouncer
from streamkws.training.channel import Channel, telephone
from streamkws.training.corpus import HELD_OUT, Corpus
from streamkws.training.trials import Trials, linear_terms
from streamkws.verifier.stage import SecondHearing, Verifier

SEGMENT_FRAMES = 500  # that share one channel
CHANGED_SHARE = 0.3
MOST_OCCURRENCES = 60  # commoner words are no one's keywords
ALL_VERIFIED_FA_PER_HOUR = 2.0  # poorer false alarms are verified only in a sample
RUN_NUMBERS = 10**8  # set aside for each run's events


class HeldOut:
    """The held-out clips that fit their transcripts, as one recording, and the words said in it."""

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
        self._sounds = cache(lambda word: set(map(unstressed, lexicon.lookup(word))))

    def phones(self, phrase: str) -> int:
        """How many; 0 if the lexicon lacks a word."""
        listed = [self._lexicon.lookup(word) for word in phrase.split()]
        return sum(len(ways[0]) for ways in listed) if all(listed) else 0

    def excerpt(self, at: int, length: int) -> tuple[str, Longs]:
        """The text and the corpus's frames of so many words."""
        return " ".join(self.words[at : at + length]), self.rows[
            self._starts[at] : self._stops[at + length - 1]
        ]

    def sound_alike(self, phrase: str, other: str) -> bool:
        """Whether they are homophones."""
        return bool(self._sounds(phrase) & self._sounds(other))

    def keywords(self, count: int, common: Sequence[str], rng: Generator) -> list[str]:
        """Words and phrases that are said here, sound-alikes of those phrases, and some that are not."""

        def draw(pool: Counter[str], share: float, fewest_phones: int) -> list[str]:
            fit = [
                text
                for text, times in pool.items()
                if times <= MOST_OCCURRENCES and self.phones(text) >= fewest_phones
            ]
            chance = np.array([pool[text] * min(self.phones(text), 6) ** 2 for text in fit], float)
            chosen = rng.choice(len(fit), min(int(count * share), len(fit)), False, chance / chance.sum())
            return [fit[index] for index in chosen]

        def said(length: int) -> Counter[str]:
            counts = Counter(" ".join(self.words[at : at + length]) for at in range(len(self.words)))
            return Counter({text: times for text, times in counts.items() if times > 1})

        def twin(phrase: str) -> str:
            words = phrase.split()
            at = int(rng.integers(len(words)))
            alike = [
                word
                for word in difflib.get_close_matches(words[at], common[:3000], 4, 0)
                if word != words[at]
            ]
            return " ".join([*words[:at], alike[rng.integers(len(alike))], *words[at + 1 :]])

        pairs = Counter(" ".join(pair) for pair in rng.choice(common[:3000], (count, 2)))
        phrases = draw(said(2), 0.16, 6) + draw(said(3), 0.1, 8)
        chosen = draw(said(1), 0.54, 2) + phrases + [twin(phrase) for phrase in phrases[::5]]
        return list(dict.fromkeys(chosen + draw(Counter(common), 0.1, 3) + draw(pairs, 0.05, 6)))

    def match(self, phrase: str, start: int, stop: int) -> int | None:
        """The number of the word at which the phrase was said here; -1 if it was not; None if that is moot.

        It is moot inside a longer word, for a homophone, and for the same letters spaced another way.
        """
        wanted = phrase.split()
        first, last = bisect.bisect(self._stops, start), bisect.bisect_left(self._starts, stop)
        for at in range(max(first - len(wanted) + 1, 0), min(last, len(self.words) - len(wanted) + 1)):
            covered = self._starts[at] < (start + stop) / 2 < self._stops[at + len(wanted) - 1]
            if covered and self.words[at : at + len(wanted)] == wanted:
                return at
        near = self.words[first:last]
        moot = "".join(wanted) in "".join(near) or any(self.sound_alike(phrase, word) for word in near)
        return None if moot else -1

    def occurrences(self, phrases: Sequence[str]) -> int:
        text = f" {'  '.join(self.words)} "
        return sum(text.count(f" {'  '.join(phrase.split())} ") for phrase in phrases)


class Found(NamedTuple):
    trials: Trials
    places: Longs  # (rows, 3): the start and stop of each candidate, and the frame at which it was found
    traits: Doubles  # of every keyword, found or not
    occurrences: Longs  # a scalar
    hours: Doubles  # a scalar


def first_stage_of(model: Model, phrases: Sequence[str]) -> FirstStage:
    pronouncer = Pronouncer(model.folder)
    return FirstStage(model, [pronouncer.pronounce(Keyword(phrase)) for phrase in phrases])


def as_heard(samples: Floats, channel: Channel, run: int, rng: Generator) -> Floats:
    """Even runs are wideband, and odd ones on the telephone. Some speech gets rooms and noise too."""
    samples = channel.apply(samples, rng, 0) if rng.random() < CHANGED_SHARE else samples * np.float32(0.4)
    return telephone(samples, rng) if run % 2 else samples


class Run:
    def __init__(
        self, number: int, speech: HeldOut, channel: Channel, model: Model, phrases: list[str]
    ) -> None:
        self._number, self._speech, self._channel, self.phrases = number, speech, channel, phrases
        self._stage, self._phones = first_stage_of(model, phrases), len(model.states.phones)

    def _scores(self, acoustic: AcousticStream) -> Iterator[Floats]:
        rng = np.random.default_rng([2, self._number])
        for at in range(0, len(self._speech.rows), SEGMENT_FRAMES):
            samples = self._speech.corpus.samples(self._speech.rows[at : at + SEGMENT_FRAMES])
            for piece in in_pieces(as_heard(samples, self._channel, self._number, rng)):
                yield from hear(self._stage, [acoustic], [piece])

    def _candidates(self) -> Iterator[Candidate]:
        scanner = Scanner(self._stage, AcousticStream(self._stage.model.acoustics))
        for scores in self._scores(scanner.acoustic):
            while len(scores):
                candidates, scores = scanner.search(scores)
                yield from candidates

    def search(self) -> Found:
        rows: list[tuple[object, ...]] = []
        places = []
        latest: dict[int, tuple[Span, int]] = {}
        base, per_row = self._number * RUN_NUMBERS, FRAME // self._stage.model.acoustics.frame
        for candidate in self._candidates():
            keyword, span = candidate.keyword, candidate.excerpt.span
            word = self._speech.match(self.phrases[keyword], span.start // per_row, -(-span.stop // per_row))
            if word is None:
                continue
            before, event = latest.get(keyword, (Span(-2, -1), 0))
            if word >= 0:
                event = -1 - (base + word * len(self.phrases) + keyword)
            elif event < 0 or not span.is_same_audio(before):
                event = base + len(rows)
            latest[keyword] = span, event
            traits = self._stage.traits(keyword, candidate.narrowband)
            terms = linear_terms(candidate.evidence, traits, self._phones)
            rows.append((*terms, traits, word >= 0, event, keyword, 1.0))
            places.append((*span, candidate.excerpt.first + len(candidate.excerpt.logits)))
        listened = [
            self._stage.traits(keyword, self._number % 2 == 1) for keyword in range(len(self.phrases))
        ]
        trials = Trials(*map(np.array, zip(*rows, strict=True)))
        return Found(
            trials,
            np.array(places),
            np.array(listened),
            np.array(self._speech.occurrences(self.phrases)),
            np.array(self._speech.hours),
        )

    def verify(self, found: Found, first_stage: Confidence, verifier: Verifier) -> Found:
        """The second stage's trials: every hit that it would hear, and a weighted sample of the rest."""
        trials, rng = found.trials, np.random.default_rng([3, self._number])
        scores = trials.scores(first_stage.weights)
        rates = rates_of(trials, scores, first_stage)
        best = trials.best_of_events(scores)
        best = best[rates[best] <= DOUBT_FA_PER_HOUR]
        chance = np.where(trials.hit[best], 1, np.minimum(ALL_VERIFIED_FA_PER_HOUR / rates[best], 1))
        drawn = rng.random(len(best)) < chance
        count_of = dict(zip(trials.event[best[drawn]], 1 / chance[drawn], strict=True))
        rows = np.flatnonzero(np.isin(trials.event, list(count_of)) & (rates <= DOUBT_FA_PER_HOUR))

        acoustic, hearing, terms = AcousticStream(self._stage.model.acoustics), SecondHearing(), []
        acoustic.keep(self._stage.kept_frames)
        replay = self._scores(acoustic)
        for row in rows:
            start, stop, now = found.places[row].tolist()
            while acoustic.embeddings.stop < now:
                next(replay)
            excerpt = Excerpt.of(acoustic, Span(start, stop), now)
            evidence = self._stage.examine(trials.keyword[row], excerpt, hearing.logits(verifier, excerpt))
            terms.append(linear_terms(evidence, np.append(trials.traits[row], scores[row]), self._phones))
        phone_scores, phone_shares, word = map(np.array, zip(*terms, strict=True))
        count = np.array([count_of[event] for event in trials.event[rows]])
        verified = trials.where(rows)._replace(
            phone_scores=phone_scores, phone_shares=phone_shares, word=word, weight=count
        )
        return found._replace(trials=verified, places=found.places[rows])


def rates_of(trials: Trials, scores: Doubles, confidence: Confidence) -> Doubles:
    curves = map(confidence.calibration.curve, trials.traits)
    return np.array([curve.fa_per_hour(score) for curve, score in zip(curves, scores, strict=True)])
