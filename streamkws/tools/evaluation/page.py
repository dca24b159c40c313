"""The report: one HTML file, with no script and nothing to fetch."""

import base64
import math
from collections.abc import Mapping, Sequence

import jinja2

from streamkws.tools.evaluation.examples import Example
from streamkws.tools.evaluation.figures import CURVE_RATES, Figures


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
