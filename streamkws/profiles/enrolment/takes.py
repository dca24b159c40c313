"""Finds the takes, which are single utterances, in recordings of a keyword."""

from typing import NamedTuple

import numpy as np

from streamkws.acoustic.features import RATE
from streamkws.adaptation.examples import Example
from streamkws.arrays import Floats
from streamkws.audio.file import open_audio
from streamkws.errors import InputError, located_at
from streamkws.spotter import Profile, Spotter

LONGEST_RECORDING_S = 120


class Recording(NamedTuple):
    """Mono audio that holds one or more takes, and the name that messages give it."""

    name: str
    samples: Floats
    sample_rate: int


class Take(NamedTuple):
    """One utterance of the keyword, as an adaptation example."""

    name: str
    example: Example  # aligned with the spotter's keyword


def read_recording(path: str) -> Recording:
    with open_audio(path) as audio:
        chunks, n_samples = [np.empty(0, np.float32)], 0
        for chunk in audio.chunks():
            chunks.append(chunk.copy())
            if (n_samples := n_samples + len(chunk)) > LONGEST_RECORDING_S * audio.sample_rate:
                raise InputError(f"{audio.name}: over {LONGEST_RECORDING_S} s; cut out the keyword alone")
        return Recording(audio.name, np.concatenate(chunks), audio.sample_rate)


def takes_in(recording: Recording, spotter: Spotter) -> list[Take]:
    """Cuts a recording into takes. `spotter` is in command mode, with one keyword and its rejections."""
    profile = Profile(submit=lambda _job: None)  # it only collects
    with located_at(recording.name):
        stream = spotter.stream(recording.sample_rate, adapt=profile)
    if not (found := stream.feed(recording.samples) + stream.finish()):
        raise InputError(f"{recording.name}: no speech was heard, or too little to be the keyword")
    stage = spotter.pipeline.first_stage
    longest_s = stage.longest_frames[0] * stage.model.acoustics.frame / RATE
    examples = {each.number: each for each in profile.memory.examples}
    takes = []
    for each in found:
        name = f"{recording.name} at {each.start:.1f} s" if len(found) > 1 else recording.name
        if each.end - each.start > longest_s:
            raise InputError(
                f"{name}: {each.end - each.start:.1f} s of speech is too long for this keyword; "
                "say it alone, with a second's pause before and after"
            )
        takes.append(Take(name, examples[each.example or 0]))
    return takes
