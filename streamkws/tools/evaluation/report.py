"""From what was heard to the two files of an evaluation."""

import base64
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import jinja2

from streamkws.errors import InputError
from streamkws.files import replacing
from streamkws.tools.evaluation import mistakes
from streamkws.tools.evaluation.figures import CURVE_RATES, Figures, figures_of, rejection_figures
from streamkws.tools.evaluation.matching import Heard, match
from streamkws.tools.evaluation.mistakes import Example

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
    misses = mistakes.worst(mistakes.misses(matches), count)
    alarms = mistakes.worst(mistakes.false_alarms(matches), count)
    for name, listed in (("worst_misses", misses), ("worst_false_alarms", alarms)):
        results[name] = [example._asdict() | {"audio": str(example.audio)} for example in listed]
    _write(folder / REPORT_FILE, page_of(results, misses, alarms, mistakes.clips_of([*misses, *alarms])))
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


def page_of(
    results: Figures, misses: Sequence[Example], alarms: Sequence[Example], clips: Mapping[Example, bytes]
) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(along_rates=_along_rates, shown=shown, clock=_clock)
    sounds = {example: base64.b64encode(clip).decode() for example, clip in clips.items()}
    return pages.get_template("report.html").render(results, misses=misses, alarms=alarms, sounds=sounds)


def shown(figure: float | Sequence[float] | None, digits: int = 1) -> str:
    """A number, an interval, or a dash where there is nothing to measure."""
    if isinstance(figure, Sequence):
        return " to ".join(shown(end, digits) for end in figure)
    return "-" if figure is None else f"{figure:,.{digits}f}"


def _along_rates(rate: float) -> float:
    """From 0 to 1 on the logarithmic axis."""
    lowest, highest = CURVE_RATES[0], CURVE_RATES[-1]
    return math.log(min(max(rate, lowest), highest) / lowest) / math.log(highest / lowest)


def _clock(time_s: float) -> str:
    minutes, tenths = divmod(round(time_s * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
