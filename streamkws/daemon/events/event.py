"""Defines events, and their fields as subscribers see them. The schema is in docs/reference/events.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from streamkws.detection import Detection

if TYPE_CHECKING:
    import weakref

    from streamkws.daemon.events.clips import AudioClip
    from streamkws.spotter import Profile


def detection_fields(detection: Detection) -> dict[str, object]:
    """Returns a detection's JSON fields. Times are rounded to 0.1 ms; scores are not, to rank by."""
    n_best = [{"keyword": each.keyword, "log_odds": each.log_odds} for each in detection.n_best]
    return {
        "keyword": detection.keyword,
        "start": round(detection.start, 4),
        "end": round(detection.end, 4),
        "decided": round(detection.decided, 4),
        "confidence": detection.confidence,
        "fa_per_hour": detection.fa_per_hour,
        "phones": [
            {
                "phone": phone.phone,
                "start": round(phone.start, 4),
                "end": round(phone.end, 4),
                "confidence": phone.confidence,
            }
            for phone in detection.phones
        ],
        **({"n_best": n_best} if n_best else {}),
    }


@dataclass(frozen=True)
class Event:
    """Something to tell the subscribers, before the publisher gives it a number."""

    type: str
    source: str | None = None
    stream: str | None = None
    body: Mapping[str, object] = field(default_factory=dict)
    detection: Detection | None = None
    clip: "AudioClip | None" = None
    profile: "weakref.ref[Profile] | None" = None  # the one that has the detection's example
    time: datetime = field(default_factory=lambda: datetime.now(UTC))

    def fields(self) -> dict[str, object]:
        origin = {"source": self.source, "stream": self.stream}
        return {
            "type": self.type,
            **{name: value for name, value in origin.items() if value is not None},
            "time": self.time.isoformat(timespec="milliseconds"),
            **(detection_fields(self.detection) if self.detection else {}),
            **self.body,
        }


Emit = Callable[[Event], None]
