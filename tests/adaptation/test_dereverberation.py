import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

from streamkws.adaptation.dereverberation import Dereverberator, ReverbEstimate

SECOND = 16000


def bursts(seconds, seed=0):
    """Noise that comes and goes as syllables do."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(SECOND // 20, SECOND // 4, 20 * seconds)
    loudness = np.repeat(10 ** rng.uniform(-2.5, -1, len(lengths)), lengths)[: seconds * SECOND]
    return (rng.standard_normal(len(loudness)) * loudness).astype(np.float32)


def in_room(samples, seed):
    echoes = np.random.default_rng(seed).standard_normal(SECOND // 2) * np.logspace(0, -2, SECOND // 2)
    response = np.r_[1, np.zeros(400), echoes / np.linalg.norm(echoes)]
    return scipy.signal.oaconvolve(samples, response)[: len(samples)].astype(np.float32)


def echo_share(heard, dry):
    """Of the last ten seconds' energy, what the direct sound does not explain."""
    return 1 - np.corrcoef(heard[-10 * SECOND :], dry[-10 * SECOND :])[0, 1] ** 2


def cleaned(samples, room=None):
    return Dereverberator(room or ReverbEstimate()).clean(samples, last=True)


def test_a_rooms_echoes_are_learned_and_taken_out():
    dry = bursts(50)
    wet = in_room(dry, 1)
    assert echo_share(wet, dry) > 0.45
    assert echo_share(cleaned(wet), dry) < 0.33


def test_a_recording_that_is_played_again_and_again_is_not_taken_for_a_room():
    looped = np.tile(bursts(7)[:-333], 8)
    assert np.array_equal(cleaned(looped), looped)


@pytest.mark.parametrize(
    "samples",
    [bursts(30)[:-17], np.zeros(20 * SECOND, np.float32), in_room(np.resize(bursts(1)[:99], 20 * SECOND), 1)],
    ids=["dry", "silent", "steady"],
)
def test_other_sound_passes_unchanged(samples):
    assert np.array_equal(cleaned(samples), samples)


def test_a_voice_from_another_place_gains_no_echoes():
    room, dry = ReverbEstimate(), bursts(10, seed=5)
    cleaned(in_room(bursts(50), 1), room)
    assert room.predictor is not None
    elsewhere = in_room(dry, 2)
    assert echo_share(cleaned(elsewhere, room), dry) < echo_share(elsewhere, dry) + 0.01


@settings(max_examples=5)
@given(block=st.integers(100, 70_000))
def test_block_size_does_not_change_the_audio(block):
    wet, echoes = in_room(bursts(24), 1), Dereverberator(ReverbEstimate())
    parts = [echoes.clean(wet[at : at + block]) for at in range(0, len(wet), block)]
    assert not np.allclose(cleaned(wet), wet, atol=1e-3)
    assert np.allclose(np.concatenate(parts), cleaned(wet), atol=1e-6)
