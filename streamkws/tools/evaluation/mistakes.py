"""Picks the worst misses and false alarms for the report, and cuts out their audio."""

import io
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from streamkws.acoustic.features import RATE
from streamkws.corpora import RecordingSide, Utterance, sounds_of
from streamkws.corpora.occurrences import Occurrence
from streamkws.pipeline.samples import at_model_rate
from streamkws.tools.evaluation.matching import Matches, TimedDetection

MARGIN_S, LONGEST_S = 1.0, 8.0


class Mistake(NamedTuple):
    """A miss or a false alarm. Its fields are those of an entry in results.json."""

    keyword: str
    audio: Path
    start_s: float
    end_s: float
    confidence: float | None  # None for a miss that was not even a candidate
    accepted: bool = False
    context: str = ""
    doubtful: bool = False
    channel: int | None = None


def _mistake(of: Occurrence | TimedDetection, side: RecordingSide, found: TimedDetection | None) -> Mistake:
    confidence, accepted = (found.confidence, found.accepted) if found else (None, False)
    return Mistake(of.keyword, side.audio, of.start_s, of.end_s, confidence, accepted, channel=side.channel)


def misses(matches: Matches) -> list[Mistake]:
    """Returns the occurrences that have no accepted detection, the least confident first."""
    found = [
        _mistake(said, side, best)._replace(context=said.context, doubtful=said.doubtful)
        for side, said, best in ((each.side, each.said, each.found) for each in matches.targets)
        if not (best and best.accepted)
    ]
    return sorted(found, key=lambda each: (each.confidence is not None, each.confidence))


def false_alarms(matches: Matches) -> list[Mistake]:
    """Returns the false alarms, the most confident first, and so the near misses after the accepted ones."""
    return [_mistake(found, side, found) for side, found, target in matches.outcomes if not target]


def worst(mistakes: Sequence[Mistake], count: int) -> list[Mistake]:
    """Returns the first `count`, except that the keywords take turns, so that one cannot fill the list."""
    turns: dict[str, itertools.count[int]] = defaultdict(itertools.count)
    ranks = sorted((not each.accepted, next(turns[each.keyword]), at) for at, each in enumerate(mistakes))
    return [mistakes[at] for at in sorted(rank[-1] for rank in ranks[:count])]


def clips_of(mistakes: Iterable[Mistake]) -> dict[Mistake, bytes]:
    """Returns the audio around each mistake as FLAC, which every browser plays."""
    cuts = {}
    for mistake in mistakes:
        start_s = max(mistake.start_s - MARGIN_S, 0)
        end_s = min(mistake.end_s + MARGIN_S, start_s + LONGEST_S)
        cuts[mistake] = Utterance(mistake.audio, "", start_s=start_s, end_s=end_s, channel=mistake.channel)
    encoded = {}
    for cut, rate, chunks in sounds_of(dict.fromkeys(cuts.values())):
        samples, file = np.concatenate([*at_model_rate(chunks, rate)]), io.BytesIO()
        soundfile.write(file, samples.clip(-1, 1), RATE, format="FLAC")
        encoded[cut] = file.getvalue()
    return {mistake: encoded[cut] for mistake, cut in cuts.items()}
