"""Finds where the keywords are really said in an utterance, by its time labels or its transcript."""

import bisect
import difflib
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamkws.arrays import Floats
from streamkws.corpora import Utterance
from streamkws.corpora.occurrences import Occurrence
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.model.folder import Model
from streamkws.text.language import Language, normalised
from streamkws.text.phones import Phones, unstressed
from streamkws.tools.evaluation.alignment import Aligner

CONTEXT_WORDS = 6
MOST_WAYS = 64  # of saying a run of words


class Transcript(NamedTuple):
    """A text's words, with the pronunciations of each."""

    words: list[str]  # in Mandarin, characters
    ways: list[tuple[Phones, ...]]  # none for a word that cannot be read

    @classmethod
    def of(cls, text: str, language: Language) -> "Transcript":
        words = language.units_of(text)
        unreadable = {word for word in set(words) if not _is_readable(word, language)}
        ways = iter(language.transcribe([word for word in words if word not in unreadable]))
        return cls(words, [() if word in unreadable else tuple(filter(None, next(ways))) for word in words])


def _is_readable(word: str, language: Language) -> bool:
    try:
        language.transcribe([word])
    except InputError:
        return False
    return True


class Mention(NamedTuple):
    """A run of a transcript's words that is a keyword."""

    keyword: str
    first: int  # word
    stop: int
    counts: bool


class MentionFinder:
    """Finds keywords where a transcript spells them, also with their words joined or parted.

    Inside a longer word, or where other words sound the same, it does not count either way. But the same
    sound does count if it was typed by another system: in digits, in pinyin, or with `sounds_like`.
    """

    def __init__(self, keywords: Sequence[Keyword], language: Language) -> None:
        self._spellings = {each.phrase: " ".join(language.units_of(each.phrase)) for each in keywords}
        self._sounds: dict[Phones, list[Keyword]] = {}
        self._ways = {each.phrase: set(_sounds_of(each, language)) for each in keywords}
        for keyword in keywords:
            for phones in self._ways[keyword.phrase]:
                self._sounds.setdefault(phones, []).append(keyword)
        self._beginnings = {phones[:stop] for phones in self._sounds for stop in range(1, len(phones))}

    def mentions(self, transcript: Transcript) -> list[Mention]:
        places: dict[tuple[str, int, int], bool] = {}
        found = self._by_spelling(transcript.words), self._by_letters(transcript), self._by_sound(transcript)
        for mention in itertools.chain(*found):
            places[mention[:3]] = places.get(mention[:3], False) or mention.counts
        return [Mention(*place, counts) for place, counts in places.items()]

    def _by_spelling(self, words: list[str]) -> Iterator[Mention]:
        text, starts = " ".join(words), [0, *itertools.accumulate(len(word) + 1 for word in words)]
        for phrase, spelling in self._spellings.items():
            at = text.find(spelling) if spelling else -1
            while at >= 0:
                end = at + len(spelling)
                first, stop = bisect.bisect(starts, at) - 1, bisect.bisect(starts, end)
                whole = (starts[first], starts[stop]) == (at, end + 1)
                yield Mention(phrase, first, stop, whole)
                at = text.find(spelling, end if whole else at + 1)

    def _by_letters(self, transcript: Transcript) -> Iterator[Mention]:
        """Ignores spaces if the sound agrees: "check book" is "checkbook", but "now here" not "nowhere"."""
        text, starts = "".join(transcript.words), [0, *itertools.accumulate(map(len, transcript.words))]
        for phrase, spelling in self._spellings.items():
            for found in re.finditer(re.escape(spelling.replace(" ", "")), text) if spelling else ():
                first = bisect.bisect(starts, found.start()) - 1
                stop = bisect.bisect_left(starts, found.end())
                if starts[first] != found.start():
                    continue
                said = itertools.islice(itertools.product(*transcript.ways[first:stop]), MOST_WAYS)
                pairs = [
                    (unstressed(sum(way, ())), unstressed(own)) for way in said for own in self._ways[phrase]
                ]
                if starts[stop] == found.end() and any(itertools.starmap(_is_near, pairs)):
                    yield Mention(phrase, first, stop, True)
                elif any(spoken[: len(own)] == own for spoken, own in pairs):
                    yield Mention(phrase, first, stop, False)

    def _by_sound(self, transcript: Transcript) -> Iterator[Mention]:
        begun: set[tuple[int, Phones]] = set()
        for at, ways in enumerate(transcript.ways):
            longer = {(first, phones + way) for first, phones in (*begun, (at, ())) for way in ways}
            for first, phones in sorted(longer):
                for keyword in self._sounds.get(phones, ()):
                    system = _system("".join(transcript.words[first : at + 1]))
                    recoded = system != _system(keyword.phrase) or keyword.sounds_like or keyword.phones
                    yield Mention(keyword.phrase, first, at + 1, bool(recoded))
            begun = {each for each in longer if each[1] in self._beginnings}


def _is_near(one: Phones, other: Phones) -> bool:
    """Tells whether they differ in one phone at most, as where a compound's vowel is weak."""
    changes = difflib.SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
    return sum(max(b - a, d - c) for kind, a, b, c, d in changes if kind != "equal") <= 1


def _system(text: str) -> tuple[bool, bool]:
    """Tells whether a text has digits, and whether it is in a script beyond the Latin."""
    return any(map(str.isdigit, text)), any(letter.isalpha() and letter > "\u036f" for letter in text)


def _sounds_of(keyword: Keyword, language: Language) -> Iterator[Phones]:
    for typed in keyword.phones:
        yield sum(language.parse(typed), ())
    for text in keyword.sounds_like or (() if keyword.phones else (keyword.phrase,)):
        yield from (sum(said.words, ()) for said in language.say(text, {}))


class GroundTruth:
    """Finds the keywords' occurrences. With `commands`, only a whole transcript can be one."""

    def __init__(self, model: Model, keywords: Sequence[Keyword], *, commands: bool = False) -> None:
        self.model, self._commands = model, commands
        self._language = model.language
        self._finder = MentionFinder(keywords, self._language)
        self._typed = {keyword.phrase for keyword in keywords}
        self._by_spelling = {self._spelling(keyword.phrase): keyword.phrase for keyword in keywords}

    def keyword_of(self, label: str) -> str | None:
        return label if label in self._typed else self._by_spelling.get(self._spelling(label))

    def occurrences(self, utterance: Utterance, scores: Iterator[Floats]) -> list[Occurrence]:
        """Reads `scores` only if there is a transcript to align. An infinite end is the utterance's own."""
        if utterance.labels is not None:
            named = ((self.keyword_of(label.phrase), label) for label in utterance.labels)
            return [Occurrence(keyword, *label[1:]) for keyword, label in named if keyword]
        transcript = Transcript.of(utterance.text or "", self._language)
        mentions = self._finder.mentions(transcript)
        if self._commands:
            whole = (each for each in mentions if each.stop - each.first == len(transcript.words))
            span = utterance.start_s, np.inf
            return [
                Occurrence(each.keyword, *span, each.counts, " ".join(transcript.words)) for each in whole
            ]
        if not mentions:
            return []
        starts, ends, misfits = Aligner(self.model, transcript.ways).align(scores).T
        occurrences = []
        for keyword, first, stop, counts in mentions:
            times = utterance.start_s + float(starts[first]), utterance.start_s + float(ends[stop - 1])
            near = slice(max(first - CONTEXT_WORDS, 0), stop + CONTEXT_WORDS)
            context, is_doubtful = " ".join(transcript.words[near]), bool((misfits[near] > 1).mean() > 0.5)
            occurrences.append(Occurrence(keyword, *times, counts, context, is_doubtful))
        return occurrences

    def _spelling(self, phrase: str) -> str:
        return " ".join(self._language.units_of(phrase)) or normalised(phrase)
