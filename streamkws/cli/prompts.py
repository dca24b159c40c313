"""Recording a keyword from the microphone, one prompt at a time."""

import contextlib
import logging
import threading
from collections.abc import Iterator

import numpy as np

from streamkws.arrays import Floats
from streamkws.daemon.sources.microphone import Microphone, Recorder, with_advice
from streamkws.errors import InputError
from streamkws.profiles.enrolment.takes import Recording
from streamkws.spotter import Spotter

log = logging.getLogger(__name__)

PATIENCE_S = 15


def record(microphone: Microphone, spotter: Spotter, times: int) -> list[Recording]:
    """`spotter` is as for `takes_in`. The audio stays in memory."""
    recordings: list[Recording] = []
    with contextlib.closing(Recorder(microphone, threading.Event())) as recorder:
        try:
            device, sample_rate = recorder.describe()
        except InputError as error:
            raise InputError(f"cannot open the microphone: {with_advice(error)}") from error
        log.info('listening on "%s"', device)
        blocks = (samples for samples, _ in recorder.blocks())
        for number in range(1, times + 1):
            log.info('say "%s", and wait (%d of %d)', spotter.keywords[0].phrase, number, times)
            recordings.append(
                Recording(f"take {number}", _utterance(blocks, sample_rate, spotter), sample_rate)
            )
    return recordings


def _utterance(blocks: Iterator[Floats], sample_rate: int, spotter: Spotter) -> Floats:
    stream, heard, n_samples = spotter.stream(sample_rate), [], 0
    while n_samples < PATIENCE_S * sample_rate:
        heard.append(block := next(blocks))
        n_samples += len(block)
        if stream.feed(block):
            return np.concatenate(heard)
    raise InputError(
        f"no speech followed by a pause was heard in {PATIENCE_S} s; streamkws doctor finds out why"
    )
