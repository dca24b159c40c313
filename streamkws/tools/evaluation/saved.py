"""Reads the detections that `spot --json`, or any other spotter, has printed."""

import bisect
import functools
import json
import logging
import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from streamkws.corpora import RecordingSide, Utterance, by_file
from streamkws.corpora.checks import existing
from streamkws.corpora.faults import Faults
from streamkws.errors import InputError
from streamkws.files import read_lines
from streamkws.tools.evaluation.matching import TimedDetection

log = logging.getLogger(__name__)

OVERRUN_S = 0.1  # by which a detection may end after its utterance


def read_detections(
    path: Path, utterances: Sequence[Utterance], keywords: Collection[str]
) -> dict[Utterance, list[TimedDetection]]:
    """Gives each utterance its detections. Those that end in no segment are left out, as that audio is."""
    found: dict[Utterance, list[TimedDetection]] = {utterance: [] for utterance in utterances}
    files, faults = by_file(utterances), Faults()
    recordings = {side.audio for side in files}
    resolved = functools.cache(lambda name: existing(Path(name)).resolve())
    for origin, line in _lines(path):
        with faults.at(origin):
            name, channel, detection = _parse(line)
            if detection.keyword not in keywords:
                raise InputError(f'"{detection.keyword}" is not one of the keywords')
            if (audio := resolved(name)) not in recordings:
                raise InputError(f"{name} is not one of the recordings")
            if not (
                segments := files.get(RecordingSide(audio, channel)) or files.get(RecordingSide(audio, None))
            ):
                if channel is None:
                    raise InputError(
                        f'{name} is listed by channel; give "channel", as spot --channel each does'
                    )
                continue
            at = bisect.bisect_left(segments, detection.end_s - OVERRUN_S, key=lambda each: each.start_s)
            segment = segments[max(at - 1, 0)]
            if segment.start_s <= detection.end_s <= (segment.end_s or math.inf) + OVERRUN_S:
                found[segment].append(detection)
    faults.report(fatal=True)
    return found


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    firsts: dict[str, int] = {}
    for number, line in enumerate(map(str.strip, read_lines(path)), 1):
        if line and (first := firsts.setdefault(line, number)) != number:
            log.warning("%s:%d: this repeats line %d; it counts once", path, number, first)
        elif line:
            yield f"{path}:{number}", line


def _parse(line: str) -> tuple[str, int | None, TimedDetection]:
    try:
        fields = json.loads(line)
        end_s, confidence = float(fields["end"]), float(fields.get("confidence") or 0)
        start_s, accepted = float(fields.get("start", end_s)), bool(fields.get("accepted", True))
        if not math.isfinite(start_s + end_s + confidence):
            raise ValueError
        channel = None if fields.get("channel") is None else int(fields["channel"])
        detection = TimedDetection(str(fields["keyword"]), start_s, end_s, confidence, accepted)
        return str(fields["file"]), channel, detection
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise InputError('not a JSON object with "file", "keyword" and a number for "end"') from error
