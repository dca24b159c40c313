"""The check of a live source's audio."""

import numpy as np
import pytest
from rigs.demo import SAMPLE_RATE as RATE

from streamkws.daemon.streams.audio_check import describe


@pytest.mark.parametrize(
    ("spoil", "speed", "problem"),
    [
        (lambda speech: 0 * speech, 1, "every sample is zero"),
        (lambda speech: speech / 1e4, 1, "the level is very low"),
        (lambda speech: speech * 30, 1, "the audio is clipped"),
        (lambda speech: np.convolve(speech, np.hanning(64) / 32), 1, "the bandwidth is under"),
        (lambda speech: speech, 3, "audio comes at another rate"),
        (lambda speech: speech[:0], 0, "no audio came"),
    ],
)
def test_the_audio_check_names_what_is_wrong(demo_samples, spoil, speed, problem):
    assert describe(demo_samples, RATE, 1)["problems"] == []
    (found,) = describe(spoil(demo_samples), RATE, speed)["problems"]
    assert found.startswith(problem)
