"""Notices a sender whose audio comes at another rate than it claims, which would be heard as noise."""

import math

WINDOW_S = 1.0
TOLERANCE = 1.25
STEADY = 0.1  # two windows agree if they differ by no more than this share
FASTEST = 12.5  # 96 kHz taken for 8 kHz. Anything faster is a recording that is sent as fast as it is taken


class Pace:
    """Compares a stream's clock with the wall clock.

    A wait for audio of over `longest_gap_s` is a pause or a stall, which says nothing of the rate.
    """

    def __init__(self, longest_gap_s: float) -> None:
        self._longest_gap_s = longest_gap_s
        self._began: tuple[float, float] | None = None  # the window's first position and time
        self._came_s = -math.inf
        self._earlier = 1.0  # the speed in the last window

    def wrong_speed(self, position_s: float, came_s: float) -> float | None:
        """Takes the stream's clock and when its latest audio came.

        After two windows in which the clock ran steadily wrong, it gives the clock's seconds in a real one.
        """
        is_unbroken, self._came_s = came_s - self._came_s <= self._longest_gap_s, came_s
        if not is_unbroken or self._began is None:
            self._began, self._earlier = (position_s, came_s), 1.0
        if (elapsed_s := came_s - self._began[1]) < WINDOW_S:
            return None
        speed = (position_s - self._began[0]) / elapsed_s
        earlier, self._earlier, self._began = self._earlier, speed, (position_s, came_s)
        is_wrong = 0 < speed < 1 / TOLERANCE or TOLERANCE < speed < FASTEST
        return speed if is_wrong and math.isclose(speed, earlier, rel_tol=STEADY) else None
