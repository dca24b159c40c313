"""Which recordings of the public sources the test sets have, and in which order.

Recordings are joined into reels, which are the files that a spotter hears. A reel's name begins with its
group's, as in "wake/03", and lists/sets.json names the groups that each set uses.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from recipes.layouts import Recording, existing, recordings_of
from streamkws import InputError

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
DIGIT_SPEAKERS = ("george", "jackson", "nicolas")
MOST_HOME_RECORDINGS = 120  # of a wake word

Reels = dict[str, list[Recording]]


class Sources(NamedTuple):
    """The folder of the public corpora, and that of the recipe's lists."""

    corpora: Path
    lists: Path

    def lines(self, name: str) -> list[str]:
        return (self.lists / name).read_text(encoding="utf-8").splitlines()

    def read(self, corpus: str) -> list[Recording]:
        if not (recordings := list(recordings_of(self.corpora, corpus))):
            raise InputError(f"{self.corpora / corpus} holds no recordings")
        return recordings

    def saying(self, text: str, corpus: str) -> list[Recording]:
        """Reads a folder whose recordings all say the same."""
        return [each._replace(id=f"{text}/{each.id}", text=text) for each in self.read(corpus)]

    def file(self, name: str, text: str = "") -> Recording:
        return Recording(name, existing(self.corpora / name), text)


def _shuffled(recordings: Iterable[Recording]) -> list[Recording]:
    """Sorts by a hash of the ids, which no version of Python or numpy can change."""
    return sorted(recordings, key=lambda each: hashlib.sha256(each.id.encode()).digest())


def _numbered(recordings: Sequence[Recording], size: int) -> Reels:
    return {f"{at // size:02}": list(recordings[at : at + size]) for at in range(0, len(recordings), size)}


def speech(sources: Sources) -> Reels:
    """Every other speaker of LibriSpeech's test sets, in the order of their names, has a reel."""
    reels: Reels = {}
    for part in ("clean", "other"):
        speakers: Reels = defaultdict(list)
        for each in sources.read(f"LibriSpeech/test-{part}"):
            speakers[f"{part}-{each.id.split('-')[0]}"].append(each)
        reels |= {name: speakers[name] for name in sorted(speakers)[::2]}
    return reels


def wake(sources: Sources) -> Reels:
    """All of Picovoice's recordings of the keywords are used."""
    phrases = sources.lines("wake.keywords.txt")
    said = (
        each for phrase in phrases for each in sources.saying(phrase, f"wake-word-benchmark/audio/{phrase}")
    )
    return _numbered(_shuffled(said), 120)


def home(sources: Sources) -> Reels:
    """Each keyword has a reel of the recordings that Mycroft's community made of it."""
    reels = {}
    for phrase in sources.lines("home.keywords.txt"):
        said = sources.saying(phrase, f"Precise-Community-Data/{phrase.replace(' ', '')}")
        reels[phrase.split()[-1]] = _shuffled(said)[:MOST_HOME_RECORDINGS]
    return reels


def commands(sources: Sources) -> Reels:
    """Half of each keyword's clips in Speech Commands' test list are used, and as many of other words."""
    keywords = sources.lines("commands.keywords.txt")
    names = existing(sources.corpora / "speech_commands/testing_list.txt").read_text(encoding="utf-8").split()
    clips = _shuffled(sources.file(f"speech_commands/{name}", name.split("/")[0]) for name in names)
    said = [each for keyword in keywords for each in [c for c in clips if c.text == keyword][1::2]]
    others = [each for each in clips if each.text not in keywords][: len(said)]
    # In the hash's order the other words would all come early, since they are its first few.
    return _numbered(_shuffled(each._replace(id=f"reel/{each.id}") for each in said + others), 300)


def digits(sources: Sources) -> Reels:
    """Three speakers of the Free Spoken Digit Dataset each have a reel of all their recordings."""
    clips = _shuffled(sources.read("free-spoken-digit-dataset/recordings"))
    reels = {
        name: [each._replace(text=DIGITS[int(each.id[0])]) for each in clips if f"_{name}_" in each.id]
        for name in DIGIT_SPEAKERS
    }
    if absent := [name for name, recordings in reels.items() if not recordings]:
        raise InputError(f"free-spoken-digit-dataset has no recordings by {', '.join(absent)}")
    return reels


def orders(sources: Sources) -> Reels:
    """Every other coffee order is used. The values of its slots stand for its text."""
    data = "speech-to-intent-benchmark/data"
    labels = json.loads(existing(sources.corpora / data / "label/label.json").read_text(encoding="utf-8"))
    said = (
        sources.file(f"{data}/speech/clean/{name}", ", ".join(labels[name]["slots"].values()))
        for name in sorted(labels)[::2]
    )
    return _numbered(list(said), 80)


def mandarin(sources: Sources) -> Reels:
    """The clips of Common Voice are listed."""
    corpus, ids = "cv-corpus-3/zh-CN", sources.lines("mandarin.clips.txt")
    clips = {each.id: each for each in sources.read(corpus)}
    if absent := [key for key in ids if key not in clips]:
        raise InputError(
            f"{sources.corpora / corpus} lacks {len(absent)} of the listed clips, such as {absent[0]}"
        )
    return _numbered([clips[key] for key in ids], 90)


def talk(sources: Sources) -> Reels:
    """The sides of Harper Valley's calls and the excerpts of AMI's meetings are listed."""
    reels: Reels = defaultdict(list)
    for reel, name in map(str.split, sources.lines("talk.clips.tsv")):
        reels[reel].append(sources.file(name))
    return reels


def noise(sources: Sources) -> Reels:
    """This reel is no test itself. It is mixed into the sets that have a signal-to-noise ratio."""
    names = [f"blanket/data/resources/sounds/{name}.ogg" for name in ("coffee-shop", "city", "train")]
    return {"all": [*map(sources.file, [*names, "speech-to-intent-benchmark/data/noise/kitchen.wav"])]}


class Group(NamedTuple):
    """How one kind of reel is chosen and joined."""

    select: Callable[[Sources], Reels]
    gap_s: float  # of silence before each recording
    shortest_s: float = 0  # a shorter recording is padded
    longest_s: float | None = None  # a longer one is cut
    rms: float | None = None  # the level to which each recording is brought


GROUPS = {
    "speech": Group(speech, 0.1),
    "wake": Group(wake, 0.6),
    "home": Group(home, 0.6),
    "commands": Group(commands, 0.6, shortest_s=1),
    "digits": Group(digits, 1.1),
    "orders": Group(orders, 0.5),
    "mandarin": Group(mandarin, 0.1),
    "talk": Group(talk, 1.2),
    "noise": Group(noise, 0, longest_s=90, rms=0.02),
}
