import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from rigs import demo
from rigs.daemon import audiosocket
from rigs.speech import hear, say

from streamkws import Spotter
from streamkws.cli import run
from streamkws.confidence.calibration import Calibration
from streamkws.confidence.weights import Confidence, Weights
from streamkws.model.folder import FIRST_STAGE_FILES, shipped_folder
from streamkws.model.storage import read_arrays, write_arrays
from streamkws.tools.recalibration import keywords
from streamkws.tools.recalibration.correction import LEVELS, AlarmCounts, Correction, fit_correction
from streamkws.tools.recalibration.retraining import retrained
from streamkws.training.confidence.keyword_runs import KeywordRun, KeywordRunResult
from streamkws.training.confidence.trials import Trials

pytestmark = pytest.mark.slow

SHIPPED = shipped_folder("en")
TEXT = (
    "The farmer carried several baskets of apples along the narrow river before morning. "
    "His daughter counted every penny, and wondered whether the market would open after the terrible storm. "
    "Nobody in the village remembered a colder winter, although the teacher promised better weather soon. "
    "Children gathered behind the station, singing simple songs about horses, castles and distant mountains."
)


def counts(factor, keywords, hours, seed=0):
    bands = np.random.default_rng(seed).poisson(np.diff(LEVELS, prepend=0) * factor * hours, (keywords, 4))
    return AlarmCounts(bands.cumsum(axis=1).astype(float), np.tile(LEVELS, (keywords, 1)))


@pytest.mark.parametrize("seed", range(5))
def test_the_correction_follows_the_evidence_as_far_as_it_goes(seed):
    def factor(true, hours, speech_share=1.0, own=None):
        return fit_correction(counts(true, 300, hours, seed), own, hours, hours * speech_share).factor(1)

    assert factor(4, 2) == pytest.approx(4, rel=0.12)
    assert 1 < factor(4, 1 / 60) < 2
    assert factor(1, 0.2) == pytest.approx(1, abs=0.2)
    assert factor(0.3, 2) == pytest.approx(0.42, rel=0.2)
    assert factor(0, 2) == pytest.approx(1 / 3)
    assert factor(0, 2, speech_share=0) == factor(0.3, 2, speech_share=0.25) == 1
    assert 3 < factor(1, 5, own=counts(5, 3, 5, seed)) < 6
    only_poor = AlarmCounts(np.array([[0, 0, 0, 12.0]]), LEVELS[None])
    assert factor(1, 0.5, own=only_poor) == pytest.approx(1, abs=0.1)


def test_a_correction_changes_each_rate_by_its_factor():
    calibration = read_arrays(SHIPPED / FIRST_STAGE_FILES.confidence, Confidence).calibration
    calibration = calibration._replace(coefficients=calibration.pooled[:, None])
    correction = Correction(0.8, -0.2)
    before, after = (each.curve(np.empty(0)) for each in (calibration, correction.applied(calibration)))
    for score in (-8, -2, 5):
        rate = before.fa_per_hour(score)
        assert after.fa_per_hour(score) == pytest.approx(rate * correction.factor(rate))


def made_up_part(number, noise):
    """Two phones tell hits from false alarms, the second through so much noise."""
    rng, rows = np.random.default_rng(number), np.arange(1500)
    hit = rng.random(len(rows)) < 0.4
    scores = rng.normal(size=(len(rows), 2)) * [0.5, noise] + hit[:, None] - 3
    shares, nothing = np.full((len(rows), 2), 0.5), np.zeros((len(rows), 1))
    trials = Trials(
        scores, shares, nothing, nothing[:, :0], hit, rows + 1500 * number, rows * 0, rows * 0 + 1.0
    )
    return KeywordRunResult(trials, rows, np.zeros((30, 0)), hit.sum(), np.array(1.0))


def test_new_weights_are_kept_only_if_they_do_better_on_other_speech():
    line = Calibration(np.array([-6.0, 0]), np.array([[3.0], [-3]]), np.array([3.0, -3]), np.array(1))
    own = Confidence(Weights(np.ones(2), np.zeros(2), np.array([0.7])), line)
    assert retrained([made_up_part(number, 0.5) for number in range(2)], own, "auto") is own.weights
    new = retrained([made_up_part(number, 2) for number in range(2)], own, "auto")
    assert new.alpha[0] > 1.5 * new.alpha[1] and new.word == own.weights.word


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def talk(folder):
    for voice in ("rms", "slt", "awb"):
        soundfile.write(f"{voice}.wav", say(TEXT, voice), 16000)
    (folder / "talk.tsv").write_text(
        "audio\ttext\n" + "".join(f"{v}.wav\t{TEXT}\n" for v in ("rms", "slt", "awb"))
    )
    return "talk.tsv"


@pytest.fixture
def rash_model(folder):
    """It expects 30 times fewer false alarms than the shipped model does."""
    shutil.copytree(SHIPPED, "rash")
    for path in (folder / "rash").glob("*confidence.npz"):
        own = read_arrays(path, Confidence)
        write_arrays(path, own._replace(calibration=Correction(-np.log(30)).applied(own.calibration)))
    (folder / "rash/notes").mkdir()
    (folder / "rash/notes/mine.txt").write_text("kept")
    return folder / "rash"


def rate(model, verifier):
    return hear(Spotter("hey computer", model=model, verifier=verifier), demo.samples())[0].fa_per_hour


def test_a_rash_model_is_made_stricter_in_a_whole_folder_without_torch(folder, talk, rash_model, whisper):
    code = "import sys; from streamkws.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    options = ["--model", "rash", "-o", "new", "--verifier", "on", "-k", "narrow river"]
    command = [sys.executable, "-c", code, "calibrate", "rms.wav", "slt.wav", "awb.wav", *options]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert '"narrow river" seems to be said' in result.stderr
    assert result.stdout.count("times stricter") == 2
    for verifier in ("on", "off"):
        assert rate("new", verifier) > 1.2 * rate("rash", verifier)
    old, new = (
        {path.relative_to(model).as_posix(): path.read_bytes() for path in model.rglob("*") if path.is_file()}
        for model in (rash_model, folder / "new")
    )
    changed = {name for name in old | new if old.get(name) != new.get(name)}
    assert changed == {"confidence.npz", "verifier-confidence.npz", "calibrated.json"}


def test_transcripts_retrain_the_weights_and_a_stopped_run_goes_on(folder, talk, monkeypatch, capsys):
    command = [
        "calibrate",
        talk,
        "-o",
        "new",
        "--verifier",
        "off",
        "--probes",
        "200",
        "--json",
        "--weights",
        "mce",
    ]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(keywords, "fit_correction", lambda *_: 1 / 0)
        run(command)
    assert not (folder / "new/model.json").exists()
    monkeypatch.delattr(KeywordRun, "search")
    assert run(command) == 0
    assert json.loads(capsys.readouterr().out)[FIRST_STAGE_FILES.confidence]["weights"] == "mce"
    old, new = (
        read_arrays(model / FIRST_STAGE_FILES.confidence, Confidence).weights
        for model in (SHIPPED, folder / "new")
    )
    assert 0 < np.abs(new.alpha - old.alpha).max() < 0.5
    assert rate("new", "off") < 0.2


def test_silence_changes_nothing(folder):
    soundfile.write("quiet.wav", np.zeros(60 * 8000), 8000)
    assert run(["calibrate", "quiet.wav", "-o", "new", "--verifier", "off", "--probes", "20"]) == 0
    assert rate("new", "off") == rate(SHIPPED, "off")


def test_the_daemon_runs_on_a_calibrated_model(folder, talk, serve, demo_samples):
    assert run(["calibrate", "rms.wav", "-o", "new", "--verifier", "off", "--probes", "20"]) == 0
    daemon = serve(audiosocket(), model=str(folder / "new"))
    daemon.call().say(demo_samples).hang_up()
    assert daemon.until("detection")["keyword"] == "hey computer"


def test_command_mode_grows_stricter_where_other_words_pass(folder, capsys):
    words = [say(word, voice) for word in ("pencil", "castle", "council") for voice in ("rms", "slt", "awb")]
    soundfile.write("words.wav", np.concatenate([np.pad(word, 8000) for word in words * 2]), 16000)
    (folder / "labels.csv").write_text("audio,keyword\nwords.wav,\n")
    options = ["--commands", "-k", "cancel", "-o", "new", "--verifier", "off", "--json"]
    assert run(["calibrate", "labels.csv", *options]) == 0
    factor = json.loads(capsys.readouterr().out)["commands.npz"]["factor"]
    spotters = (
        Spotter("cancel", model=m, commands=True, candidates=True, verifier="off") for m in (SHIPPED, "new")
    )
    before, after = (hear(spotter, np.pad(words[0], 8000))[0].fa_per_hour for spotter in spotters)
    assert factor > 1.2 and after > before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "."], "is not empty"),
        (["-o", "mine.txt"], "Not a directory"),
        (["-o", str(SHIPPED / "new")], "must lie outside"),
        (["-o", "new", "--weights", "auc"], "needs transcripts"),
        (["-o", "new", "--commands"], "no keywords"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(folder, capsys, options, message):
    (folder / "mine.txt").write_text("mine")
    assert run(["calibrate", str(demo.PATH), *options]) == 1
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]
