"""`streamkws spot`: search files."""

import json
import logging
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from streamkws.audio.blocks import reblock
from streamkws.audio.file import open_audio
from streamkws.cli.console import write_line
from streamkws.cli.options import spotter_settings
from streamkws.cli.table import Table
from streamkws.demo import DEMO_CLIP
from streamkws.detection import Detection
from streamkws.errors import InputError
from streamkws.service.events import detection_fields

if TYPE_CHECKING:
    from streamkws.adaptation.profile import Memory
    from streamkws.spotter import Profile, Spotter

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings = spotter_settings(args)
    files = [(DEMO_CLIP.name, str(DEMO_CLIP))] if args.demo else []
    files += [(path, path) for path in args.audio]
    if not files:
        raise InputError("no audio; name a file, - for standard input, or --demo")
    memory = None
    if args.profile:
        from streamkws.profiles import read_profile  # slow to import

        stored = read_profile(
            args.profile, state_dir=args.state_dir, model=args.model, language=args.language
        )
        settings = replace(settings, keywords=stored.keywords(settings.keywords))
        memory = replace(stored.memory, is_frozen=not args.adapt)
    spotter = replace(settings, candidates=args.candidates).build()
    table = Table(spotter.keywords, "file", with_verdict=args.candidates)
    status = 0
    for label, path in files:
        try:
            for detection in _search(spotter, path, args.block_ms, _adapting(memory) or args.adapt):
                if args.json:
                    verdict = {"accepted": detection.accepted} if args.candidates else {}
                    write_line(json.dumps({"file": label, **detection_fields(detection), **verdict}))
                else:
                    table.add(detection, label)
        except InputError as error:
            log.error("%s", error)
            status = 1
    if table.is_empty and not args.json and not status:
        log.info("no keyword was found; --candidates shows near misses")
    return status


def _adapting(memory: "Memory | None") -> "Profile | None":
    """Anew for each file, and never saved."""
    from streamkws.spotter import Profile

    return Profile(memory) if memory else None


def _search(
    spotter: "Spotter", path: str, block_ms: float | None, adapt: "Profile | bool"
) -> Iterator[Detection]:
    with open_audio(path) as audio:
        try:
            stream = spotter.stream(audio.sample_rate, adapt=adapt)
        except InputError as error:
            raise InputError(f"{audio.name}: {error}") from error
        blocks = audio.chunks()
        if block_ms is not None:
            blocks = reblock(blocks, max(1, round(block_ms * audio.sample_rate / 1000)))
        try:
            for detections in filter(None, map(stream.feed, blocks)):
                yield from detections
        except InputError:
            yield from stream.finish()  # a keyword may end just before the damage
            raise
        yield from stream.finish()
