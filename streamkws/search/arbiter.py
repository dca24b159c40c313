"""One event for each spoken keyword.

A keyword is not reported again for the same audio. Where one keyword's phones lie within another's, the
longer wins: the shorter waits, but only while the decoder still has a token in the longer one. Where two
claim the same audio, as "lights on" and "lights off" may, the likelier wins; a keyword waits for such a twin
only while the twin's token is about as good as its own.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from streamkws.acoustic.window import Span
from streamkws.detection import Detection
from streamkws.search.decoder import Decoder

SLACK_S = 0.1  # by which two keywords may disagree on where a shared beginning lies
TWINS_SHARE = 0.7  # of each other's audio, unless they begin together
TWINS_MARGIN = 4.0  # in token score


def longer_keywords(keywords: Sequence[Iterable[tuple[str, ...]]]) -> list[list[int]]:
    """Returns for each keyword, given as its phone sequences, the others that contain it."""
    owners: dict[tuple[str, ...], set[int]] = {}
    for number, sequences in enumerate(keywords):
        for phones in sequences:
            owners.setdefault(phones, set()).add(number)
    lengths = {len(phones) for phones in owners}
    longer: list[set[int]] = [set() for _ in keywords]
    for phones, containing in owners.items():
        parts = (phones[at : at + n] for n in lengths if n < len(phones) for at in range(len(phones) - n + 1))
        for number in {number for part in parts for number in owners.get(part, ())}:
            longer[number] |= containing
    # Keywords with several pronunciations can contain each other; then neither may silence the other.
    return [
        sorted(other for other in others if number not in longer[other])
        for number, others in enumerate(longer)
    ]


@dataclass(frozen=True)
class Claim:
    """An accepted keyword's claim to a stretch of audio."""

    keyword: int
    span: Span
    token_score: float
    log_odds: float
    detection: Detection


class Arbiter:
    """Holds one stream's accepted keywords back until no better claim to their audio can come."""

    def __init__(self, longer: Sequence[list[int]], decoder: Decoder, slack_frames: int) -> None:
        self._longer, self._decoder, self._slack = longer, decoder, slack_frames
        self._latest: dict[int, Claim] = {}
        self.waiting: list[Claim] = []

    def is_taken(self, keyword: int, span: Span) -> bool:
        """Whether this keyword was already accepted for this audio."""
        return keyword in self._latest and self._latest[keyword].span.is_same_audio(span)

    def accept(self, claim: Claim) -> None:
        self._latest[claim.keyword] = claim
        self.waiting.append(claim)

    def take_over(self, earlier: "Arbiter", numbers: Mapping[int, int]) -> list[Detection]:
        """`numbers` gives the new numbers of the keywords that stay. The others' events wait no longer."""
        for claim in earlier._latest.values():
            if claim.keyword in numbers:
                self._latest[numbers[claim.keyword]] = replace(claim, keyword=numbers[claim.keyword])
        staying = (claim for claim in earlier.waiting if claim.keyword in numbers)
        self.waiting = [replace(claim, keyword=numbers[claim.keyword]) for claim in staying]
        return [claim.detection for claim in earlier.waiting if claim.keyword not in numbers]

    def release(self, *, finished: bool = False) -> list[Detection]:
        """Returns the events that nothing can replace now. Ask after every frame while any is `waiting`."""
        unbeaten = [
            c for c in self.waiting if not any(self._beats(other, c) for other in self._latest.values())
        ]
        self.waiting = [claim for claim in unbeaten if not finished and self._is_contested(claim)]
        return [claim.detection for claim in unbeaten if claim not in self.waiting]

    def _beats(self, other: Claim, claim: Claim) -> bool:
        if other.keyword in self._longer[claim.keyword]:
            return other.span.share_of(claim.span) > 0.5
        if claim.keyword in self._longer[other.keyword]:
            return False
        shared = min(other.span.share_of(claim.span), claim.span.share_of(other.span))
        begin_together = abs(other.span.start - claim.span.start) <= self._slack
        return (begin_together or shared > TWINS_SHARE) and other.log_odds > claim.log_odds

    def _is_contested(self, claim: Claim) -> bool:
        start, longer = claim.span.start, self._longer[claim.keyword]
        if longer and self._decoder.under_way(0, start + self._slack).intersection(longer):
            return True
        twins = self._decoder.under_way(
            start - self._slack, start + self._slack, claim.token_score - TWINS_MARGIN
        )
        return any(not self.is_taken(twin, claim.span) for twin in twins)
