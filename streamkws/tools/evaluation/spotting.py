"""Takes each utterance through the spotter, and through the aligner if its transcript holds a keyword."""

import contextlib
import functools
import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from streamkws.arrays import Floats
from streamkws.audio.blocks import in_phase_means
from streamkws.channels import AnyChannel, ChannelDetection
from streamkws.corpora import Utterance, UtteranceAudio, by_file, channels_of
from streamkws.corpora.occurrences import Occurrence
from streamkws.errors import InputError
from streamkws.model.storage import stamps
from streamkws.pipeline.samples import scores_of
from streamkws.progress import Progress, showing_progress
from streamkws.spotter import Spotter
from streamkws.tools.evaluation.matching import TimedDetection, UtteranceResult
from streamkws.tools.evaluation.truth import GroundTruth

log = logging.getLogger(__name__)


def digest(*things: object) -> str:
    return hashlib.sha256(ascii(things).encode()).hexdigest()[:20]


def fingerprint(path: Path) -> str:
    return digest(stamps(path))


def key_of(utterance: Utterance) -> str:
    where = fingerprint(utterance.audio), utterance.channel, utterance.start_s, utterance.end_s
    return digest(*where, utterance.text, utterance.labels)


class Journal:
    """A checkpoint that has a JSON line for each result so far, so that a stopped run can go on."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.earlier: dict[str, Any] = {}
        for line in path.read_text(encoding="ascii", errors="replace").split("\n") if path.exists() else ():
            with contextlib.suppress(ValueError):
                key, value = json.loads(line)
                self.earlier[key] = value

    def add(self, key: str, value: object) -> None:
        with self.path.open("a", encoding="ascii") as lines:
            lines.write(f"\n{json.dumps([key, value])}")  # a line that was cut short thus spoils no other


def spot_utterances(
    utterances: Sequence[Utterance],
    spotter: Spotter | None,
    truth: GroundTruth,
    journal: Journal,
    *,
    skip_bad: bool,
    adapt: bool = False,
) -> list[UtteranceResult]:
    """Returns each utterance's result, in the order given. Without a spotter there are no detections.

    With `adapt`, one stream is fed all the segments of a file, and learns along them.
    """
    results = _earlier(utterances, journal, whole_files=adapt)
    remaining = [utterance for utterance in utterances if utterance not in results]
    with showing_progress("listening", sum(utterance.duration_s for utterance in remaining)) as progress:
        for segments in by_file(remaining).values():
            utterance, search, clock_s = segments[0], None, 0.0
            try:
                for sound in channels_of(segments):
                    utterance = sound.utterance
                    if spotter and not (adapt and search):
                        new_stream = functools.partial(spotter.stream, adapt=adapt)
                        search, clock_s = AnyChannel(new_stream, sound.sample_rate), 0.0
                    results[utterance] = _spot(sound, search, utterance.start_s - clock_s, truth, progress)
                    journal.add(key_of(utterance), results[utterance][1:])
                    clock_s += results[utterance].seconds
            except InputError as error:
                if not skip_bad:
                    raise InputError(f"{utterance.origin}: {error}; mend it, or add --skip-bad") from error
                log.warning("%s: %s; left out", utterance.origin, error)
    return [results[utterance] for utterance in utterances if utterance in results]


def _earlier(
    utterances: Sequence[Utterance], journal: Journal, *, whole_files: bool
) -> dict[Utterance, UtteranceResult]:
    results = {}
    for utterance in utterances:
        if kept := journal.earlier.pop(key_of(utterance), None):
            seconds, said, found = kept
            results[utterance] = UtteranceResult(
                utterance, seconds, [*map(Occurrence._make, said)], [*map(TimedDetection._make, found)]
            )
    if whole_files:  # what a stream had learned is not in the journal
        unfinished = {utterance.side for utterance in utterances if utterance not in results}
        results = {utterance: each for utterance, each in results.items() if utterance.side not in unfinished}
    if results:
        log.info("going on after the %d utterances of an earlier run", len(results))
    return results


def _spot(
    sound: UtteranceAudio, search: AnyChannel | None, shift_s: float, truth: GroundTruth, progress: Progress
) -> UtteranceResult:
    """Reads one utterance through. `shift_s` leads from the search's clock to the file's."""
    utterance, rate, samples = sound.utterance, sound.sample_rate, 0
    detections: list[TimedDetection] = []

    def note(found: list[ChannelDetection]) -> None:
        detections.extend(
            TimedDetection(
                each.keyword, shift_s + each.start, shift_s + each.end, each.confidence, each.accepted
            )
            for _, each in found
        )

    def spotted() -> Iterator[Floats]:
        nonlocal samples
        for chunk in sound.chunks:
            samples += len(chunk)
            note(search.feed(chunk) if search else [])
            progress.advance(len(chunk) / rate)
            yield chunk
        note(search.finish() if search else [])

    chunks = in_phase_means(spotted())
    occurrences = truth.occurrences(utterance, scores_of(truth.model, chunks, rate))
    for _ in chunks:
        pass
    end_s = utterance.start_s + samples / rate
    within = [each._replace(end_s=min(each.end_s, end_s)) for each in occurrences]
    return UtteranceResult(utterance, samples / rate, within, detections)
