"""`streamkws spot` searches files for keywords."""

import gc
import logging
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from streamkws.audio.folders import RAW_SUFFIXES, STANDARD_INPUT, SUFFIXES, list_folder
from streamkws.cli.arguments.common import QUOTES_HINT
from streamkws.cli.file_search import FileSearch, ListedFile
from streamkws.cli.formats import WRITERS, OutputLayout, chosen_format
from streamkws.cli.options import spotter_settings
from streamkws.cli.ordered import in_order
from streamkws.daemon.streams.capacity import default_threads
from streamkws.errors import InputError
from streamkws.model.folder import DEMO_CLIP
from streamkws.progress import showing_progress
from streamkws.settings.spotting import SpotterSettings

if TYPE_CHECKING:
    from streamkws.spotter import Stream

log = logging.getLogger(__name__)

_MOST_KINDS_NAMED = 6
_LOADING_THRESHOLDS = (20_000, 10, 100)


def run(args: Namespace) -> int:
    if sys.stdout is None:  # it was closed, so whatever is found would be lost
        raise BrokenPipeError
    settings = replace(spotter_settings(args), candidates=args.candidates)
    files, n_errors = _listed_files(args)
    if not files:
        return 1
    form = chosen_format(args.format, args.json, len(files))
    with _loading():
        new_stream = _stream_maker(settings, args)
    labels = [each.label for each in files]
    write = WRITERS[form](
        OutputLayout(settings.keywords, labels, args.channel not in ("any", "mix"), args.candidates)
    )

    # A pipe is live: it has no length, and a thread that waits on it could not be stopped.
    is_live = any(each.n_bytes is None for each in files)
    n_threads = 1 if is_live or args.block_ms else min(args.jobs or default_threads(), len(files))
    total_bytes = 0 if is_live else sum(each.n_bytes or 0 for each in files)
    n_finds = 0
    with showing_progress(f"{len(labels)} files" if labels[1:] else "searching", total_bytes) as progress:
        search = FileSearch(new_stream, progress, args.raw, args.channel, args.block_ms)
        with closing(in_order(search, files, n_threads)) as results:
            for result in results:
                if isinstance(result, InputError):
                    log.error("%s", result)
                    n_errors += 1
                else:
                    with progress.hidden():
                        write(result)
                    n_finds += 1
    if form == "table" and not n_finds and not n_errors:
        log.info("no keyword was found; --candidates shows near misses")
    return 1 if n_errors else 0


def _listed_files(args: Namespace) -> tuple[list[ListedFile], int]:
    """Returns the files, those in folders included, and the number of errors that it logged."""
    if not args.audio and not args.demo:
        raise InputError("no audio; name a file, a folder, - for standard input, or --demo")
    files = [_listed_file(str(DEMO_CLIP))._replace(label=DEMO_CLIP.name)] if args.demo else []
    suffixes = RAW_SUFFIXES if args.raw else SUFFIXES
    errors = []
    for path in args.audio:
        if args.phrases and path.isalpha() and not os.path.exists(path):  # noqa: PTH110
            errors.append(f"{path}: no such file; {QUOTES_HINT}")
            continue
        if path == STANDARD_INPUT or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
            files.append(_listed_file(path))
            continue
        listing = list_folder(path, suffixes)
        files += map(_listed_file, listing.files)
        errors += [f"{error.filename}: {error.strerror}" for error in listing.unreadable]
        if listing.left_out:
            kinds = ", ".join(f"{n} {kind}" for kind, n in listing.left_out.most_common(_MOST_KINDS_NAMED))
            log.info(
                "%s: left out %s%s", path, kinds, " and more" * (len(listing.left_out) > _MOST_KINDS_NAMED)
            )
        if not listing.files and not listing.unreadable:
            errors.append(f"{path}: no file in it ends in {', '.join(suffixes)}; name the files themselves")
    for error in errors:
        log.error("%s", error)
    return files, len(errors)


def _listed_file(path: str) -> ListedFile:
    if path == STANDARD_INPUT:
        return ListedFile(path, path, None)
    try:
        status = Path(path).stat()
    except OSError:  # opening it will name the cause
        return ListedFile(path, path, 0)
    return ListedFile(path, path, status.st_size if stat.S_ISREG(status.st_mode) else None)


@contextmanager
def _loading() -> Iterator[None]:
    """Spares the collector from walking the many lasting objects that importing and compiling make."""
    usual = gc.get_threshold()
    gc.set_threshold(*_LOADING_THRESHOLDS)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)


def _stream_maker(settings: SpotterSettings, args: Namespace) -> Callable[[int], "Stream"]:
    """Returns a maker of streams. Each adapts anew, and what it learns is never saved."""
    if not args.profile:
        spotter = settings.build()
        return lambda sample_rate: spotter.stream(sample_rate, adapt=args.adapt)

    from streamkws.profiles import read_profile  # slow to import
    from streamkws.spotter import Profile

    stored = read_profile(args.profile, state_dir=args.state_dir, model=args.model, language=args.language)
    spotter = replace(settings, keywords=stored.keywords(settings.keywords)).build()
    memory = replace(stored.memory, is_frozen=not args.adapt)
    return lambda sample_rate: spotter.stream(sample_rate, adapt=Profile(memory))
