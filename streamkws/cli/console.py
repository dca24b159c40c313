"""Writes lines to standard output and standard error."""

import contextlib
import logging
import os
from collections.abc import Iterator


def printable(text: str) -> str:
    """Escapes what could break a line or steer a terminal: keywords and file names may hold anything."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def columns(text: str) -> int:
    """Returns the width on a terminal, where a Chinese character takes two and an accent none."""
    from rich.cells import cell_len  # --help does without it

    return cell_len(printable(text))


def write_line(*cells: str) -> None:
    """Prints cells with tabs between, at once, because the reader may be waiting on live audio."""
    try:
        print("\t".join(map(printable, cells)), flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SystemExit(f"streamkws: error: cannot write the output: {error.strerror}") from error


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return f"streamkws: {level}{printable(record.message)}"


class _ForJournald(logging.Formatter):
    """Puts a priority before each line, as in sd-daemon(3). journald adds the time and the name."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        priority = 3 if record.levelno >= logging.ERROR else 4 if record.levelno >= logging.WARNING else 6
        return f"<{priority}>{printable(record.message)}"


def _stderr_is_journald() -> bool:
    """Compares the stream itself, since programs whose output goes elsewhere inherit the variable too."""
    named = os.environ.get("JOURNAL_STREAM")
    return named is not None and named == f"{(stderr := os.fstat(2)).st_dev}:{stderr.st_ino}"


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(_ForJournald() if _stderr_is_journald() else _OneLine())
    logger = logging.getLogger("streamkws")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
