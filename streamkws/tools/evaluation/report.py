"""Writes an evaluation's figures as JSON, and as one HTML page that has no script and fetches nothing."""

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
from streamkws.tools.evaluation.matching import UtteranceResult, match
from streamkws.tools.evaluation.mistakes import Mistake

FORMAT = 1
RESULTS_FILE, REPORT_FILE = "results.json", "report.html"
FEWEST_ALARMS = 5  # that the budget must allow in this audio, for its rate to be measured at all


def write_results(
    folder: Path,
    results: Sequence[UtteranceResult],
    budgets: Mapping[str, float],
    settings: Figures,
    count: int,
) -> Figures:
    """Writes both files and returns the figures. They list `count` misses, and as many false alarms."""
    if not (hours := sum(each.seconds for each in results) / 3600):
        raise InputError("the recordings hold no audio at the times given")
    matches = match(results)
    figures: Figures = {"format": FORMAT, "settings": settings, **figures_of(matches, list(budgets), hours)}
    if settings["commands"]:
        figures["overall"] |= rejection_figures(results, matches)
    for each in figures["keywords"]:
        each["budget"] = budgets[each["keyword"]]
    figures["notes"] = list(_notes(results, figures["overall"], hours * sum(budgets.values())))
    misses = mistakes.worst(mistakes.misses(matches), count)
    alarms = mistakes.worst(mistakes.false_alarms(matches), count)
    for name, listed in (("worst_misses", misses), ("worst_false_alarms", alarms)):
        figures[name] = [mistake._asdict() | {"audio": str(mistake.audio)} for mistake in listed]
    _write(folder / REPORT_FILE, page_of(figures, misses, alarms, mistakes.clips_of([*misses, *alarms])))
    _write(folder / RESULTS_FILE, json.dumps(figures, ensure_ascii=False, indent=1) + "\n")
    return figures


def _notes(results: Sequence[UtteranceResult], overall: Figures, allowed_alarms: float) -> Iterator[str]:
    if bare := sum(not each.utterance.text and each.utterance.labels is None for each in results):
        yield f"Utterances with no transcript or labels count as free of keywords: {bare} of {len(results)}."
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
    figures: Figures, misses: Sequence[Mistake], alarms: Sequence[Mistake], clips: Mapping[Mistake, bytes]
) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(along_rates=_along_rates, shown=shown, clock=_clock)
    sounds = {mistake: base64.b64encode(clip).decode() for mistake, clip in clips.items()}
    return pages.get_template("report.html").render(figures, misses=misses, alarms=alarms, sounds=sounds)


def shown(figure: float | Sequence[float] | None, digits: int = 1) -> str:
    """Formats a number or an interval. A dash stands where there is nothing to measure."""
    if isinstance(figure, Sequence):
        return " to ".join(shown(end, digits) for end in figure)
    return "-" if figure is None else f"{figure:,.{digits}f}"


def _along_rates(rate: float) -> float:
    """Returns a rate's place on the logarithmic axis, from 0 to 1."""
    lowest, highest = CURVE_RATES[0], CURVE_RATES[-1]
    return math.log(min(max(rate, lowest), highest) / lowest) / math.log(highest / lowest)


def _clock(time_s: float) -> str:
    minutes, tenths = divmod(round(time_s * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
