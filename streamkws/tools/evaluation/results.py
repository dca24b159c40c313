"""From what was heard to the two files of an evaluation."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from streamkws.errors import InputError
from streamkws.files import replacing
from streamkws.tools.evaluation import examples
from streamkws.tools.evaluation.figures import Figures, figures_of
from streamkws.tools.evaluation.matching import match
from streamkws.tools.evaluation.page import page_of
from streamkws.tools.evaluation.records import Heard
from streamkws.tools.evaluation.rejection import rejection_figures

FORMAT = 1
RESULTS_FILE, REPORT_FILE = "results.json", "report.html"
FEWEST_ALARMS = 5  # that the budget must allow in this audio, for its rate to be measured at all


def write_results(
    folder: Path, heard: Sequence[Heard], budgets: Mapping[str, float], settings: Figures, count: int
) -> Figures:
    """`count` is the number of misses, and of false alarms, to list."""
    if not (hours := sum(each.seconds for each in heard) / 3600):
        raise InputError("the recordings hold no audio at the times given")
    matches = match(heard)
    results: Figures = {"format": FORMAT, "settings": settings, **figures_of(matches, list(budgets), hours)}
    if settings["commands"]:
        results["overall"] |= rejection_figures(heard, matches)
    for figures in results["keywords"]:
        figures["budget"] = budgets[figures["keyword"]]
    results["notes"] = list(_notes(heard, results["overall"], hours * sum(budgets.values())))
    misses = examples.worst(examples.misses(matches), count)
    alarms = examples.worst(examples.false_alarms(matches), count)
    for name, listed in (("worst_misses", misses), ("worst_false_alarms", alarms)):
        results[name] = [example._asdict() | {"audio": str(example.audio)} for example in listed]
    _write(folder / REPORT_FILE, page_of(results, misses, alarms, examples.clips_of([*misses, *alarms])))
    _write(folder / RESULTS_FILE, json.dumps(results, ensure_ascii=False, indent=1) + "\n")
    return results


def _notes(heard: Sequence[Heard], overall: Figures, allowed_alarms: float) -> Iterator[str]:
    if bare := sum(not each.utterance.text and each.utterance.labels is None for each in heard):
        yield f"Utterances with no transcript or labels count as free of keywords: {bare} of {len(heard)}."
    if not overall["occurrences"]:
        yield "No keyword is said in these recordings, so only false alarms are measured."
    if doubtful := overall["doubtful"]:
        yield f"The transcript fits the audio badly around {doubtful} of the occurrences; they still count."
    if allowed_alarms < FEWEST_ALARMS:
        yield f"The budget allows just {allowed_alarms:.2g} false alarms in this audio, so the rate is rough."


def _write(path: Path, text: str) -> None:
    with replacing(path) as unfinished:
        unfinished.write_text(text, encoding="utf-8", errors="backslashreplace")
