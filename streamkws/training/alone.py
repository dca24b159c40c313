"""Words and phrases that are cut from held-out speech and said alone, as commands are."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from streamkws.acoustic.features import FRAME_S
from streamkws.arrays import Floats, Longs
from streamkws.commands.endpoints import CLOSING_S
from streamkws.first_stage import HEARD_LEAD_S
from streamkws.training.corpus import Corpus
from streamkws.training.examples import GAP, spliced
from streamkws.training.held_out import HeldOut

SHORTEST_FRAMES, LONGEST_FRAMES = 16, 100  # a word that is shorter in running speech is much reduced
MOST_REPEATS = 6
FRAMES_BEFORE, FRAMES_AFTER = round(HEARD_LEAD_S / FRAME_S), round(2 * CLOSING_S / FRAME_S)


def draw_phrases(speech: HeldOut, count: int, rng: Generator) -> Iterator[tuple[str, Longs]]:
    """Each one's text, and its frames in the corpus."""
    drawn: Counter[str] = Counter()
    for at in rng.permutation(len(speech.words) - 2).tolist():
        text, rows = speech.excerpt(at, int(rng.choice([1, 2, 3], p=[0.85, 0.1, 0.05])))
        fits = SHORTEST_FRAMES <= len(rows) <= LONGEST_FRAMES and drawn[text] < MOST_REPEATS
        if fits and drawn.total() < count and speech.phones(text):
            drawn[text] += 1
            yield text, rows


def between_pauses(corpus: Corpus, rows: Longs) -> Floats:
    return spliced(corpus, np.pad(rows, (FRAMES_BEFORE, FRAMES_AFTER), constant_values=GAP))
