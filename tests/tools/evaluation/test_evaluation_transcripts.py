import numpy as np
import pytest
from rigs import demo
from rigs.speech import say

from streamkws.corpora import Utterance
from streamkws.keyword import Keyword
from streamkws.model.folder import SHIPPED, Model
from streamkws.pipeline.samples import scores_of
from streamkws.text.lexicon import Lexicon
from streamkws.text.pronounce import language_of
from streamkws.tools.evaluation.truth import GroundTruth, MentionFinder, Transcript


@pytest.mark.parametrize(
    ("code", "keyword", "text", "expected"),
    [
        ("en", Keyword("good morning"), "Well, GOOD\N{NO-BREAK SPACE}morning!", [(1, 3, True)]),
        ("en", Keyword("don't go"), "“Don\N{RIGHT SINGLE QUOTATION MARK}t go”", [(0, 2, True)]),
        ("en", Keyword("moment"), "moments of a moment", [(0, 1, False), (3, 4, True)]),
        ("en", Keyword("morning"), "in mourning", [(1, 2, False)]),
        ("en", Keyword("checkbook"), "a new check book, or check books", [(2, 4, True), (5, 7, False)]),
        ("en", Keyword("check book"), "a new checkbook", [(2, 3, True)]),
        ("en", Keyword("roommate"), "my room-mate", [(1, 3, True)]),
        ("en", Keyword("nowhere"), "we are now here", []),
        ("en", Keyword("no"), "an open door", []),
        ("en", Keyword("bye bye"), "bye bye", [(0, 2, True)]),
        ("en", Keyword("gate 7"), "привет gate seven", [(1, 3, True)]),
        ("en", Keyword("kubectl", sounds_like=("cube control",)), "run cube control", [(1, 3, True)]),
        ("zh", Keyword("電話"), "他的电话号码。", [(2, 4, True)]),
        ("zh", Keyword("dian4 hua4"), "iPhone的电话号码", [(2, 4, True)]),
    ],
)
def test_a_keyword_is_found_in_a_transcript(code, keyword, text, expected):
    language = language_of(Lexicon(SHIPPED / code))
    mentions = MentionFinder([keyword], language).mentions(Transcript.of(text, language))
    assert [mention[1:] for mention in mentions] == expected


def test_a_long_recording_is_aligned_despite_faults_in_its_transcript():
    model, text = Model.load(SHIPPED / "en"), "please open the kitchen window before dinner. "
    line, other = say(text), say("nobody wrote down what this speaker had to say about the weather", "slt")
    pieces = [line] * 6 + [other] * 10 + [line] * 6
    transcript = text * 3 + "these extra words were never spoken at all. " + text * 9
    truth = GroundTruth(model, [Keyword("kitchen window"), Keyword("never spoken")])

    def occurrences(pieces, text):
        return truth.occurrences(Utterance(demo.PATH, "", text), scores_of(model, iter(pieces), 16000))

    (alone,) = occurrences([line], text)
    offsets = np.cumsum([0, *map(len, pieces)])[[*range(6), *range(16, 22)]] / 16000
    *said, unsaid = occurrences(pieces, transcript)
    assert 0.5 < alone.start_s < alone.end_s - 0.5 < 2
    assert [each.end_s for each in said] == pytest.approx(offsets + alone.end_s, abs=0.1)
    assert unsaid.doubtful and not said[0].doubtful
