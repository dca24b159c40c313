"""The one exception that users are meant to see, and ways to say in it where the trouble lies."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad audio, keyword, configuration or model. The message is one line: what, where, and what to do."""


@contextmanager
def os_errors_of(subject: object) -> Iterator[None]:
    """Turns an OSError into an InputError that names its subject and its cause."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{subject}: {error.strerror}") from error


@contextmanager
def located_at(place: object) -> Iterator[None]:
    """Puts the place, such as a file or a keyword, before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
