import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamkws.adaptation.mllr_map import MEAN_PRIOR_FRAMES, Gaussians, Statistics, map_estimate, mllr
from streamkws.adaptation.spaces import CHANGE_SCALE, Bottleneck

STATES, DIMENSIONS = 60, 4
ONE_CLASS = np.zeros(STATES, int)


def gaussians(rng, shared_variance):
    means = rng.normal(0, 3, (STATES, 1, DIMENSIONS)).astype(np.float32)
    variances = np.ones((STATES, 1, 1)) if shared_variance else rng.uniform(0.3, 2, means.shape)
    return Gaussians(means, variances.astype(np.float32))


def spoken(rng, prior, means, states, deviation=1.0):
    points = rng.normal(means[states, 0], deviation * np.sqrt(prior.variances[states, 0]))
    return Statistics.of(prior, points, states, np.ones((len(states), 1), np.float32))


def transformed(rng, means):
    matrix = np.eye(DIMENSIONS) + rng.normal(0, 0.2, (DIMENSIONS, DIMENSIONS))
    return means @ matrix.T + rng.normal(0, 1, DIMENSIONS)


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), shared_variance=st.booleans())
def test_mllr_recovers_a_known_transform_for_states_that_it_never_heard(seed, shared_variance):
    rng = np.random.default_rng(seed)
    prior = gaussians(rng, shared_variance)
    true = transformed(rng, prior.means)
    moved = mllr(prior, spoken(rng, prior, true, rng.integers(STATES // 2, size=40_000)), ONE_CLASS)
    assert np.abs(prior.means - true).max() > 1
    assert np.abs(moved.means - true).max() < 0.1


def test_each_regression_class_gets_its_own_transform():
    rng, classes = np.random.default_rng(0), np.arange(STATES) % 2
    prior = gaussians(rng, True)
    true = np.where(classes[:, None, None], transformed(rng, prior.means), transformed(rng, prior.means))
    heard = spoken(rng, prior, true, rng.integers(STATES, size=40_000))
    assert np.abs(mllr(prior, heard, classes).means - true).max() < 0.1
    assert np.abs(mllr(prior, heard, ONE_CLASS).means - true).max() > 1


def test_scarce_data_give_only_a_bias_which_an_unheard_class_shares():
    rng = np.random.default_rng(0)
    prior = gaussians(rng, True)
    heard = spoken(rng, prior, prior.means + 1, rng.integers(3, size=3000))
    shift = mllr(prior, heard, np.arange(STATES) // 30).means - prior.means
    assert shift == pytest.approx(1, abs=0.15)
    assert np.ptp(shift[30:], axis=0).max() < 1e-4


def test_a_few_frames_move_nothing():
    rng = np.random.default_rng(0)
    prior = gaussians(rng, True)
    heard = spoken(rng, prior, prior.means + 1, rng.integers(3, size=20))
    assert (mllr(prior, heard, ONE_CLASS).means == prior.means).all()


@pytest.mark.parametrize("frames", [1, 10, 30, 300, 30_000])
def test_map_moves_from_the_prior_to_the_data(frames):
    rng = np.random.default_rng(0)
    prior = gaussians(rng, False)
    moved = map_estimate(prior, spoken(rng, prior, prior.means + 1, np.zeros(frames, int), deviation=0))
    assert moved.means[0] - prior.means[0] == pytest.approx(frames / (frames + MEAN_PRIOR_FRAMES), abs=1e-3)
    assert moved.means[1:] == pytest.approx(prior.means[1:], rel=1e-5)
    assert moved.variances[1:] == pytest.approx(prior.variances[1:], rel=1e-5)


def test_map_learns_a_variance():
    rng = np.random.default_rng(0)
    prior = gaussians(rng, False)
    moved = map_estimate(prior, spoken(rng, prior, prior.means + 1, np.zeros(30_000, int), deviation=2))
    assert moved.variances[0] == pytest.approx(4 * prior.variances[0], rel=0.05)


def test_a_networks_logits_change_as_its_gaussians_log_likelihoods_do():
    rng = np.random.default_rng(0)
    prior = gaussians(rng, True)
    space = Bottleneck(rng.normal(size=DIMENSIONS), rng.normal(size=(DIMENSIONS,) * 2), prior.means[:, 0])
    moved = prior._replace(means=transformed(rng, prior.means))
    features, logits = rng.normal(size=(7, DIMENSIONS)), rng.normal(size=(7, STATES))
    points = space.assign(features, None)[0][:, None]
    before, after = (-((points - each.means[:, 0]) ** 2).sum(axis=2) / 2 for each in (prior, moved))
    expected = logits + CHANGE_SCALE * (after - before)
    assert space.transform(moved)(features, logits) == pytest.approx(expected, abs=1e-4)
