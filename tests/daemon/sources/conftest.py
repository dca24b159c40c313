"""Fixtures for testing a source apart from the daemon."""

from contextlib import ExitStack, closing

import pytest
from rigs.sources import Running


@pytest.fixture
def run_source(tmp_path):
    """Runs the source with this entry until the test ends."""
    with ExitStack() as stack:
        yield lambda **entry: stack.enter_context(closing(Running(tmp_path, **entry)))
