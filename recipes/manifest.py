"""Turns a recipe's lists of ids and roles into a manifest for `streamkws train`."""

import csv
import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import scipy.io
import soundfile

from recipes.layouts import Recording, read_table, recordings_of
from streamkws import InputError

log = logging.getLogger(__name__)

NOISE_AND_ROOMS = Path(__file__).with_name("noise-and-rooms.tsv.gz")
UNTRANSCRIBED = "untranscribed"  # the role of speech that is trained on without its text

Listed = list[tuple[Recording, str]]  # each with its role


def read_lists(recipe: Path, at_most: int | None = None) -> dict[str, dict[str, str]]:
    """Returns the role of each id in each corpus. `at_most` thins out each role of each corpus evenly."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in (*read_table(recipe / "utterances.tsv.gz"), *read_table(NOISE_AND_ROOMS)):
        groups[row["corpus"], row["role"]].append(row["id"])
    roles: dict[str, dict[str, str]] = defaultdict(dict)
    for (corpus, role), ids in groups.items():
        roles[corpus] |= dict.fromkeys(ids[:: math.ceil(len(ids) / (at_most or len(ids)))], role)
    return roles


def find(corpora: Path, lists: dict[str, dict[str, str]], *, skip_missing: bool) -> Listed:
    """Everything that is missing is reported at once, a line for each corpus."""
    listed: Listed = []
    problems = []
    for corpus, roles in lists.items():
        try:
            found = {r.id: r for r in recordings_of(corpora, corpus) if r.id in roles and r.audio.is_file()}
        except (InputError, OSError) as error:
            problems.append(str(error))
            continue
        listed += [(found[key], role) for key, role in roles.items() if key in found]
        if absent := [key for key in roles if key not in found]:
            some = ", ".join(absent[:5]) + ", ..." * (len(absent) > 5)
            problems.append(
                f"{corpora / corpus} lacks {len(absent)} of the {len(roles)} listed recordings: {some}"
            )
    for problem in problems:
        log.warning("%s", problem)
    if problems and not skip_missing:
        raise InputError(
            "the corpora above are incomplete; add them, or go on without them with --skip-missing"
        )
    return listed


def without_leaks(listed: Listed, speakers: Iterable[dict[str, str]]) -> Listed:
    """Drops speech of test speakers, and training speech of held-out ones.

    The lists were made without the speakers of some Common Voice clips, which a full corpus does name.
    """
    reserved = {row["speaker"]: row["role"] for row in speakers if row["role"] in ("held-out", "test")}
    kept = [(recording, role) for recording, role in listed if reserved.get(recording.speaker, role) == role]
    if dropped := len(listed) - len(kept):
        log.info("leaving out %d recordings, whose speakers are held out or in a test set", dropped)
    return kept


def _playable(audio: Path, folder: Path) -> Path:
    """Aachen's impulse responses are MATLAB files, which are written into `folder` as WAV."""
    if audio.suffix != ".mat":
        return audio
    try:
        fields = scipy.io.loadmat(audio, squeeze_me=True)
        response, rate = fields["h_air"], int(fields["air_info"]["fs"])
    except (OSError, ValueError, KeyError, scipy.io.matlab.MatReadError) as error:
        raise InputError(f"{audio}: this is not one of Aachen's impulse responses ({error})") from error
    folder.mkdir(exist_ok=True)
    soundfile.write(
        wav := folder / f"{audio.stem}.wav", 0.9 * response / np.abs(response).max(), rate, "FLOAT"
    )
    return wav


def write_manifest(path: Path, listed: Listed) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t")
        table.writerow(["audio", "text", "speaker", "role"])
        for recording, role in listed:
            audio = _playable(recording.audio, path.with_name("rooms")).absolute()
            text, role = ("", "speech") if role == UNTRANSCRIBED else (recording.text, role)
            table.writerow([audio, text, recording.speaker, role])
