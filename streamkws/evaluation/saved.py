"""Detections that `spot --json`, or any other spotter, has printed."""

import bisect
import functools
import json
import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from streamkws.corpora import Utterance
from streamkws.corpora.faults import Faults
from streamkws.corpora.table import read_lines
from streamkws.errors import InputError
from streamkws.evaluation.records import Finding

TAIL_S = 0.1  # by which a detection may end after its utterance


def read_detections(
    path: Path, utterances: Sequence[Utterance], keywords: Collection[str]
) -> dict[Utterance, list[Finding]]:
    """Those that end in no segment of their file are left out, as that audio is."""
    found: dict[Utterance, list[Finding]] = {utterance: [] for utterance in utterances}
    by_file: dict[Path, list[Utterance]] = {}
    for utterance in sorted(utterances, key=lambda each: each.start_s):
        by_file.setdefault(utterance.audio, []).append(utterance)
    faults, resolved = Faults(), functools.cache(lambda name: Path(name).resolve())
    for origin, line in _lines(path):
        with faults.at(origin):
            name, finding = _parse(line)
            if finding.keyword not in keywords:
                raise InputError(f'"{finding.keyword}" is not one of the keywords')
            if "\0" in name or not (segments := by_file.get(resolved(name))):
                raise InputError(f"{name} is not one of the recordings")
            at = bisect.bisect_left(segments, finding.end_s - TAIL_S, key=lambda each: each.start_s)
            segment = segments[max(at - 1, 0)]
            if segment.start_s <= finding.end_s <= (segment.end_s or math.inf) + TAIL_S:
                found[segment].append(finding)
    faults.report(fatal=True)
    return found


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    return ((f"{path}:{number}", line) for number, line in enumerate(read_lines(path), 1) if line.strip())


def _parse(line: str) -> tuple[str, Finding]:
    try:
        fields = json.loads(line)
        end_s, confidence = float(fields["end"]), float(fields.get("confidence") or 0)
        start_s, decided_s = float(fields.get("start", end_s)), float(fields.get("decided", end_s))
        if not math.isfinite(start_s + end_s + confidence + decided_s):
            raise ValueError
        accepted, decided = bool(fields.get("accepted", True)), decided_s if "decided" in fields else None
        return str(fields["file"]), Finding(
            str(fields["keyword"]), start_s, end_s, confidence, accepted, decided
        )
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise InputError('not a JSON object with "file", "keyword" and a number for "end"') from error
