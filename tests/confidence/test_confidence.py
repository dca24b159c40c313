import numpy as np
import pytest
import scipy.optimize
import soxr
from hypothesis import given
from hypothesis import strategies as st

from streamkws.acoustic.features import log_mel_of_clip
from streamkws.acoustic.states import States
from streamkws.acoustic.window import is_narrowband
from streamkws.confidence.features import FeatureExtractor, Scoring
from streamkws.confidence.weights import Confidence, Weights, word_terms
from streamkws.model.folder import FIRST_STAGE_FILES, VERIFIER_FILES, shipped_folder
from streamkws.model.storage import read_arrays
from streamkws.search.graph import build_graph
from streamkws.search.vocabulary import Vocabulary
from streamkws.training.confidence.calibration import fit_calibration
from streamkws.training.confidence.discriminative import METHODS, objective, train_weights
from streamkws.training.confidence.trials import Trials, linear_terms

PHONES = 3


@pytest.fixture
def features():
    """Phone 1 for three frames, a pause, and phone 2 for two, with known posteriors."""
    tying = np.array([[0, 0], [1, 2], [3, 4]], np.int32).reshape(PHONES, 2, 1, 1, 1)
    extractor = FeatureExtractor(
        States(("", "A", "B"), tying, np.zeros(5, np.float32)), Vocabulary.of({}), Scoring()
    )
    graph, nodes = build_graph([(0, [[(1, 2)], [(3, 4)]])]), np.array([0, 0, 1, 2, 3, 4], np.int32)
    right = np.array([0.8, 0.4, 0.2, 0.9, 0.6, 0.1])
    posteriors = np.repeat((1 - right[:, None]) / 4, 5, axis=1)
    posteriors[range(6), graph.state[nodes]] = right
    return extractor.along(graph, nodes, (np.log(posteriors) + 7).astype(np.float32))._replace(log_odds=9.0)


def test_a_phones_confidence_is_its_mean_log_posterior(features):
    assert features.phones.tolist() == [1, 2]
    assert (features.starts.tolist(), features.stops.tolist()) == ([0, 4], [3, 6])
    assert features.state_scores == pytest.approx(
        [np.log(0.8 * 0.4 * 0.2) / 3, np.log(0.6 * 0.1) / 2], rel=1e-5
    )


def test_the_score_is_the_weighted_mean(features):
    no_word_terms = np.zeros(len(word_terms(features, np.empty(0))))
    first, second = features.state_scores
    average = Weights(np.ones(PHONES), np.zeros(PHONES), no_word_terms)
    weighted = Weights(np.array([9, 2, 0.5]), np.array([9, 1, -3]), no_word_terms)
    assert average.score(features, np.empty(0)) == pytest.approx((first + second) / 2)
    assert weighted.score(features, np.empty(0)) == pytest.approx((2 * first + 1 + 0.5 * second - 3) / 2)


def test_training_sees_the_score_that_is_published(features):
    context, rng = np.array([0.3, -2.0]), np.random.default_rng(0)
    terms = linear_terms(features, context, PHONES)
    weights = Weights(*(rng.normal(size=len(term)) for term in terms))
    trials = Trials(*(term[None] for term in terms), *[None] * 5)
    assert trials.scores(weights) == pytest.approx([weights.score(features, context)], rel=1e-5)


def made_up_trials(rows, seed):
    """Phone 0 tells hits from false alarms, phone 1 is loud noise, and the word's first term helps."""
    rng = np.random.default_rng(seed)
    hit = rng.random(rows) < 0.3
    phone_scores = rng.normal(size=(rows, PHONES)) * [0.5, 2, 0.5] + np.outer(hit, [1, 0, 0]) - 2
    word = rng.normal(size=(rows, 2)) + np.outer(hit, [2, 0])
    shares = rng.dirichlet(np.ones(PHONES), rows)
    return Trials(
        phone_scores, shares, word, word[:, :0], hit, np.arange(rows), np.zeros(rows, int), np.ones(rows)
    )


@pytest.mark.parametrize("criterion", ["auc", "mce"])
def test_the_gradients_match_finite_differences(criterion):
    trials = made_up_trials(60, 1)
    hits, alarms = trials.where(trials.hit), trials.where(~trials.hit)
    point = np.append(np.random.default_rng(2).normal(0, 0.3, 2 * PHONES + 2), -6)
    numerical = scipy.optimize.approx_fprime(
        point, lambda at: objective(at, hits, alarms, criterion)[0], 1e-7
    )
    assert np.abs(numerical).max() > 0.01
    assert objective(point, hits, alarms, criterion)[1] == pytest.approx(numerical, abs=1e-6)


@pytest.mark.slow
def test_trained_weights_rank_unseen_trials_better_than_the_average():
    training, unseen = made_up_trials(1500, 3), made_up_trials(1500, 4)

    def auc(method):
        scores = unseen.scores(train_weights(training, 200, METHODS[method]))
        return (scores[unseen.hit, None] > scores[~unseen.hit]).mean()

    assert auc("average") < 0.7
    assert auc("mce") > 0.8
    assert 0.88 < auc("auc") < 0.95 < auc("full")


def test_calibration_recovers_each_keywords_tail_and_extrapolates_it():
    rng, hours = np.random.default_rng(5), 5.0
    traits = rng.normal(size=(600, 1))
    keyword = np.repeat(np.arange(600), rng.poisson(hours * 20 * np.exp(traits[:, 0])))
    scores, rows = rng.exponential(1 / 1.5, len(keyword)), np.arange(len(keyword))
    trials = Trials(*[rows] * 4, rows < 0, rows, keyword, np.ones(len(rows)))
    calibration = fit_calibration(trials, scores, traits, hours)
    for trait, score in [(-1, 1), (0, 3), (1, 4.5), (0, 6)]:
        expected = 20 * np.exp(trait - 1.5 * score)
        assert calibration.curve(np.array([trait])).fa_per_hour(score) / expected == pytest.approx(
            1.1, abs=0.5
        )


@pytest.mark.parametrize("name", [FIRST_STAGE_FILES.confidence, VERIFIER_FILES.confidence])
@given(st.integers(0, 1000))
def test_a_better_score_always_means_fewer_false_alarms(name, seed):
    calibration = read_arrays(shipped_folder("en") / name, Confidence).calibration
    curve = calibration.curve(
        np.random.default_rng(seed).normal(0, 0.5, calibration.coefficients.shape[1] - 1)
    )
    rates = [curve.fa_per_hour(score) for score in np.linspace(curve.scores[0], curve.scores[-1] + 20, 30)]
    assert (np.diff(rates) < 0).all()


def test_a_telephone_is_noticed_inside_a_wideband_stream(demo_samples):
    speech = demo_samples[32000:52000]
    line = soxr.resample(soxr.resample(speech, 16000, 8000), 8000, 16000)
    assert not is_narrowband(log_mel_of_clip(speech))
    assert is_narrowband(log_mel_of_clip(np.rint(line * 32767) / np.float32(32767)))
