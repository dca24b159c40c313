"""The recipe's step that fits the grades of `streamkws check` to this model's misses on held-out speech.

The calibration's runs try a few hundred words, too few to show which states are hard. This tries nearly
every word, but listens for each only near where it is said, since false alarms do not count here.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from streamkws.acoustic.features import FRAME
from streamkws.advice.grade import GRADING_FILE
from streamkws.arrays import Doubles, Floats
from streamkws.first_stage import FirstStage
from streamkws.judge import DOUBT_FA_PER_HOUR, Judge, Panel
from streamkws.keyword import Keyword
from streamkws.model import Model, write_arrays
from streamkws.spotter import Spotter
from streamkws.text.pronounce import Pronouncer
from streamkws.training.grade_regression import Regression, Tries
from streamkws.training.held_out import HeldOut, as_heard
from streamkws.training.runs import candidates_in
from streamkws.training.work import Work
from streamkws.verifier import VerifierMode

TRIES_FILE = "tries.npz"  # in the work folder
MOST_TRIES = 20_000
MOST_OF_A_WORD, MOST_OF_A_SHORT_WORD, SHORT_PHONES = 25, 5, 4  # so that a few common words do not decide
LENGTH_SHARES = (0.9, 0.05, 0.05)  # of places at which one, two and three words are tried
PASSAGE_WORDS, MARGIN_WORDS = 40, 5


def fit_grades(work: Work) -> None:
    model = Model.load(work.target)
    tries = Tries(*map(np.array, zip(*_tried(work, model), strict=True)))
    write_arrays(work.folder / TRIES_FILE, tries)
    write_arrays(work.target / GRADING_FILE, Regression(model, tries).fit())


def _chosen(speech: HeldOut, rng: Generator) -> Iterator[tuple[int, str]]:
    """Keywords that are said without a pause, each after the number of its first word."""
    times: Counter[str] = Counter()
    for at in rng.permutation(len(speech.words)).tolist():
        length = min(rng.choice(len(LENGTH_SHARES), p=LENGTH_SHARES) + 1, len(speech.words) - at)
        phrase, rows = speech.excerpt(at, length)
        unbroken = len(rows) == sum(len(speech.excerpt(at + word, 1)[1]) for word in range(length))
        phones = speech.phones(phrase)
        most = MOST_OF_A_WORD if phones > SHORT_PHONES else MOST_OF_A_SHORT_WORD
        if unbroken and phones >= 3 * length - 1 and times[phrase] < most:
            times[phrase] += 1
            yield at, phrase


def _tried(work: Work, model: Model) -> Iterator[tuple[str, bool, Doubles]]:
    """The rows of `Tries`. Every second passage is on the telephone."""
    speech, rng, pronouncer = work.held_out(), np.random.default_rng(7), Pronouncer(model.folder)
    chosen = list(itertools.islice(_chosen(speech, rng), MOST_TRIES))
    passages: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for at, phrase in chosen:
        passages[at // PASSAGE_WORDS][at] = phrase
    mode: VerifierMode = "on" if model.has_verifier else "off"
    # Only its stages are used. A small budget would bring a warning about a small model's calibration.
    panel = Spotter(chosen[0][1], model=model.folder, verifier=mode, fa_per_hour=DOUBT_FA_PER_HOUR).panel
    for number, said in tqdm(passages.items(), "grades"):
        first, stop = max(min(said) - MARGIN_WORDS, 0), min(max(said) + MARGIN_WORDS + 1, len(speech.words))
        rows = speech.excerpt(first, stop - first)[1]
        samples = as_heard(work.corpus.samples(rows), work.channel, number, rng)
        phrases = list(dict.fromkeys(said.values()))
        stage = FirstStage(model, [pronouncer.pronounce(Keyword(phrase)) for phrase in phrases])
        listening = replace(panel, phrases=phrases, first_stage=stage)
        rates = _best_rates(listening, samples, speech, int(speech.rows.searchsorted(rows[0])), said)
        yield from ((phrase, number % 2 == 1, rates[at]) for at, phrase in said.items())


def _best_rates(
    panel: Panel, samples: Floats, speech: HeldOut, first_row: int, said: Mapping[int, str]
) -> dict[int, Doubles]:
    """For each place in `said`. The samples begin at `first_row` of the speech."""
    judges = [Judge(replace(panel, second_stage=None)), *([Judge(panel)] if panel.second_stage else [])]
    rates = {at: np.full(len(judges), np.inf) for at in said}
    per_row = FRAME // panel.first_stage.model.acoustics.frame
    for candidate in candidates_in(panel.first_stage, [samples]):
        phrase, (start, stop) = panel.phrases[candidate.keyword], candidate.excerpt.span
        at = speech.match(phrase, first_row + start // per_row, first_row + math.ceil(stop / per_row))
        if at is not None and said.get(at) == phrase:
            judged = (judge.candidate(candidate) for judge in judges)
            rates[at] = np.minimum(rates[at], [each[1].fa_per_hour if each else np.inf for each in judged])
    return rates
