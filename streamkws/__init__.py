"""Real-time spotting of typed keywords in speech."""

from typing import TYPE_CHECKING

from streamkws.detection import Alternative, Detection, Phone
from streamkws.errors import InputError
from streamkws.keyword import Keyword

if TYPE_CHECKING:
    from streamkws.spotter import Profile, Spotter, Stream, feed_together

__all__ = [
    "Alternative",
    "Detection",
    "InputError",
    "Keyword",
    "Phone",
    "Profile",
    "Spotter",
    "Stream",
    "feed_together",
]


def __getattr__(name: str) -> object:
    """numba takes long to import, and `streamkws --help` does not need it."""
    if name not in ("Profile", "Spotter", "Stream", "feed_together"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from streamkws import spotter

    return getattr(spotter, name)
