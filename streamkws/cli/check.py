"""`streamkws check`: how keywords will be heard, and how good they are."""

import json
from argparse import Namespace
from collections.abc import Iterator, Sequence

from streamkws.advice.review import Review, review
from streamkws.cli.console import write_line
from streamkws.cli.options import spotter_settings

MOST_LISTED = 4  # of pronunciations and of clashes; JSON has them all
_CLASHES = {
    "same": 'sounds the same as "{}"; they cannot be told apart',
    "inside": 'lies inside "{}", which wins where both are heard; this one may wait for it',
    "close": 'sounds much like "{}"; either may be taken for the other',
}


def run(args: Namespace) -> int:
    args.phrases += args.more_phrases
    for number, found in enumerate(review(spotter_settings(args), narrowband=args.telephone)):
        if args.json:
            write_line(json.dumps(_fields(found)))
            continue
        for line in ([""] if number else []) + list(_lines(found)):
            write_line(line)
    return 0


def _fields(found: Review) -> dict[str, object]:
    grade = found.grade
    return {
        "keyword": found.keyword.phrase,
        "pronunciations": [{"phones": str(way), "source": way.source} for way in found.pronunciations],
        "fa_per_hour": found.fa_per_hour,
        "verifier": found.verified,
        **({"grade": grade.name, "risk": grade.risk, "weaknesses": grade.weaknesses} if grade else {}),
        "sound_alikes": found.sound_alikes,
        "clashes": [{"keyword": other, "kind": kind} for other, kind in found.clashes.items()],
    }


def _lines(found: Review) -> Iterator[str]:
    yield found.keyword.phrase
    if grade := found.grade:
        verifier = "with" if found.verified else "without"
        summary = f"{grade.name} at {found.fa_per_hour:g} false alarms an hour, {verifier} the verifier"
        advice = ["add a word, or raise --fa-per-hour"] if grade.name == "poor" else []
        yield from _section("grade", [summary, *grade.weaknesses, *advice], most=None)
    yield from _section("said", [f"{way}  ({way.source})" for way in found.pronunciations])
    yield from _section("sounds like", [", ".join(found.sound_alikes) or "no common word"])
    yield from _section("clashes", [_CLASHES[kind].format(other) for other, kind in found.clashes.items()])


def _section(label: str, lines: Sequence[str], most: int | None = MOST_LISTED) -> Iterator[str]:
    if most and len(lines) > most + 1:
        lines = [*lines[:most], f"and {len(lines) - most} more"]
    return (f"  {'' if number else label:<13}{line}" for number, line in enumerate(lines))
