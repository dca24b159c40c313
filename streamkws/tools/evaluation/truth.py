"""Where the keywords are said in an utterance, by its time labels or its transcript."""

from collections.abc import Iterator, Sequence

import numpy as np

from streamkws.arrays import Floats
from streamkws.corpora import Utterance
from streamkws.corpora.occurrences import Occurrence
from streamkws.keyword import Keyword
from streamkws.model.folder import Model
from streamkws.text.language import normalised
from streamkws.tools.evaluation.alignment import Aligner
from streamkws.tools.evaluation.transcript import CONTEXT_WORDS, MentionFinder, Transcript


class GroundTruth:
    """With `commands`, a transcript counts only if it is a keyword as a whole."""

    def __init__(self, model: Model, keywords: Sequence[Keyword], *, commands: bool = False) -> None:
        self.model, self._commands = model, commands
        self._language = model.language
        self._finder = MentionFinder(keywords, self._language)
        self._typed = {keyword.phrase for keyword in keywords}
        self._by_spelling = {self._spelling(keyword.phrase): keyword.phrase for keyword in keywords}

    def keyword_of(self, label: str) -> str | None:
        return label if label in self._typed else self._by_spelling.get(self._spelling(label))

    def occurrences(self, utterance: Utterance, scores: Iterator[Floats]) -> list[Occurrence]:
        """`scores` are read only if there is something to align. An infinite end is the utterance's."""
        if utterance.labels is not None:
            named = ((self.keyword_of(label.phrase), label) for label in utterance.labels)
            return [Occurrence(keyword, *label[1:]) for keyword, label in named if keyword]
        transcript = Transcript.of(utterance.text or "", self._language)
        mentions = self._finder.mentions(transcript)
        if self._commands:
            whole = (each for each in mentions if each.stop - each.first == len(transcript.words))
            span = utterance.start_s, np.inf
            return [
                Occurrence(each.keyword, *span, each.counts, " ".join(transcript.words)) for each in whole
            ]
        if not mentions:
            return []
        starts, ends, misfits = Aligner(self.model, transcript.ways).align(scores).T
        occurrences = []
        for keyword, first, stop, counts in mentions:
            times = utterance.start_s + float(starts[first]), utterance.start_s + float(ends[stop - 1])
            near = slice(max(first - CONTEXT_WORDS, 0), stop + CONTEXT_WORDS)
            context, is_doubtful = " ".join(transcript.words[near]), bool((misfits[near] > 1).mean() > 0.5)
            occurrences.append(Occurrence(keyword, *times, counts, context, is_doubtful))
        return occurrences

    def _spelling(self, phrase: str) -> str:
        return " ".join(self._language.units_of(phrase)) or normalised(phrase)
