"""Takes each utterance through the spotter, and through the aligner if its transcript holds a keyword."""

import logging
from collections.abc import Iterator, Sequence
from typing import Never

from tqdm import tqdm

from streamkws.arrays import Floats
from streamkws.corpora import Sound, Utterance, sounds_of
from streamkws.detection import Detection
from streamkws.errors import InputError
from streamkws.evaluation.hearing import scores_of
from streamkws.evaluation.journal import Journal, key_of
from streamkws.evaluation.records import Finding, Heard, Occurrence
from streamkws.evaluation.truth import Truth
from streamkws.spotter import Spotter

log = logging.getLogger(__name__)


def progress(title: str, seconds: float) -> "tqdm[Never]":
    """A bar that counts seconds of audio, on a terminal only."""
    shape = "{desc}: {percentage:3.0f}% {bar} {elapsed}, {remaining} to go"
    return tqdm(desc=title, total=seconds * 1.0001 or None, bar_format=shape, disable=None, leave=False)


def listen(
    utterances: Sequence[Utterance],
    spotter: Spotter | None,
    truth: Truth,
    journal: Journal,
    *,
    skip_bad: bool,
) -> list[Heard]:
    """In the order given. Without a spotter there are no findings."""
    heard, damaged = {}, set()
    for utterance in utterances:
        if kept := journal.earlier.pop(key_of(utterance), None):
            seconds, said, found = kept
            heard[utterance] = Heard(
                utterance, seconds, [*map(Occurrence._make, said)], [*map(Finding._make, found)]
            )
    if heard:
        log.info("going on after the %d utterances of an earlier run", len(heard))
    remaining = [utterance for utterance in utterances if utterance not in heard]
    with progress("listening", sum(utterance.duration_s for utterance in remaining)) as bar:
        for sound in sounds_of(remaining):
            if (utterance := sound.utterance).audio in damaged:
                continue
            try:
                heard[utterance] = _hear(sound, spotter, truth, bar)
                journal.add(key_of(utterance), heard[utterance][1:])
            except InputError as error:
                if not skip_bad:
                    raise InputError(f"{utterance.origin}: {error}; mend it, or add --skip-bad") from error
                log.warning("%s: %s; left out", utterance.origin, error)
                damaged.add(utterance.audio)
    return [heard[utterance] for utterance in utterances if utterance in heard]


def _hear(sound: Sound, spotter: Spotter | None, truth: Truth, bar: "tqdm[Never]") -> Heard:
    utterance, rate, samples = sound.utterance, sound.sample_rate, 0
    stream = spotter.stream(rate) if spotter else None
    findings: list[Finding] = []

    def note(detections: list[Detection]) -> None:
        for each in detections:
            start_s, end_s, decided_s = (
                utterance.start_s + at for at in (each.start, each.end, each.decided)
            )
            findings.append(Finding(each.keyword, start_s, end_s, each.confidence, each.accepted, decided_s))

    def spotted() -> Iterator[Floats]:
        nonlocal samples
        for chunk in sound.chunks:
            samples += len(chunk)
            note(stream.feed(chunk) if stream else [])
            bar.update(len(chunk) / rate)
            yield chunk
        note(stream.finish() if stream else [])

    chunks = spotted()
    occurrences = truth.occurrences(utterance, scores_of(truth.model, chunks, rate))
    for _ in chunks:
        pass
    end_s = utterance.start_s + samples / rate
    within = [each._replace(end_s=min(each.end_s, end_s)) for each in occurrences]
    return Heard(utterance, samples / rate, within, findings)
