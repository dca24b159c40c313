"""Synthetic speech and keyword lists, from words that are drawn by chance."""

import functools
import itertools
import math
import subprocess
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from rigs.speech import say

from streamkws.model.folder import shipped_folder
from streamkws.text.lexicon import Lexicon

RATE = 16000
SPOKEN_KEYWORDS = 10
MOST_SENTENCES = 60  # longer audio repeats them
VOICES = ("slt", "rms", "awb")


class Size(NamedTuple):
    audio_s: int
    slow_s: int  # for audio that takes far longer to encode or to send than to search
    live_s: int  # for sources that cannot be hurried
    keywords: int  # in the long list
    sentences: int  # in the corpus, each a file


SIZES = {
    "small": Size(60, 60, 6, 50, 60),
    "large": Size(3600, 360, 30, 500, 600),
    "tenfold": Size(36_000, 3600, 300, 5000, 6000),
}


class Inputs:
    def __init__(self, folder, size, seed):
        self.folder, self.size, self.lexicon = folder, size, Lexicon(shipped_folder("en"))
        rng = np.random.default_rng(seed)
        words = [word for word, ways in self.lexicon if word.isalpha() and 5 <= len(ways[0]) <= 7]
        words = [words[n] for n in rng.permutation(len(words))]
        pairs = [f"{first} {second}" for first, second in zip(words[::2], words[1::2], strict=False)]
        self.keywords, self.many_keywords = pairs[:SPOKEN_KEYWORDS], pairs[: size.keywords]
        self.unsaid = pairs[SPOKEN_KEYWORDS]
        self.sentences = [
            f"{' '.join(rng.choice(words[-30:], 3))} {keyword} {rng.choice(words[-30:])}"
            for keyword in itertools.islice(itertools.cycle(self.keywords), MOST_SENTENCES)
        ]

    def said(self, n):
        return say(self.sentences[n % MOST_SENTENCES], VOICES[n % len(VOICES)])

    def speech(self, seconds, rate=RATE):
        """A sentence at a time."""
        left = round(seconds * rate)
        for n in itertools.count():
            yield (part := soxr.resample(self.said(n), RATE, rate)[:left].clip(-1, 1))
            if not (left := left - len(part)):
                return

    def recording(self, name="speech.wav", seconds=None, rate=RATE, subtype=None, channels=1):
        path = self.folder / name
        if not path.exists():
            with soundfile.SoundFile(path, "w", rate, channels, subtype) as file:
                for part in self.speech(seconds or self.size.audio_s, rate):
                    file.write(np.stack([np.roll(part, n * rate) for n in range(channels)], 1))
        return path

    def looped(self, name):
        """A minute as AAC at 44.1 kHz, repeated without encoding it again."""
        minute, path = self.folder / "minute.m4a", self.folder / name
        ffmpeg = ("ffmpeg", "-v", "error", "-y")
        subprocess.run([*ffmpeg, "-i", self.recording("minute.wav", 60, 44100), minute], check=True)
        repeats = str(self.size.audio_s // 60 - 1)
        subprocess.run([*ffmpeg, "-stream_loop", repeats, "-i", minute, "-c", "copy", path], check=True)
        return path

    def listed(self, phrases):
        path = self.folder / f"{len(phrases)}-keywords.txt"
        path.write_text("\n".join(phrases))
        return path

    def takes(self):
        """Of the first keyword alone."""
        paths = [self.folder / f"take-{n}.wav" for n in range(3)]
        for path, voice in zip(paths, VOICES, strict=True):
            soundfile.write(path, say(self.keywords[0], voice), RATE)
        return paths

    @functools.cached_property
    def corpus(self):
        """Its table, which lies beside its files, and its seconds."""
        (folder := self.folder / "corpus").mkdir()
        rows, numbers = ["audio,speaker,text"], range(self.size.sentences)
        for n in numbers:
            soundfile.write(folder / f"{n}.wav", self.said(n), RATE)
            rows.append(f"{n}.wav,reader {n % 6},{self.sentences[n % MOST_SENTENCES]}")
        (folder / "corpus.csv").write_text("\n".join(rows))
        return folder / "corpus.csv", math.fsum(len(self.said(n)) / RATE for n in numbers)
