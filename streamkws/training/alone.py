"""Words and phrases that are cut from held-out speech and said alone, as commands are."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from streamkws.acoustic.features import FRAME_S
from streamkws.acoustic.window import SPECTRA_LEAD_S
from streamkws.arrays import Floats, Longs
from streamkws.pipeline.endpointer import CLOSING_S
from streamkws.training.corpus import Corpus
from streamkws.training.examples import GAP, spliced
from streamkws.training.held_out import HeldOut

SHORTEST_FRAMES = 16  # a word that is shorter in running speech is much reduced
LONGEST_PAUSE_FRAMES = 15  # a longer one could end the utterance
WORD_SHARES = {1: 0.66, 2: 0.1, 3: 0.08, 4: 0.06, 6: 0.05, 9: 0.03, 12: 0.02}  # most lone words are too short
MOST_REPEATS = 6
FRAMES_BEFORE, FRAMES_AFTER = round(SPECTRA_LEAD_S / FRAME_S), round(2 * CLOSING_S / FRAME_S)


def draw_phrases(speech: HeldOut, count: int, rng: Generator) -> Iterator[tuple[str, Longs]]:
    """Each one's text, and its frames in the corpus."""
    drawn: Counter[str] = Counter()
    for at in rng.permutation(len(speech.words) - max(WORD_SHARES)).tolist():
        length = int(rng.choice(list(WORD_SHARES), p=list(WORD_SHARES.values())))
        text, rows = speech.excerpt(at, length)
        fits = len(rows) >= SHORTEST_FRAMES and speech.longest_pause(at, length) <= LONGEST_PAUSE_FRAMES
        if fits and drawn[text] < MOST_REPEATS and speech.phones(text):
            drawn[text] += 1
            yield text, rows
            if drawn.total() == count:
                return


def between_pauses(corpus: Corpus, rows: Longs) -> Floats:
    return spliced(corpus, np.pad(rows, (FRAMES_BEFORE, FRAMES_AFTER), constant_values=GAP))
