"""Makes the files of this folder. Run it with a Python that has streamkws as of commit cf48e52, and flite.

They stand for what users have on their disks, so a failing test is never a reason to make them again.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import soundfile
import soxr

from streamkws import Spotter
from streamkws.profiles import open_profile

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1]))

from rigs.speech import say  # noqa: E402

LEXICON = {
    "purple": "P ER1 P AH0 L", "monkey": "M AH1 NG K IY0", "garden": "G AA1 R D AH0 N",
    "basket": "B AE1 S K AH0 T", "river": "R IH1 V ER0", "paper": "P EY1 P ER0", "seven": "S EH1 V AH0 N",
}  # fmt: skip


def streamkws(*arguments):
    subprocess.run([sys.executable, "-m", "streamkws", *map(str, arguments)], check=True)


def keep_small_files(language):
    """The networks and lexicons are too large to keep twice, so only their hashes are kept."""
    (target := HERE / language).mkdir()
    hashes = {}
    for path in sorted((files("streamkws") / "models" / language).iterdir()):
        if path.name.endswith(("model.json", "confidence.npz", "commands.npz", "grading.npz")):
            shutil.copy(path, target)
        elif path.name.endswith((".npz", ".gz", "simplified.txt")):
            hashes[path.name] = hashlib.sha256(path.read_bytes()).hexdigest()
    return hashes


def train_gaussians(scratch):
    rng, rows = np.random.default_rng(0), ["audio,speaker,text"]
    for number in range(51):
        text = " ".join(rng.choice(list(LEXICON), 6))
        soundfile.write(scratch / f"{number}.wav", say(text), 16000)
        rows.append(f"{number}.wav,reader {number // 17},{text}")
    (corpus := scratch / "corpus.csv").write_text("\n".join(rows))
    (lexicon := scratch / "lexicon.txt").write_text("".join(f"{w} {way}\n" for w, way in LEXICON.items()))
    options = ["--kind=gaussian", "--states=64", "--noises=8", "--utterances=40", "--workers=1"]
    streamkws(
        "train",
        corpus,
        "--lexicon",
        lexicon,
        "--out",
        HERE / "gaussian",
        "--work",
        scratch / "work",
        *options,
    )


def teach_profile(name, scratch, model, verifier):
    """It gets an enrolment, examples of both modes, and feedback of both kinds."""
    takes = [scratch / f"take{number}.wav" for number in range(3)]
    for path, speed in zip(takes, (1, 0.96, 1.04), strict=True):
        soundfile.write(path, np.pad(soxr.resample(say("basket"), speed * 16000, 16000), 8000), 16000)
    options = ["--profile", name, "--state-dir", scratch, "--model", model, "--verifier", verifier]
    streamkws("enroll", "hamper", *takes, "--sounds-like", "paper", *options)
    with open_profile(name, state_dir=scratch, model=model) as stored:
        for commands, words in ((False, ["monkey", "monkey"]), (True, ["garden", "seven", "garden"])):
            spotter = Spotter(
                ["monkey", "garden"],
                model=model,
                verifier=verifier,
                commands=commands,
                candidates=True,
                fa_per_hour=10,
            )
            stream = spotter.stream(adapt=stored.profile)
            found = [(stream.feed(np.pad(say(word), 8000)) + stream.finish())[0] for word in words]
            stored.profile.feedback(found[0].example, right=True)
        stored.profile.feedback(found[1].example, right=False)
    shutil.copy(scratch / f"profiles/{name}.npz", HERE / f"{name}-profile.npz")


def main():
    hashes = {language: keep_small_files(language) for language in ("en", "zh")}
    (HERE / "large-files.json").write_text(json.dumps(hashes, indent=1) + "\n")
    with tempfile.TemporaryDirectory() as folder:
        train_gaussians(Path(folder))
        teach_profile("gaussian", Path(folder), HERE / "gaussian", "off")
        teach_profile("en", Path(folder), files("streamkws") / "models/en", "on")


if __name__ == "__main__":
    main()
