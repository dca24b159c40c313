"""Finds whether takes of a keyword agree with each other, and show a pronunciation not yet known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.states import PAUSE
from streamkws.arrays import Doubles, Floats
from streamkws.pipeline.scoring import Pipeline
from streamkws.profiles.enrolment.phone_search import PhoneSearch, WordPhones
from streamkws.profiles.enrolment.takes import Take
from streamkws.search.graph import Phrase, build_graph
from streamkws.search.viterbi import best_paths, from_the_start
from streamkws.text.lexicon import Lexicon

# In scaled log likelihood for each second of speech; chosen on the recipe's held-out speakers.
LEAST_GAIN = 10.0
MOST_MISFIT = 70.0
LEAST_PHONES = 2


class Comparison(NamedTuple):
    """How badly each take fits the phones that were found without it, since any take fits its own."""

    phones: WordPhones | None  # found in all the takes
    known: Doubles  # each take's misfit with the keyword's pronunciations
    misfits: Doubles  # [i, j]: take j's with the phones that were found without take i

    @property
    def left_out(self) -> Doubles:
        return self.misfits.diagonal()

    @property
    def is_better(self) -> bool:
        is_word = self.phones is not None and sum(map(len, self.phones)) >= LEAST_PHONES
        gains = self.known - self.left_out
        return is_word and bool(min(gains.mean(), np.median(gains)) > LEAST_GAIN)

    @property
    def stray(self) -> int | None:
        """Returns the take that is least like the others, if it is far from them and from the keyword."""
        if np.minimum(self.known, self.left_out).max() <= MOST_MISFIT:
            return None
        # A stray spoils the phones by which the good takes are judged, so ask without which the rest agree.
        return int(np.where(np.eye(len(self.known)), 0, self.misfits).sum(axis=1).argmin())


def compare(takes: Sequence[Take], pipeline: Pipeline) -> Comparison:
    stage, model = pipeline.first_stage, pipeline.first_stage.model
    search = PhoneSearch(model.states, Lexicon(model.folder))
    heard = [
        stage.extractor.scaled_scores(
            pipeline.deciding.network.logits_from(take.example.embeddings.astype(np.float32))
        )
        for take in takes
    ]

    def misfit(ways: Sequence[Phrase], scores: Floats) -> float:
        graph = build_graph(((0, way) for way in ways), model.states.per_phone, pause_at_ends=True)
        total = best_paths(graph, scores, from_the_start(len(scores)))[0][-1]
        return float(-total * model.frames(1) / max((scores[:, PAUSE] < 0).sum(), 1))

    known = np.array([misfit([way for _, way in stage.phrases], scores) for scores in heard])
    misfits = np.full((len(heard), len(heard)), np.inf)
    for number in range(len(heard)):
        if words := search.best(heard[:number] + heard[number + 1 :]):
            way = [[model.states.of_word(word)] for word in words]
            misfits[number] = [misfit([way], scores) for scores in heard]
    return Comparison(search.best(heard), known, misfits)
