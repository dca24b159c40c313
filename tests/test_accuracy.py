"""The English model hears real speech as well as it did when the counts in data/accuracy.json were pinned.

The speech is from Debian's packages, and nothing was trained or calibrated on it. Clean speech is so easy
that a much worse model would still hear most of it, so it is also heard in noise.
After a deliberate change, pin the counts again with `python tests/test_accuracy.py`, and read the diff.
"""

import functools
import gzip
import itertools
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
from rigs.speech import hear
from scipy.signal import lfilter

from streamkws import Spotter

PINS = Path(__file__).parent / "data/accuracy.json"
SPHINX = Path("/usr/share/pocketsphinx/test/data")
ASTERISK = Path("/usr/share/asterisk/sounds/en_US_f_Allison")
ASTERISK_TEXT = Path("/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz")
PACKAGES = {
    "pocketsphinx-testdata": SPHINX / "librivox",
    "asterisk-core-sounds-en-wav": ASTERISK / "activated.wav",
    "asterisk-core-sounds-en": ASTERISK_TEXT,
}
SNR_DB = {"clean": 60, "noisy": 3}
FA_PER_HOUR = 2  # loose enough that two minutes of speech have some false alarms to count
SLACK = 2  # processors round differently, which can tip a detection that is at the threshold
CASES = list(itertools.product(("keywords", "commands"), ("off", "on"), SNR_DB))


def words_of(text):
    return " ".join(re.findall(r"[a-z']+", text.lower()))


def sphinx_sentences():
    """A man reads Jane Austen, and another names playing cards, at 16 kHz."""
    for path in (SPHINX / "librivox/transcription", SPHINX / "cards/cards.transcription"):
        for text, name in re.findall(r"<s>(.*)</s> \((.*)\)", path.read_text()):
            yield path.with_name(f"{name}.wav"), words_of(text)


def asterisk_prompts(names):
    """A woman's telephone prompts, at 8 kHz. Those whose text has digits or remarks are left out."""
    lines = gzip.decompress(ASTERISK_TEXT.read_bytes()).decode()
    prompts = re.findall(rf"^({names}): ([A-Za-z .,!?']+)$", lines, re.MULTILINE)
    return [(ASTERISK / f"{name}.wav", words_of(text)) for name, text in prompts]


def keyword_trial():
    """Every word of five letters or more is a keyword."""
    clips = [*sphinx_sentences(), *asterisk_prompts(r"(?:conf|vm)-[\w-]+")[::4]]
    return clips, sorted({word for _, text in clips for word in text.split() if len(word) >= 5})


def command_trial():
    """Every other clip is a command, so "fifty" must be rejected where "fifteen" is one."""
    clips = [*list(sphinx_sentences())[4:], *asterisk_prompts(r"digits/(?:\d+|day-\d|mon-\d+)")]
    return clips, [text for _, text in clips[::2]]


def with_noise(samples, rate, snr_db, rng):
    """Half a second of quiet is put at each end. The noise falls with frequency, as a room's does."""
    padded = np.pad(samples, rate // 2)
    noise = lfilter([1], [1, -0.7], rng.standard_normal(len(padded)))
    return (0.5 * (padded + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20))).astype(np.float32)


@functools.cache
def prepared(mode, verifier):
    if mode == "commands":
        clips, phrases = command_trial()
        return clips, phrases, Spotter(phrases, verifier=verifier, commands=True)
    clips, phrases = keyword_trial()
    return clips, phrases, Spotter(phrases, verifier=verifier, fa_per_hour=FA_PER_HOUR)


def count(mode, verifier, condition):
    """A keyword that is found inside a longer word is neither a hit nor a false alarm."""
    clips, phrases, spotter = prepared(mode, verifier)
    counts, rng = {"said": 0, "hits": 0, "false_alarms": 0}, np.random.default_rng(0)
    for path, text in clips:
        samples, rate = soundfile.read(path)
        detections = hear(spotter, with_noise(samples, rate, SNR_DB[condition], rng), sample_rate=rate)
        found = Counter(detection.keyword for detection in detections)
        said = Counter(each for each in ([text] if mode == "commands" else text.split()) if each in phrases)
        counts["said"] += said.total()
        counts["hits"] += (found & said).total()
        counts["false_alarms"] += sum(
            mode == "commands" or each not in text for each in (found - said).elements()
        )
    return counts


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] * ("on" in case)) for case in CASES], ids="-".join
)
def test_real_speech_is_heard_as_well_as_when_the_counts_were_pinned(case, request):
    """A gain fails too, since counts that were left behind would let a later loss through."""
    if missing := [package for package, path in PACKAGES.items() if not path.exists()]:
        pytest.skip(f"this test needs the files of {', '.join(missing)}; .ci/run lists the packages")
    if "on" in case:
        request.getfixturevalue("whisper")
    pinned = json.loads(PINS.read_text())["-".join(case)]
    assert count(*case) == pytest.approx(pinned, abs=SLACK), (
        "if that is meant, run python tests/test_accuracy.py"
    )


if __name__ == "__main__":
    PINS.write_text(json.dumps({"-".join(case): count(*case) for case in CASES}, indent=1) + "\n")
