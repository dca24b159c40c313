import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from rigs.speech import say

from streamkws import InputError, Keyword, Profile, Spotter
from streamkws.adaptation.examples import KEPT, score_of
from streamkws.adaptation.profile import LEAST_NEWS, MOST_DOUBTS
from streamkws.cli import run
from streamkws.model.folder import REFERENCE_FILE, shipped_folder

pytestmark = pytest.mark.slow

SECOND = 16000
COMMANDS = ["lights on", "open the window", "good morning"]


def speech(texts, voice="rms", seed=0):
    """No two utterances are quite the same."""
    rng = np.random.default_rng(seed)
    parts = [
        np.pad(soxr.resample(say(text, voice), rng.uniform(0.96, 1.04), 1), SECOND // 4) for text in texts
    ]
    samples = np.concatenate(parts)
    return (samples + rng.normal(0, 0.01, len(samples))).astype(np.float32)


def hear(spotter, samples, adapt, block=SECOND):
    stream = spotter.stream(adapt=adapt)
    found = [each for at in range(0, len(samples), block) for each in stream.feed(samples[at : at + block])]
    return found + stream.finish()


def scores(found, keyword):
    return np.array([score_of(each.fa_per_hour) for each in found if each.keyword == keyword])


@pytest.fixture(scope="module", params=[False, True], ids=["keywords", "commands"])
def spotter(request):
    return Spotter(COMMANDS, commands=request.param, candidates=True, verifier="off")


@pytest.fixture(scope="module")
def lesson():
    return speech(["lights on", "banana", "open the window", "what time is it"] * 10)


@pytest.fixture(scope="module")
def learned(spotter, lesson):
    profile = Profile()
    return hear(spotter, lesson, profile), profile.memory


def test_a_speakers_keywords_gain_and_other_words_stay_rejected(spotter, learned):
    later = speech(["lights on", "open the window", "banana", "what time is it"] * 3, seed=1)
    plain, adapted = (hear(spotter, later, adapt) for adapt in (False, Profile(learned[1])))
    assert [each.keyword for each in adapted if each.accepted] == COMMANDS[:2] * 3
    before, after = (
        np.mean([score_of(e.fa_per_hour) for e in found if e.accepted]) for found in (plain, adapted)
    )
    assert after > before + 0.1


def test_the_verifier_is_adapted_too(whisper, lesson):
    spotter, profile = Spotter(COMMANDS, verifier="on"), Profile()
    plain, adapted = (hear(spotter, lesson, adapt) for adapt in (False, profile))
    assert [each.keyword for each in adapted] == COMMANDS[:2] * 10
    assert profile.adapted.gaussians
    assert scores(adapted, "lights on")[-3:].sum() > scores(plain, "lights on")[-3:].sum()
    # What the verifier heard serves the first stage alone as well.
    alone = Profile(profile.memory)
    Spotter(COMMANDS, verifier="off").stream(adapt=alone)
    assert alone.adapted.n_positives == profile.adapted.n_positives


def test_block_size_does_not_change_what_is_learned(spotter, lesson, learned):
    found = hear(spotter, lesson, True, block=777)
    assert [(each.keyword, each.end) for each in found] == [(each.keyword, each.end) for each in learned[0]]
    assert [each.confidence for each in found] == pytest.approx([e.confidence for e in learned[0]], rel=1e-3)


def test_a_stream_learns_nothing_from_another(spotter, lesson, learned):
    short = lesson[: 6 * SECOND]
    assert hear(spotter, short, True) == hear(spotter, short, False) != []


def test_a_new_speaker_and_an_unheard_keyword_are_still_found(spotter, learned):
    other = speech(COMMANDS * 3, "slt")
    found = hear(spotter, other, Profile(learned[1]))
    plain = [each.keyword for each in hear(spotter, other, False) if each.accepted]
    assert set(plain) == set(COMMANDS)
    assert not Counter(plain) - Counter(each.keyword for each in found if each.accepted)


def test_a_sound_alike_does_not_talk_its_way_in(spotter, learned):
    alike = speech(["light song", "open the door", "open the winter"] * 10, seed=2)
    plain, adapted = (hear(spotter, alike, adapt) for adapt in (False, Profile(learned[1])))
    assert sum(not each.accepted for each in plain) >= 10
    assert sum(each.accepted for each in adapted) <= sum(each.accepted for each in plain)


@pytest.mark.parametrize("commands", [False, True], ids=["keywords", "commands"])
@pytest.mark.parametrize(
    ("keyword", "twin"), [("turn on the lights", "turn off the lights"), ("hey computer", "hey commuter")]
)
def test_learning_a_keyword_lets_no_more_of_its_twins_through(whisper, keyword, twin, commands):
    spotter, profile = Spotter([keyword], commands=commands, verifier="on"), Profile()
    hear(spotter, speech([keyword] * 12), profile)
    assert profile.adapted.gaussians
    twins = speech([twin] * 12, seed=1)
    assert len(hear(spotter, twins, profile)) <= len(hear(spotter, twins, False))
    assert profile.adapted.n_positives[keyword] <= 12


def test_decoding_goes_on_while_the_worker_is_busy(spotter, lesson):
    jobs = []
    profile = Profile(submit=jobs.append)
    assert hear(spotter, lesson, profile) == hear(spotter, lesson, False)
    (job,) = jobs
    job()
    assert profile.adapted.n_positives == {"lights on": 10, "open the window": 10}


def test_an_update_that_its_held_back_examples_refute_is_not_taken(spotter, learned):
    lessons = [each for each in learned[1].examples if each.phrase == "lights on" and each.score > 3]
    assert "lights on" in spotter.estimator.estimate(lessons, [], None).offsets
    mislabelled = [replace(each, states=each.states[::-1]) for each in lessons]
    assert spotter.estimator.estimate(mislabelled, [], None) is None


def test_a_keyword_gives_up_what_its_impostors_would_gain(spotter, learned):
    lessons = [each for each in learned[1].examples if each.phrase == "lights on" and each.score > 3]
    free = spotter.estimator.estimate(lessons[1:], [], None).offsets["lights on"]
    checked = spotter.estimator.estimate(lessons[1:], [replace(lessons[0], is_right=False)], None)
    assert checked is None or checked.offsets["lights on"] > free + 0.05


def test_near_misses_alone_have_the_model_checked_again(spotter, learned):
    profile = Profile(learned[1])
    spotter.stream(adapt=profile)
    before = profile.adapted.gaussians.offsets
    phrase = next(iter(before))
    newest = [each for each in learned[1].examples if each.phrase == phrase and each.score > 3][-1]
    for _ in range(2 * MOST_DOUBTS):
        doubt = replace(newest, scores={phrase: -2.0}, contour=newest.contour[:0])
        profile.add(replace(doubt, number=profile.take_number()))
    assert (
        not profile.adapted.gaussians
        or profile.adapted.gaussians.offsets.get(phrase, np.inf) > before[phrase]
    )


def test_feedback_takes_a_lesson_back_and_gives_it_again(spotter, learned):
    found, profile = learned[0], Profile(learned[1])
    spotter.stream(adapt=profile)
    event = next(each for each in found if each.accepted)
    for right, lessons in ((False, 9), (True, 10)):
        profile.feedback(event.example, right=right)
        assert profile.adapted.n_positives[event.keyword] == lessons
    with pytest.raises(InputError, match="not among those"):
        profile.feedback(10_000, right=True)


def test_feedback_teaches_a_command_that_was_rejected():
    spotter, profile = Spotter(COMMANDS, commands=True, candidates=True, verifier="off"), Profile()
    words = ["guard marring", "banana", "open the window"] * 6
    found = hear(spotter, speech(words), profile)
    assert not any(each.accepted for each in found[::3])
    for each in found[::3]:
        profile.feedback(each.example, right=True)
    again = hear(spotter, speech(words[:3], seed=1), profile)
    assert [each.keyword for each in again if each.accepted] == ["good morning", "open the window"]


def test_a_profile_can_be_frozen_rolled_back_and_reset(spotter, lesson, learned):
    profile, short = Profile(learned[1]), lesson[: 6 * SECOND]
    profile.freeze()
    assert hear(spotter, short, profile) != hear(spotter, short, False)
    assert profile.memory.examples == learned[1].examples
    profile.roll_back()
    assert 0 < len(profile.memory.examples) < len(learned[1].examples)
    profile.reset()
    assert hear(spotter, short, profile) == hear(spotter, short, False)
    with pytest.raises(InputError, match="no earlier update"):
        profile.roll_back()


def test_rolling_back_to_the_start_keeps_what_was_enrolled_or_judged(spotter, learned):
    profile = Profile(learned[1])
    spotter.stream(adapt=profile)
    lesson = max(learned[1].examples, key=lambda each: each.score)
    judged = {profile.take_number(): is_right for is_right in [False, *[True] * 2 * LEAST_NEWS]}
    for number, is_right in judged.items():
        profile.add(replace(lesson, number=number, is_right=is_right))
    for _ in profile.memory.updates[1:]:
        profile.roll_back()
    assert {each.number: each.is_right for each in profile.memory.examples} == judged
    with pytest.raises(InputError, match="no earlier update"):
        profile.roll_back()


def test_hours_of_other_speech_do_not_push_out_the_lessons(learned):
    profile = Profile(learned[1])
    lessons = [each for each in learned[1].examples if each.score > 0]
    for _ in range(3 * KEPT):
        profile.add(replace(lessons[0], number=profile.take_number(), scores={lessons[0].phrase: -2.0}))
    assert profile.memory.examples[: len(lessons)] == tuple(lessons)
    assert len(profile.memory.examples) == len(lessons) + KEPT


def test_a_keyword_that_loses_its_audio_to_a_longer_one_teaches_nothing():
    profile = Profile()
    found = hear(
        Spotter(["the window", "open the window"], verifier="off"), speech(["open the window"] * 2), profile
    )
    assert [each.example for each in found] == [e.number for e in profile.memory.examples if e.score > 2]
    assert [each.keyword for each in found] == ["open the window"] * 2


def test_a_change_of_keywords_keeps_what_was_learned(spotter, learned):
    stream = spotter.stream(adapt=Profile(learned[1]))
    Spotter(["open the window", "stop"], commands=bool(spotter.pipeline.commands), verifier="off").adopt(
        stream
    )
    assert stream.profile.adapted.n_positives == {"open the window": 10}


def test_lessons_of_a_pronunciation_that_was_replaced_are_not_used(spotter, learned):
    keywords = [
        Keyword("lights on", sounds_like=("turn all of the lamps in the house on",)),
        "open the window",
    ]
    other = Spotter(keywords, commands=bool(spotter.pipeline.commands), verifier="off")
    assert other.stream(adapt=Profile(learned[1])).profile.adapted.n_positives == {"open the window": 10}


def test_a_profile_of_another_model_is_refused(spotter, learned):
    with pytest.raises(InputError, match="another model"):
        spotter.stream(adapt=Profile(replace(learned[1], model="0123")))


def test_a_model_without_reference_speech_says_so_and_still_spots(tmp_path, lesson, caplog):
    shutil.copytree(shipped_folder("en"), tmp_path / "en", ignore=shutil.ignore_patterns(REFERENCE_FILE))
    assert len(hear(Spotter(COMMANDS, verifier="off", model=tmp_path / "en"), lesson, True)) == 20
    assert caplog.text.count("MLLR and MAP are off") == 1


def test_spot_adapts_along_each_file_anew(tmp_path, lesson, capsys):
    soundfile.write(path := tmp_path / "a.wav", lesson, SECOND)

    def confidences(*args):
        assert run(["spot", "--json", "--verifier", "off", "-k", "lights on", *args]) == 0
        return [json.loads(line)["confidence"] for line in capsys.readouterr().out.splitlines()]

    plain, adapted = confidences(str(path)), confidences("--adapt", str(path), str(path))
    assert adapted[:10] == adapted[10:] != plain
    assert adapted[:4] == plain[:4]
