"""`streamkws check` shows how keywords are pronounced, and how good they are."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from streamkws.cli.console import write_line
from streamkws.cli.options import spotter_settings
from streamkws.tools.advice.review import GRADES, Review, review

MOST_LISTED = 4  # of readings, pronunciations and clashes
FEWEST_SUMMED_UP = 5
_CLASHES = {
    "same": 'sounds the same as "{}"; they cannot be told apart',
    "inside": 'lies inside "{}", which wins where both are heard; this one may wait for it',
    "close": 'sounds much like "{}"; either may be taken for the other',
}


def run(args: Namespace) -> int:
    args.phrases += args.more_phrases
    reviews = review(spotter_settings(args), narrowband=args.telephone)
    for line in (json.dumps(_fields(found)) for found in reviews) if args.json else _report(reviews):
        write_line(line)
    return 0


def _fields(found: Review) -> dict[str, object]:
    grade = found.grade
    return {
        "keyword": found.keyword.phrase,
        "readings": found.readings,
        "pronunciations": [{"phones": str(way), "source": way.source} for way in found.pronunciations],
        "fa_per_hour": found.fa_per_hour,
        "verifier": found.verified,
        **({"grade": grade.name, "risk": grade.risk, "weaknesses": grade.weaknesses} if grade else {}),
        "sound_alikes": found.sound_alikes,
        "clashes": [{"keyword": other, "kind": kind} for other, kind in found.clashes.items()],
    }


def _report(reviews: Iterable[Review]) -> Iterator[str]:
    shown: list[Review] = []
    for found in reviews:
        yield from [""] if shown else []
        yield from _lines(found)
        shown.append(found)
    if len(shown) >= FEWEST_SUMMED_UP:
        grades = Counter(found.grade.name for found in shown if found.grade)
        counts = [f"{grades[name]} {name}" for name in GRADES if grades[name]]
        clashing = f"{sum(bool(found.clashes) for found in shown)} with clashes"
        yield from ["", f"{len(shown)} keywords: {', '.join([*counts, clashing])}"]


def _lines(found: Review) -> Iterator[str]:
    yield found.keyword.phrase
    if grade := found.grade:
        verifier = "with" if found.verified else "without"
        summary = f"{grade.name} at {found.fa_per_hour:g} false alarms an hour, {verifier} the verifier"
        summary += ", on the telephone" if found.narrowband else ""
        advice = ["add a word, or accept more false alarms"] if grade.name == "poor" else []
        yield from _section("grade", [summary, *grade.weaknesses, *advice])
    yield from _section("read as", found.readings)
    yield from _section("said", [f"{way}  ({way.source})" for way in found.pronunciations])
    yield from _section("sounds like", [", ".join(found.sound_alikes) or "no common word"])
    yield from _section("clashes", [_CLASHES[kind].format(other) for other, kind in found.clashes.items()])


def _section(label: str, lines: Sequence[str]) -> Iterator[str]:
    if len(lines) > MOST_LISTED + 1:
        lines = [*lines[:MOST_LISTED], f"and {len(lines) - MOST_LISTED} more, which --json lists"]
    return (f"  {'' if number else label:<13}{line}" for number, line in enumerate(lines))
