"""Builds the folder of test sets that benchmarks/kwsbench.py takes, from their public sources."""

import argparse
import json
import logging
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recipes.command import run_main
from recipes.test_sets.reels import Item, write_reel
from recipes.test_sets.selection import GROUPS, Reels, Sources
from streamkws import InputError

log = logging.getLogger(__name__)

LISTS = Path(__file__).with_name("lists")
TOLERANCE_S = 0.01

Spec = Mapping[str, Any]  # a set's entry in sets.json
Timelines = Mapping[str, Sequence[Item]]  # by reel


def group_of(reel: str) -> str:
    return reel.split("/")[0]


def select(sources: Sources, specs: Mapping[str, Spec]) -> Reels:
    """Every source that is missing is reported, with the sets that need it, before any audio is written."""
    users: dict[str, list[str]] = {}
    for name, spec in specs.items():
        noise = [spec.get("noise", "noise")] if "snr_db" in spec else []
        for group in dict.fromkeys(map(group_of, spec["audio"] + noise)):
            users.setdefault(group, []).append(name)
    reels: Reels = {}
    is_complete = True
    for group, names in users.items():
        try:
            reels |= {f"{group}/{name}": each for name, each in GROUPS[group].select(sources).items()}
        except InputError as error:
            log.error("for %s: %s", ", ".join(names), error)
            is_complete = False
    if not is_complete:
        raise InputError("add the sources above, or name the sets that you want with --only")
    return reels


def check_timelines(sources: Sources, timelines: Timelines) -> None:
    """Listed labels have times within a reel, so each of its recordings must end where it did for them."""
    groups = set(map(group_of, timelines))
    for reel, *listed in map(str.split, sources.lines("ends.tsv")):
        ends_s = [item.end_s for item in timelines.get(reel, ())]
        if group_of(reel) in groups and (
            len(ends_s) != len(listed) or not np.allclose(ends_s, np.array(listed, float), 0, TOLERANCE_S)
        ):
            raise InputError(
                f"{reel}: its recordings are not those that were labelled; check that the source is whole"
            )


def occurrences(timelines: Timelines, group: str, keywords: Iterable[str]) -> Iterator[tuple[object, ...]]:
    """A keyword that is in a recording's text spans the whole recording. Mandarin has no word boundaries."""
    patterns = {
        keyword: re.compile(rf"\b{re.escape(keyword)}\b" if keyword.isascii() else re.escape(keyword))
        for keyword in keywords
    }
    for reel, items in timelines.items():
        for start_s, end_s, text in items if group_of(reel) == group else ():
            for keyword, pattern in patterns.items():
                yield from ((reel, keyword, start_s, end_s, "hit") for _ in pattern.finditer(text))


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")


def build(sources: Sources, specs: Mapping[str, Spec], folder: Path) -> None:
    """sets.json is written last, so a build that was stopped cannot be scored, and can be run again."""
    if (folder / "sets.json").exists():
        raise InputError(f"{folder} already holds test sets; name another folder")
    timelines = {}
    for reel, recordings in select(sources, specs).items():
        log.info("joining %s", reel)
        timelines[reel] = write_reel(folder / f"audio/{reel}.opus", recordings, GROUPS[group_of(reel)])
    check_timelines(sources, timelines)
    write_rows(
        folder / "items.tsv", ((reel, *item[:2]) for reel, items in timelines.items() for item in items)
    )
    for spec in specs.values():
        keywords, truth = f"{spec['labels']}.keywords.txt", f"{spec['labels']}.truth.tsv"
        shutil.copyfile(sources.lists / keywords, folder / keywords)
        if (sources.lists / truth).exists():
            shutil.copyfile(sources.lists / truth, folder / truth)
        else:
            write_rows(folder / truth, occurrences(timelines, spec["audio"][0], sources.lines(keywords)))
    (folder / "sets.json").write_text(json.dumps(specs, indent=1) + "\n", encoding="utf-8")


def main() -> None:
    specs = json.loads((LISTS / "sets.json").read_text(encoding="utf-8"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that holds the sources")
    parser.add_argument("sets", type=Path, help="the folder to make")
    parser.add_argument(
        "--only", nargs="+", choices=specs, default=specs, metavar="SET", help="of %(choices)s"
    )
    args = parser.parse_args()
    build(Sources(args.corpora, LISTS), {name: specs[name] for name in args.only}, args.sets)


if __name__ == "__main__":
    run_main(main)
