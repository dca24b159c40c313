"""What enrolment gains for a keyword whose pronunciation is wrong, with the shipped English model.

    python benchmarks/enrolment.py WORK_FOLDER

The speech is the held-out part of the recipe's work folder. Each word gets two wrong phones. Three of a
speaker's occurrences are cut out, given noise and enrolled, and the later ones are searched in context.
"""

import argparse
import copy
import logging
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamkws import InputError, Keyword, Profile, Spotter
from streamkws.acoustic.features import FRAME_S, RATE
from streamkws.adaptation.profile import Memory
from streamkws.corpora.occurrences import OccurrenceIndex
from streamkws.model.folder import shipped_folder
from streamkws.profiles.enrolment.enroller import Enroller
from streamkws.profiles.enrolment.takes import Recording
from streamkws.settings.spotting import SpotterSettings
from streamkws.text.phones import CONSONANTS, VOWELS
from streamkws.training.data.augmentation import GAP, spliced
from streamkws.training.data.corpus import HELD_OUT
from streamkws.training.data.held_out import HeldOutSpeech
from streamkws.training.sizes import RecipeSizes
from streamkws.training.work import WorkFolder

SPEAKERS, WORDS_EACH = 50, 4
LEAST_PHONES, LEAST_FRAMES, LEAST_TIMES = 5, 14, 5
TAKES, MOST_LATER = 3, 10
MINUTE_FRAMES, EVERY_MINUTES = 3000, 4  # false alarms are counted in one minute of so many
GAIN = np.float32(0.4)  # the corpus is stored at full scale


class Word(NamedTuple):
    text: str
    speaker: str
    takes: list[Recording]
    later: list[np.ndarray]


def words_of(work, word_of_frame):
    """Those that the most talkative speakers say most often, each from one speaker."""
    frames, taken = Counter(), set()
    for clip in work.corpus.of(HELD_OUT):
        frames[clip.speaker] += clip.frames
    for seed, (speaker, _) in enumerate(frames.most_common(SPEAKERS)):
        own, rng, said = copy.copy(work.corpus), np.random.default_rng(seed), defaultdict(list)
        own.clips = [clip for clip in own.clips if clip.speaker == speaker]
        speech = HeldOutSpeech(own, word_of_frame, work.lexicon)
        for text, rows in (speech.excerpt(at, 1) for at in range(len(speech.words))):
            if len(rows) >= LEAST_FRAMES and speech.phones(text) >= LEAST_PHONES and text not in taken:
                said[text].append(rows)
        for text, occurrences in sorted(said.items(), key=lambda item: -len(item[1]))[:WORDS_EACH]:
            if len(occurrences) >= LEAST_TIMES:
                taken.add(text)
                takes = [isolated(work, rows, rng) for rows in occurrences[:TAKES]]
                later = [in_context(speech, rows) for rows in occurrences[TAKES:][:MOST_LATER]]
                yield Word(text, speaker, takes, later)


def isolated(work, rows, rng):
    samples = spliced(work.corpus, np.pad(rows, (25, 35), constant_values=GAP)) * GAIN
    return Recording("take", work.augmenter.add_noise(samples, rng, rng.uniform(20, 30)).astype("f4"), RATE)


def in_context(speech, rows):
    first = np.searchsorted(speech.rows, rows[0])
    return speech.corpus.samples(speech.rows[max(first - 50, 0) : first + len(rows) + 30]) * GAIN


def mispronounced(text, phones, rng):
    phones = list(phones)
    for at in rng.choice(len(phones), 2, replace=False):
        bare = phones[at].rstrip("012")
        others = [each for each in (VOWELS if bare in VOWELS else CONSONANTS) if each != bare]
        phones[at] = rng.choice(sorted(others)) + phones[at][len(bare) :]
    return Keyword(text, phones=(" ".join(phones),))


def enrolled(keyword, takes):
    """None if it is refused."""
    try:
        return Enroller(keyword, SpotterSettings(verifier="on")).learn(takes)
    except InputError:
        return None


def listener(keywords, examples):
    """A function from samples to detections, with the examples in a frozen profile."""
    numbered = tuple(replace(each, number=number) for number, each in enumerate(examples, 1))
    profile = Profile(Memory(numbered, len(numbered) + 1, is_frozen=True)) if numbered else False
    spotter = Spotter(keywords, verifier="on")
    return lambda samples: (stream := spotter.stream(adapt=profile)).feed(samples) + stream.finish()


def false_alarms(spot, speech, starts, phrases):
    index = OccurrenceIndex(list(speech.occurrences(phrases)))
    return sum(
        not index.near(each.keyword, start * FRAME_S + each.end)
        for start in starts
        for each in spot(speech.corpus.samples(speech.rows[start : start + MINUTE_FRAMES]) * GAIN)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    work = WorkFolder(parser.parse_args().work, shipped_folder("en"), RecipeSizes(noises=60))
    logging.disable(logging.WARNING)
    word_of_frame = work.labels().word
    words, ways, counts = list(words_of(work, word_of_frame)), defaultdict(list), Counter()
    for seed, word in enumerate(words):
        wrong = mispronounced(word.text, work.lexicon.lookup(word.text)[0], np.random.default_rng(seed))
        learned, needless = enrolled(wrong, word.takes), enrolled(Keyword(word.text), word.takes)
        extended, examples = (
            (learned.keywords([wrong])[0], learned.memory.examples) if learned else (wrong, ())
        )
        ways["wrong pronunciation"].append((wrong, ()))
        ways["and the enrolled one"].append((extended, ()))
        ways["and the whole profile"].append((extended, examples))
        ways["dictionary's pronunciation"].append((Keyword(word.text), ()))
        counts["enrolments accepted"] += bool(learned)
        counts["right pronunciations that gained another"] += bool(needless and needless.pronunciations)
        if other := next((w for w in words if w.speaker == word.speaker and w is not word), None):
            counts["tried with another word as the third take"] += 1
            counts["of those refused"] += not enrolled(wrong, [*word.takes[:2], other.takes[0]])
    print(f"{len(words)} words:", dict(counts))

    speech = HeldOutSpeech(work.corpus, word_of_frame, work.lexicon)
    starts = range(0, len(speech.rows) - MINUTE_FRAMES, EVERY_MINUTES * MINUTE_FRAMES)
    print(f"{sum(len(word.later) for word in words)} later occurrences; {len(starts) / 60:.2f} hours")
    for name, pairs in ways.items():
        missed = 0
        for word, (keyword, examples) in zip(words, pairs, strict=True):
            missed += sum(not found for found in map(listener([keyword], examples), word.later))
        spot = listener([keyword for keyword, _ in pairs], [each for _, own in pairs for each in own])
        alarms = false_alarms(spot, speech, starts, [word.text for word in words])
        print(f"{name}: missed {missed}, false alarms {alarms}", flush=True)


if __name__ == "__main__":
    main()
