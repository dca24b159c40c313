"""`streamkws enroll` teaches a profile how its owner says a keyword."""

import contextlib
import json
import logging
import os
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from streamkws.adaptation.profile import Memory
from streamkws.arrays import Floats
from streamkws.cli.console import write_line
from streamkws.daemon.config import read_config
from streamkws.daemon.sources.microphone import MicrophoneSource, Recorder, with_advice
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.model.folder import Model
from streamkws.profiles import Contents, InUse, StoredProfile
from streamkws.profiles.enrolment.enroller import Enroller
from streamkws.profiles.enrolment.takes import Recording, read_recording
from streamkws.profiles.files import ProfileFiles
from streamkws.profiles.stored import peek
from streamkws.settings.spotting import SpotterSettings
from streamkws.spotter import Spotter

log = logging.getLogger(__name__)


HAND_OVER_S = 5.0

PATIENCE_S = 15


def run(args: Namespace) -> int:
    keyword = Keyword(args.phrase.strip(), tuple(args.sounds_like))
    settings = SpotterSettings(verifier=args.verifier, language=args.language, model=args.model)
    microphone, state_dir = MicrophoneSource("microphone", args.device, channel=args.channel), args.state_dir
    if args.config:
        keyword, settings, microphone, state_dir = _configured(args, microphone)
    files, model = ProfileFiles(args.profile, state_dir), settings.load_model()
    recordings = list(map(read_recording, args.audio))
    known = _contents(files, model)
    enroller = Enroller(known.keywords([keyword])[0], settings)
    enrolment = enroller.learn(recordings or record(microphone, enroller.spotter, args.times))
    _hand_over(enrolment, files, model)
    log.info('the profile "%s" gained %d examples', files.name, len(enrolment.memory.examples))
    for way in enrolment.pronunciations.get(keyword.phrase, ()):
        log.info("and this pronunciation, beside the keyword's own:")
        write_line(f"phones: {json.dumps(way, ensure_ascii=False)}")  # quoted, as YAML may need
    if not enrolment.pronunciations:
        log.info("no new pronunciation fits the recordings clearly better than those that are known")
    return 0


def _configured(
    args: Namespace, microphone: MicrophoneSource
) -> tuple[Keyword, SpotterSettings, MicrophoneSource, Path]:
    if args.state_dir or args.model or args.sounds_like:
        raise InputError(
            "--config names the state folder, the model and the keyword; leave those options out"
        )
    config = read_config(args.config)
    if (source := next((each for each in config.sources if each.profile == args.profile), None)) is None:
        raise InputError(f'{args.config}: no source has the profile "{args.profile}"; add it to one')
    if (keyword := {each.phrase: each for each in source.settings.keywords}.get(args.phrase.strip())) is None:
        raise InputError(
            f'{source.origin}: "{source.name}" has no keyword "{args.phrase}"; type it as it is there'
        )
    if isinstance(source.source, MicrophoneSource) and not (args.device or args.channel):
        microphone = source.source
    return keyword, source.settings, microphone, config.addresses.state_dir


def _contents(files: ProfileFiles, model: Model) -> Contents:
    """Returns what the profile holds, and raises whatever stands in the way before the user speaks."""
    with contextlib.suppress(OSError):  # opening makes the folder, or names the cause
        if os.name == "posix" and files.folder.stat().st_uid != os.geteuid():
            raise InputError(
                f"{files.folder} is another user's, who could not read your files; run as that user"
            )
    try:
        with StoredProfile(files, model).open() as stored:
            contents = stored.contents
    except InUse:
        try:
            contents = peek(files, model) or Contents(Memory())
        except InputError as error:
            raise InputError(f"{error}, and it is in use; give --config with its daemon's file") from error
    if contents.memory.is_frozen:
        raise InputError(f"the profile is frozen; first run: streamkws ctl thaw --profile {files.name}")
    return contents


def _hand_over(enrolment: Contents, files: ProfileFiles, model: Model) -> None:
    """Posts the enrolment for whoever has the profile open: a daemon, `listen`, or else this program."""
    posted, deadline_s = files.post(enrolment), time.monotonic() + HAND_OVER_S
    while posted.exists():
        if time.monotonic() > deadline_s:
            log.warning(
                "the profile is in use or frozen, and takes %s when it is next opened or thawed", posted
            )
            return
        with contextlib.suppress(InUse):
            StoredProfile(files, model).open().close()
        time.sleep(0.1)


def record(microphone: MicrophoneSource, spotter: Spotter, times: int) -> list[Recording]:
    """Prompts for each take, and keeps its audio in memory. `spotter` is as for `takes_in`."""
    recordings: list[Recording] = []
    with contextlib.closing(Recorder(microphone, threading.Event())) as recorder:
        try:
            device, sample_rate = recorder.describe()
        except InputError as error:
            raise InputError(f"cannot open the microphone: {with_advice(error)}") from error
        log.info('listening on "%s"', device)
        blocks = (samples for samples, _ in recorder.blocks())
        for number in range(1, times + 1):
            log.info('say "%s", and wait (%d of %d)', spotter.keywords[0].phrase, number, times)
            recordings.append(
                Recording(f"take {number}", _utterance(blocks, sample_rate, spotter), sample_rate)
            )
    return recordings


def _utterance(blocks: Iterator[Floats], sample_rate: int, spotter: Spotter) -> Floats:
    stream, heard, n_samples = spotter.stream(sample_rate), [], 0
    while n_samples < PATIENCE_S * sample_rate:
        heard.append(block := next(blocks))
        n_samples += len(block)
        if stream.feed(block):
            return np.concatenate(heard)
    raise InputError(
        f"no speech followed by a pause was heard in {PATIENCE_S} s; streamkws doctor finds out why"
    )
