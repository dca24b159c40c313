"""Checks a corpus for training, and chooses the rows to hold out.

Every bad row is reported by line, before any long work.
"""

import hashlib
import itertools
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from streamkws.acoustic.states import States
from streamkws.corpora import Utterance, read_corpus
from streamkws.errors import InputError
from streamkws.text.language import Language
from streamkws.training.data.corpus import HELD_OUT, NOISE, ROLES, ROOM, SPEECH

log = logging.getLogger(__name__)

SHORTEST_S, LONGEST_TRANSCRIBED_S, LONGEST_S = 0.1, 120, 600  # of speech
FEWEST_WORDS = 100  # in the transcripts to train on, and in the held-out ones
HELD_OUT_SHARE, MOST_HELD_OUT_WORDS = 0.12, 45_000


def read_with_roles(
    paths: Sequence[Path], language: Language, states: States | None = None, *, skip_bad: bool = False
) -> list[Utterance]:
    """Reads the corpora, and gives every row a role. `states` are those of a model to be fine-tuned."""
    sides: dict[str, Utterance] = {}

    def check(row: Utterance) -> None:
        role = row.role or SPEECH
        if role not in ROLES:
            raise InputError(f'the role must be one of {", ".join(ROLES)}, not "{role}"')
        if role in (SPEECH, HELD_OUT):
            _check_speech(row, language, states)
            first = sides.setdefault(row.speaker, row)
            if row.speaker and (first.role or SPEECH) != role:
                raise InputError(f'"{row.speaker}" is both trained on and held out; see {first.origin}')

    rows = [
        replace(row, role=row.role or SPEECH) for row in read_corpus(*paths, check=check, skip_bad=skip_bad)
    ]
    words = [len(language.words_of(row.text or "")) * (row.role in (SPEECH, HELD_OUT)) for row in rows]
    if all(row.role != HELD_OUT for row in rows):
        rows = _with_held_out(rows, words)
    for role, purpose in ((SPEECH, "train on"), (HELD_OUT, "hold out for the calibration")):
        count = sum(each for row, each in zip(rows, words, strict=True) if row.role == role)
        if count < FEWEST_WORDS:
            raise InputError(
                f"there are {count} transcribed words to {purpose}; it takes {FEWEST_WORDS} at least"
            )
    for role in sorted({NOISE, ROOM} - {row.role for row in rows}):
        log.info("no row has the role %s, so every %s will be simulated", role, role)
    return rows


def _check_speech(row: Utterance, language: Language, states: States | None) -> None:
    if row.labels is not None:
        raise InputError("training needs transcripts, not the times of keywords")
    longest = LONGEST_TRANSCRIBED_S if row.text else LONGEST_S
    if row.duration_s > longest:
        raise InputError(
            f'it lasts {row.duration_s:.0f} s; cut it, with "start" and "end", to {longest} s at most'
        )
    if 0 < row.duration_s < SHORTEST_S:
        raise InputError(f"it lasts only {row.duration_s:.3f} s")
    words = language.transcribe(language.words_of(row.text or ""))
    used = (phone for ways in words for way in ways for phone in way)
    if states and (unknown := states.lacks(used)):
        raise InputError(f"the model to start from has no phone {', '.join(unknown)}")


def _with_held_out(rows: Sequence[Utterance], words: Sequence[int]) -> list[Utterance]:
    """Holds out whole speakers if it can, else recordings, else rows. The rows' order plays no part."""
    wanted = max(min(HELD_OUT_SHARE * sum(words), MOST_HELD_OUT_WORDS), FEWEST_WORDS)
    by_row = [f"{row.audio} {row.start_s}" for row in rows]
    by_recording = [str(row.audio) for row in rows]
    by_speaker = [row.speaker or name for row, name in zip(rows, by_recording, strict=True)]
    for groups in (by_speaker, by_recording, by_row):
        sizes: Counter[str] = Counter()
        for group, count in zip(groups, words, strict=True):
            sizes[group] += count
        chosen, total = set(), 0
        for group in sorted(+sizes, key=lambda group: hashlib.sha256(ascii(group).encode()).digest()):
            if total < wanted and total + sizes[group] <= min(3 * wanted, sum(words) / 2):
                chosen.add(group)
                total += sizes[group]
        if total >= max(wanted / 2, FEWEST_WORDS):
            break
    held = [row.role == SPEECH and group in chosen for row, group in zip(rows, groups, strict=True)]
    log.info("no row has the role %s; holding out %d rows, with %d words", HELD_OUT, sum(held), total)
    if groups is not by_speaker or not all(row.speaker for row in itertools.compress(rows, held)):
        log.warning(
            "their speakers may be trained on too, so new voices may raise more false alarms than asked"
        )
    return [replace(row, role=HELD_OUT) if is_held else row for row, is_held in zip(rows, held, strict=True)]
