import gc
import re
import shutil
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs import demo
from rigs.speech import hear, say

from streamkws import InputError, Keyword, Spotter, feed_together

SECOND = demo.SAMPLE_RATE


@pytest.fixture(scope="module")
def spotter():
    return Spotter(demo.SPANS, verifier="off")


@pytest.fixture(scope="module")
def eager_spotter():
    """With keywords inside one another, and short ones that bring many near misses."""
    keywords = [*demo.SPANS, "computer", "turn on", "light", "then", "said", "tin"]
    return Spotter(keywords, verifier="off", candidates=True, fa_per_hour=2)


def assert_heard(found, **options):
    demo.assert_heard([asdict(each) for each in found], **options)


def events(found):
    return [(each.keyword, each.start, each.end, each.accepted) for each in found]


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, 300) | st.integers(0, 50_000), min_size=1, max_size=8),
    st.sampled_from([8000, 16000, 44100]),
)
def test_block_size_does_not_change_events(eager_spotter, demo_samples, sizes, rate):
    samples = soxr.resample(demo_samples, SECOND, rate)
    cuts = np.cumsum(np.resize([*sizes, 500], 4000))
    stream = eager_spotter.stream(rate)
    found = [each for block in np.split(samples, cuts[cuts < len(samples)]) for each in stream.feed(block)]
    found += stream.finish()
    whole = hear(eager_spotter, samples, sample_rate=rate)
    assert len(whole) > 2
    assert events(found) == events(whole)
    assert [each.fa_per_hour for each in found] == pytest.approx(
        [each.fa_per_hour for each in whole], rel=1e-2
    )


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 48000, 192000])
def test_any_ordinary_rate_is_heard(spotter, demo_samples, rate):
    assert_heard(hear(spotter, soxr.resample(demo_samples, SECOND, rate), sample_rate=rate))


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda samples: (samples * 4).clip(-1, 1), id="an eighth of the samples clipped"),
        pytest.param(lambda samples: samples * 0.5 + 0.4, id="DC offset"),
        pytest.param(lambda samples: samples * 0.03, id="30 dB too quiet"),
        pytest.param(
            lambda samples: np.where(np.arange(len(samples)) % 3001, samples, np.nan), id="some NaN"
        ),
        pytest.param(lambda samples: (samples * 32767).astype(np.int16), id="int16"),
        pytest.param(lambda samples: np.repeat(samples.astype(float), 2)[::2], id="strided float64"),
    ],
)
def test_damaged_audio_is_still_heard(spotter, demo_samples, damage):
    assert_heard(hear(spotter, damage(demo_samples)))


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("value", [0.0, 1.0, np.nan, np.inf, -3e38])
def test_a_long_bad_stretch_neither_fires_nor_deafens(spotter, demo_samples, value, rate):
    samples = np.concatenate(
        [np.full(20 * rate, value, np.float32), soxr.resample(demo_samples, SECOND, rate)]
    )
    assert_heard(hear(spotter, samples, sample_rate=rate), offset_s=20)


@pytest.mark.parametrize("scale", [300.7, 32767, 32768, 2**31])
def test_floats_at_the_scale_of_integers_are_heard_in_blocks_of_any_size(spotter, demo_samples, scale):
    whole, cut = (hear(spotter, demo_samples * scale, block) for block in (None, 333))
    assert_heard(whole)
    assert [(each.start, each.end) for each in cut] == [(each.start, each.end) for each in whole]
    assert [each.fa_per_hour for each in cut] == pytest.approx([each.fa_per_hour for each in whole], rel=1e-2)


@pytest.mark.parametrize("glitch", [[2e4, -3e4], [3e4] * 5000])
def test_a_click_or_a_stuck_value_is_not_taken_for_another_scale(spotter, demo_samples, glitch):
    assert_heard(hear(spotter, np.concatenate([glitch, demo_samples[len(glitch) :]])))


def test_audio_of_nothing_but_nan_is_an_error_after_which_the_stream_goes_on(spotter, demo_samples):
    stream = spotter.stream()
    stream.feed(np.full(SECOND, np.nan))
    with pytest.raises(InputError, match="all 16000 samples were NaN"):
        stream.finish()
    assert_heard(stream.feed(demo_samples) + stream.finish(), offset_s=1)


def test_the_callers_samples_are_left_alone(spotter):
    samples = np.full(SECOND, np.nan, np.float32)
    spotter.stream().feed(samples)
    assert np.isnan(samples).all()


def test_a_keyword_is_heard_in_the_first_second_and_at_the_very_end(spotter, demo_samples):
    start, end = demo.SPANS["hey computer"]
    (found,) = hear(spotter, demo_samples[round(start * SECOND) : round(end * SECOND)])
    assert found.keyword == "hey computer"
    assert 0 <= found.start < 0.1 < found.end <= found.decided < 1


def test_a_detection_is_prompt_and_has_its_phones(spotter, demo_samples):
    found = hear(spotter, demo_samples, block=SECOND // 50)[0]
    assert " ".join(phone.phone for phone in found.phones) == "HH EY K AH M P Y UW T ER"
    times = [time for phone in found.phones for time in (phone.start, phone.end)]
    assert times == sorted(times)
    assert (times[0], times[-1]) == (found.start, found.end)
    assert all(0 < phone.confidence <= 1 for phone in found.phones)
    assert found.confidence == pytest.approx(1 / (1 + found.fa_per_hour))
    assert found.decided - found.end < 0.45


def test_lost_audio_keeps_the_clock_and_leaves_no_trace(spotter, demo_samples):
    stream = spotter.stream()
    assert stream.feed(demo_samples[: round(2.6 * SECOND)]) + stream.skip(round(7.4 * SECOND)) == []
    after = stream.feed(demo_samples) + stream.finish()
    assert_heard(after, offset_s=10)
    assert [each.confidence for each in after] == [each.confidence for each in hear(spotter, demo_samples)]


def test_each_utterance_gives_one_event(spotter):
    found = hear(spotter, say("hey computer hey computer, and hey computer"))
    assert [each.keyword for each in found] == ["hey computer"] * 3


def test_part_of_a_phrase_is_not_the_phrase(spotter):
    assert hear(spotter, say("my computer is old. turn on the radio. hey, look at the lights")) == []


def test_the_longer_keyword_wins_and_only_its_beginning_waits():
    nested = Spotter(["open the window", "open the window slowly", "window slowly"], verifier="off")
    assert [each.keyword for each in hear(nested, say("open the window slowly"))] == [
        "open the window slowly"
    ]

    speech = np.concatenate([say("now open the window"), np.zeros(2 * SECOND, np.float32)])
    (waited,) = hear(nested, speech, block=320)
    (alone,) = hear(Spotter(["open the window", "good morning"], verifier="off"), speech, block=320)
    assert replace(waited, decided=0) == replace(alone, decided=0)
    assert alone.decided < waited.decided < waited.end + 1.5


@pytest.mark.parametrize(
    "said", ["turn on the lights", "turn off the lights", "kitchen lights on", "kitchen lights off"]
)
def test_of_two_similar_keywords_only_the_one_said_is_reported(said):
    twins = ["turn on the lights", "turn off the lights", "kitchen lights on", "kitchen lights off"]
    assert [each.keyword for each in hear(Spotter(twins, verifier="off", fa_per_hour=5), say(said))] == [said]


def test_sounds_like_replaces_the_spelling():
    keywords = [
        Keyword("kubectl", sounds_like=("cube control",)),
        Keyword("please run", sounds_like=("banana",)),
    ]
    found = hear(Spotter(keywords, verifier="off"), say("please run cube control now"))
    assert [each.keyword for each in found] == ["kubectl"]


def test_keywords_are_reported_as_typed():
    found = hear(
        Spotter(["Channel 44!", "BBC News"], verifier="off"),
        say("switch to channel forty four for b b c news"),
    )
    assert [each.keyword for each in found] == ["Channel 44!", "BBC News"]


def test_a_keywords_own_budget_overrides_the_spotters(demo_samples, caplog):
    keywords = [Keyword("hey computer", fa_per_hour=1e-300), "turn on the lights"]
    found = hear(Spotter(keywords, verifier="off", candidates=True), demo_samples)
    assert {(each.keyword, each.accepted) for each in found} == {
        ("hey computer", False),
        ("turn on the lights", True),
    }
    assert "1e-300 false alarms an hour is an extrapolation" in caplog.text


def test_streams_share_a_spotter_across_threads(eager_spotter, demo_samples):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: hear(eager_spotter, demo_samples, 1280), range(4)))
    assert results == [hear(eager_spotter, demo_samples, 1280)] * 4


@pytest.mark.slow
@settings(max_examples=5)
@given(st.randoms(use_true_random=True))
def test_streams_fed_together_hear_what_each_would_alone(spotter, eager_spotter, demo_samples, random):
    kinds = [(random.choice([spotter, eager_spotter]), random.choice([8000, 16000])) for _ in range(19)]
    audio = [soxr.resample(demo_samples[random.randrange(9000) :], SECOND, rate) for _, rate in kinds]
    left = {owner.stream(rate): samples for (owner, rate), samples in zip(kinds, audio, strict=True)}
    found = {stream: [] for stream in left}
    while any(map(len, left.values())):
        blocks = {
            stream: samples[: random.choice([0, 160, 1280, 30_000])] for stream, samples in left.items()
        }
        for stream, detections in feed_together(blocks).items():
            found[stream] += detections
            left[stream] = left[stream][len(blocks[stream]) :]
    for (stream, detections), (owner, rate), samples in zip(found.items(), kinds, audio, strict=True):
        alone = hear(owner, samples, sample_rate=rate)
        assert events(detections + stream.finish()) == events(alone) != []


def test_new_keywords_at_any_moment_lose_and_repeat_nothing(demo_samples):
    phrases = [*demo.SPANS, "turn on the lights in the garden"]
    spotters = [Spotter(phrases, verifier="off"), Spotter(["good night", *phrases[::-1]], verifier="off")]
    samples, stream, found = np.tile(demo_samples, 2), spotters[0].stream(), []
    for number, at in enumerate(range(0, len(samples), 640)):
        found += stream.feed(samples[at : at + 640]) + spotters[number % 2].adopt(stream)
    assert found + stream.finish() == hear(spotters[0], samples, 640)
    assert len(found) >= 3


def test_a_keyword_is_heard_if_it_is_added_while_it_is_said_and_not_once_removed(demo_samples):
    stream, middle = (
        Spotter(["turn on the lights"], verifier="off").stream(),
        sum(demo.SPANS["hey computer"]) / 2,
    )
    found = stream.feed(demo_samples[: round(middle * SECOND)])
    found += Spotter(["hey computer"], verifier="off").adopt(stream)
    found += stream.feed(demo_samples[round(middle * SECOND) :]) + stream.finish()
    assert [each.keyword for each in found] == ["hey computer"]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_stream(spotter, demo_samples):
    stream = spotter.stream()
    stream.feed(demo_samples)
    tracemalloc.start()
    heard = sum(len(stream.feed(demo_samples)) for _ in range(50))
    sys._clear_type_cache()  # it keeps up to 4,096 of the attribute names that numba makes for each call
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert heard == 100
    assert kept < 30_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: Spotter([], verifier="off"), "there are 0 keywords"),
        (lambda _: Spotter(["hello"], verifier="off", fa_per_hour=float("nan")), "must be a number above 0"),
        (lambda _: Spotter(["hello"], verifier="yes"), "verifier must be"),
        (lambda _: Spotter(["hello"], verifier="off", language="xx"), 'no model for the language "xx"'),
        (lambda _: Spotter([f"{n} 911 1984" for n in range(200)], verifier="off"), "the limit is 300000"),
        (lambda spotter: spotter.stream(10), "10 Hz"),
        (lambda spotter: spotter.stream().feed(np.zeros((10, 2))), "shape (10, 2)"),
        (lambda spotter: spotter.stream().feed(np.zeros(10, np.int32)), "not int32"),
        (lambda spotter: spotter.stream().skip(-1), "cannot skip -1"),
    ],
)
def test_a_mistake_is_named(spotter, call, message):
    with pytest.raises(InputError, match=re.escape(message)):
        call(spotter)


@pytest.mark.parametrize(
    "name", ["model.json", "network.npz", "states.npz", "vocabulary.npz", "confidence.npz"]
)
def test_a_damaged_model_file_is_named(tmp_path, name):
    folder = shutil.copytree(demo.PATH.parent, tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:200])
    with pytest.raises(InputError, match=re.escape(name)):
        Spotter(["hello"], verifier="off", model=folder)


def test_a_model_of_a_later_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="format 99 is not known"):
        Spotter(["hello"], verifier="off", model=tmp_path)
