"""Searches each of a recording's channels with a stream of its own.

Their mean would not do: people who talk at once mask each other in it, and opposite polarities cancel.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.window import Span
from streamkws.arrays import Floats
from streamkws.audio.blocks import widened
from streamkws.detection import Detection
from streamkws.stream import Stream, feed_together

LEAD_S = 4  # a channel is searched from this long before it first has sound of its own
WAIT_S = 1.0  # after a keyword's end, by when the other channels have decided on it
MEMORY_S = 60.0  # after its end, for a channel that decides later still


class ChannelDetection(NamedTuple):
    """A detection, with the channel that it came from."""

    channel: int  # from 1
    detection: Detection


class EachChannel:
    """Reports every channel's detections, in the order of their ends."""

    def __init__(self, new_stream: Callable[[int], Stream], sample_rate: int) -> None:
        self._new_stream, self._sample_rate = new_stream, sample_rate
        self._streams = {1: new_stream(sample_rate)}
        self._position = 0

    def feed(self, frames: Floats) -> list[ChannelDetection]:
        """Takes (frames, channels). A later block may have more channels."""
        self._begin_channels(frames)
        self._position += len(frames)
        settled = feed_together({stream: frames[:, n - 1] for n, stream in self._streams.items()})
        return self._in_order(
            [ChannelDetection(n, each) for n, s in self._streams.items() for each in settled[s]]
        )

    def finish(self) -> list[ChannelDetection]:
        return self._in_order(
            [ChannelDetection(n, each) for n, s in self._streams.items() for each in s.finish()]
        )

    def _begin_channels(self, frames: Floats) -> None:
        for channel in range(len(self._streams) + 1, frames.shape[1] + 1):
            self._begin(channel, self._position)

    def _begin(self, channel: int, position: int) -> Stream:
        stream = self._streams[channel] = self._new_stream(self._sample_rate)
        stream.skip(position)
        return stream

    def _in_order(self, found: list[ChannelDetection]) -> list[ChannelDetection]:
        return sorted(found, key=_place) if len(self._streams) > 1 else found


class AnyChannel(EachChannel):
    """Reports a keyword once, from the channel that is surest of it.

    A channel costs no time for as long as it is silent or a copy of the first.
    """

    def __init__(self, new_stream: Callable[[int], Stream], sample_rate: int) -> None:
        super().__init__(new_stream, sample_rate)
        self._recent: deque[tuple[int, Floats]] = deque()  # by position, while a channel has not begun
        self._waiting: list[ChannelDetection] = []
        self._reported: deque[ChannelDetection] = deque()

    def feed(self, frames: Floats) -> list[ChannelDetection]:
        self._waiting += super().feed(frames)
        return self._release(
            self._position / self._sample_rate - WAIT_S if len(self._streams) > 1 else np.inf
        )

    def finish(self) -> list[ChannelDetection]:
        self._waiting += super().finish()
        self._recent.clear()
        return self._release(np.inf)

    def _begin_channels(self, frames: Floats) -> None:
        rate = self._sample_rate
        waiting = [n for n in range(2, frames.shape[1] + 1) if n not in self._streams]
        for channel in waiting:
            samples = frames[:, channel - 1]
            if ((samples != frames[:, 0]) & (samples != 0)).any():
                self._catch_up(channel)
        if waiting:
            self._recent.append((self._position, frames))
        while len(self._recent) > 1 and self._recent[1][0] <= self._position - (LEAD_S + 1) * rate:
            self._recent.popleft()

    def _catch_up(self, channel: int) -> None:
        """Starts a channel at a whole second, so that its frames lie where they would have from the start."""
        kept_from = self._recent[0][0] if self._recent else self._position
        start = max((self._position // self._sample_rate - LEAD_S) * self._sample_rate, kept_from)
        stream = self._begin(channel, start)
        for at, frames in self._recent:  # what it finds here, the first channel has had
            stream.feed(widened(frames, channel)[max(start - at, 0) :, channel - 1])

    def _release(self, until_s: float) -> list[ChannelDetection]:
        """Returns the detections that end by `until_s`, once each. A near miss never silences a detection."""
        released = []
        for each in [each for each in self._waiting if each.detection.end <= until_s]:
            self._waiting.remove(each)
            earlier = (
                other for other in self._reported if other.detection.accepted >= each.detection.accepted
            )
            surer = (other for other in self._waiting if _doubt(other) < _doubt(each))
            if not any(_is_same(each, other) for other in (*earlier, *surer)):
                released.append(each)
                self._reported.append(each)
                while self._reported[0].detection.end < each.detection.end - MEMORY_S:
                    self._reported.popleft()
        return self._in_order(released)


def _place(found: ChannelDetection) -> tuple[float, int]:
    return found.detection.end, found.channel


def _doubt(found: ChannelDetection) -> tuple[float, int]:
    return found.detection.fa_per_hour, found.channel


def _is_same(one: ChannelDetection, other: ChannelDetection) -> bool:
    if one.channel == other.channel or one.detection.keyword != other.detection.keyword:
        return False
    first, second = (Span(round(1000 * each.start), round(1000 * each.end) + 1) for _, each in (one, other))
    return first.is_same_audio(second)
