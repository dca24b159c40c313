"""Events as subscribers see them; docs/reference/events.md is the schema."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from urllib.parse import quote

from streamkws.detection import Detection

if TYPE_CHECKING:
    import weakref

    from streamkws.daemon.clips import Clip
    from streamkws.spotter import Profile

SCHEMA_VERSION = 1
HEARTBEAT = "heartbeat"
DTMF = "dtmf"
WITHHELD = "withheld"  # stands for a key press in a replay

_UNSAFE_IN_TOPIC = re.compile(r"[%/\x00-\x1f\x7f-\x9f]")


def detection_fields(detection: Detection) -> dict[str, object]:
    """A detection as JSON. Times are rounded to 0.1 ms; scores keep every digit, to rank by."""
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


def topic(*parts: str) -> bytes:
    """Subscriptions match prefixes, so each part ends with a slash and cannot hold one."""
    escaped = (_UNSAFE_IN_TOPIC.sub(lambda match: quote(match[0], safe=""), part) for part in parts)
    return "".join(f"{part}/" for part in escaped).encode(errors="backslashreplace")


def topic_of(fields: Mapping[str, object]) -> bytes:
    return topic(*(str(fields[name]) for name in ("type", "source", "keyword") if name in fields))


@dataclass(frozen=True)
class Event:
    type: str
    source: str | None = None
    stream: str | None = None
    body: Mapping[str, object] = field(default_factory=dict)
    detection: Detection | None = None
    clip: "Clip | None" = None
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
