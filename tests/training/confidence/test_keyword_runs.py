import numpy as np
import pytest
from rigs import demo

from streamkws.corpora.occurrences import Occurrence
from streamkws.errors import InputError
from streamkws.model.folder import Model, shipped_folder
from streamkws.training.confidence.keyword_runs import (
    KeywordRun,
    KeywordRunResult,
    LabelledSpeech,
    first_stage_of,
)
from streamkws.training.confidence.steps import fit_confidence
from streamkws.training.confidence.trials import Trials


def test_a_run_tells_hits_from_false_alarms_by_the_rule_of_evaluate(demo_samples):
    phrase, (start_s, end_s) = "hey computer", demo.SPANS["hey computer"]
    stage = first_stage_of(Model.load(shipped_folder("en")), [phrase])

    def hits(*said):
        speech = LabelledSpeech(lambda: [demo_samples], said, hours=1.0)
        return set(KeywordRun(0, speech, stage, [phrase]).search().trials.hit.tolist())

    assert hits(Occurrence(phrase, start_s, end_s)) == hits(Occurrence(phrase, 0, end_s - 0.7)) == {True}
    assert hits() == hits(Occurrence(phrase, 0, end_s - 1.5)) == {False}
    assert hits(Occurrence(phrase, start_s, end_s, counts=False)) == set()


def test_runs_that_found_nothing_are_refused_with_advice():
    nothing = KeywordRunResult(Trials.of([]), np.empty(0), np.zeros((3, 9)), np.array(5), np.array(0.1))
    with pytest.raises(InputError, match="more held-out speech"):
        fit_confidence([nothing, nothing], "auc")
