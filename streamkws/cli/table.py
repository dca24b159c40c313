"""Detections for people to read."""

from collections.abc import Iterable

from streamkws.cli.console import columns, write_line
from streamkws.detection import Detection
from streamkws.keyword import Keyword


class Table:
    """Prints rows as they come, so the widths are settled first. The last column says where or when."""

    def __init__(self, keywords: Iterable[Keyword], last_heading: str, with_verdict: bool = False) -> None:
        self._keyword_width = max(len("keyword"), *(columns(keyword.phrase) for keyword in keywords))
        self._last_heading = last_heading
        self._with_verdict = with_verdict
        self._has_heading = False

    def add(self, detection: Detection, last: str) -> None:
        if not self._has_heading:
            self._row("start", "end", "keyword", "confidence", "fa/hour", "accepted", self._last_heading)
            self._has_heading = True
        self._row(
            _clock(detection.start),
            _clock(detection.end),
            detection.keyword,
            f"{detection.confidence:.6f}",
            f"{detection.fa_per_hour:.3g}",
            "yes" if detection.accepted else "no",
            last,
        )

    def _row(
        self, start: str, end: str, keyword: str, score: str, rate: str, verdict: str, last: str
    ) -> None:
        cells = [
            f"{start:>10}",
            f"{end:>10}",
            keyword + " " * (self._keyword_width - columns(keyword)),
            f"{score:>10}",
            f"{rate:>8}",
        ]
        if self._with_verdict:
            cells.append(f"{verdict:<8}")
        write_line("  ".join([*cells, last]))


def _clock(time_s: float) -> str:
    minutes, centiseconds = divmod(round(time_s * 100), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{centiseconds / 100:05.2f}"
