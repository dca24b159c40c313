"""Cepstra, mixture scoring and estimation, against their textbook forms."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.special
import scipy.stats

from streamkws.acoustic.cepstra import DELAY, FEATURES, STATIC, CepstrumStream, FrontEnd
from streamkws.acoustic.features import RATE, log_mel_of_clip
from streamkws.acoustic.mixtures import Mixtures
from streamkws.model.folder import SHIPPED
from streamkws.text.lexicon import Lexicon
from streamkws.text.pronounce import language_of
from streamkws.training.data.corpus import SPEECH, PackedClip
from streamkws.training.data.transcripts import transcripts_of, untied_states
from streamkws.training.gaussians.estimation import Accumulators, accumulate, doubled, maximised
from streamkws.training.gaussians.steps import filler_of

WIDE = FrontEnd.between(100, 7400)


def cepstra(samples, front_end=WIDE):
    return CepstrumStream(front_end).advance(log_mel_of_clip(samples.astype(np.float32)))


def mixtures_of(means, deviations, shares):
    log_weights = np.log(shares) - np.log(deviations * np.sqrt(2 * np.pi)).sum(axis=2)
    arrays = means, deviations**-2, log_weights, np.zeros(len(means)), np.array(1)
    return Mixtures(WIDE, *(array.astype(np.float32) for array in arrays))


@pytest.mark.slow
def test_cepstra_do_not_depend_on_how_the_audio_is_cut(demo_samples):
    spectra, stream = log_mel_of_clip(demo_samples), CepstrumStream(WIDE)
    cuts = np.sort(np.random.default_rng(0).integers(len(spectra), size=200))
    streamed = np.concatenate([stream.advance(part) for part in np.split(spectra, cuts)])
    assert streamed.shape == (len(spectra) - DELAY, FEATURES)
    assert np.array_equal(streamed, cepstra(demo_samples))


def test_cepstra_keep_time_and_their_derivatives_have_the_right_sign():
    rng = np.random.default_rng(0)
    features = cepstra(np.concatenate([rng.normal(0, level, RATE) for level in (1e-3, 0.1)]))
    assert features[:, STATIC].argmax() in (99, 100)
    assert features[97, 2 * STATIC] > 0 > features[102, 2 * STATIC]


def test_cepstra_lose_the_level_at_once_and_the_microphones_colour_in_time(demo_samples):
    speech = np.tile(demo_samples, 4)
    plain = cepstra(speech)
    loud = plain[:, 0] > -3
    assert np.abs(cepstra(speech / 4) - plain)[loud].mean() < 0.01
    gap = (cepstra(np.convolve(speech, [1, 0.6], "same")) - plain)[loud, 1]
    assert abs(gap[-500:].mean()) < 0.2 * abs(gap[:20].mean())


def test_narrowband_cepstra_are_deaf_above_the_telephone_band(demo_samples):
    whistling = demo_samples + 0.01 * np.sin(2 * np.pi * 6000 / RATE * np.arange(len(demo_samples)))
    narrow, wide = (
        np.abs(cepstra(whistling, front_end) - cepstra(demo_samples, front_end)).mean()
        for front_end in (FrontEnd.between(200, 3600), WIDE)
    )
    assert narrow < 0.1 * wide


@pytest.mark.parametrize("frames", [0, 1, 16, 37])
def test_scores_are_those_of_gaussian_mixtures(frames):
    rng = np.random.default_rng(frames)
    means, deviations = rng.normal(0, 0.3, (5, 16, FEATURES)), rng.uniform(0.8, 1.2, (5, 16, FEATURES))
    shares, features = rng.dirichlet(np.ones(16), 5), rng.standard_normal((frames, FEATURES), np.float32)
    exact = scipy.stats.norm.logpdf(features[:, None, None], means, deviations).sum(axis=3) + np.log(shares)
    mixtures, states = mixtures_of(means, deviations, shares), rng.integers(5, size=frames, dtype=np.int32)
    assert np.allclose(mixtures.by_gaussian(features, states), exact[np.arange(frames), states], atol=1e-3)
    assert np.allclose(mixtures.logits(features), scipy.special.logsumexp(exact, axis=2), atol=0.15)
    assert np.array_equal(mixtures.logits(features[3:]), mixtures.logits(features)[3:])


def test_splitting_finds_a_states_two_clusters_and_an_unheard_state_stays_finite():
    rng = np.random.default_rng(0)
    features = (rng.choice([-1, 2], (4000, 1), p=[0.75, 0.25]) + rng.normal(0, 0.5, (4000, FEATURES))).astype(
        np.float32
    )
    states, ones = np.zeros(4000, np.int32), np.ones((2, 1, FEATURES))
    mixtures, fits = mixtures_of(ones, ones, np.ones((2, 1))), []
    for step in range(12):
        mixtures = doubled(mixtures) if step == 1 else mixtures
        moments = Accumulators.none(*mixtures.log_weights.shape)
        fits.append(accumulate(moments, features, states, mixtures.by_gaussian(features, states)))
        mixtures = maximised(mixtures, moments)
    assert fits[-1] > fits[1]
    assert np.allclose(np.sort(mixtures.means[0], axis=0), [[-1], [2]], atol=0.1)
    assert np.allclose(mixtures.precisions[0] ** -0.5, 0.5, atol=0.07)
    assert np.allclose(np.sort(moments.frames[0]) / 4000, [0.25, 0.75], atol=0.03)
    assert np.isfinite(mixtures.logits(features)).all()


def test_mandarins_filler_has_the_syllables_that_no_transcript_has_and_no_longer_word():
    language = language_of(Lexicon(SHIPPED / "zh"))
    transcripts = transcripts_of([PackedClip("", SPEECH, "", "妈妈 不")], language)
    states = untied_states(transcripts, language, 3)
    filler = filler_of(
        SimpleNamespace(language=language, lexicon=language.lexicon, transcripts=transcripts), states
    )

    def has(*phones):
        return np.isfinite(filler.ending[filler.last_nodes([states.of_word(phones)])]).any()

    assert has("m", "a1")
    assert has("b", "a3")
    assert not has("m", "a1", "m", "a1")
