"""Sets the sizes of the recipe's steps. `--help` reads this too, so it imports nothing slow."""

from dataclasses import dataclass, field
from typing import Any


def _option(default: float, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class RecipeSizes:
    """How much work each step does. The defaults suit about 50 hours of speech."""

    states: int = _option(768, "tied states at most")
    teacher_steps: int = _option(2000, "steps of training for the teacher")
    embedded_steps: int = _option(12_000, "steps of training for the embedded network")
    verifier_steps: int = _option(6000, "steps of training for the verifier")
    noises: int = _option(1000, "different noises to mix into the speech")
    telephone_share: float = _option(0.25, "of the networks' examples, that pass through a telephone line")
    runs: int = _option(6, "passes over the held-out speech, wideband and telephone by turns")
    keywords: int = _option(400, "in each run")
    utterances: int = _option(2500, "in each run of command mode")
    workers: int = _option(2, "cores to use")


# For networks that start from another model's, and so from a few hours of speech.
FURTHER = RecipeSizes(teacher_steps=700, embedded_steps=1800, verifier_steps=1400)
# Gaussians are a reference, and slow to search with many keywords.
GAUSSIAN = RecipeSizes(runs=2, keywords=200, utterances=600)
