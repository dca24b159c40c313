"""Settings and fixtures for the whole suite."""

import itertools
import os
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("rigs")

from rigs import demo  # noqa: E402
from rigs.daemon import Served  # noqa: E402
from rigs.processes import Command  # noqa: E402
from rigs.pulse import SoundServer  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

SLOW_FIXTURES = {"start", "serve", "sound_server", "whisper"}


def pytest_itemcollected(item):
    """A test is slow if it starts a process of the product's, a sound server or the verifier's download."""
    if SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.slow)


def _fail_a_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI=true allows no skip. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


@pytest.fixture(scope="session")
def demo_samples():
    """The demo clip as float32 at 16 kHz."""
    return demo.samples()


@pytest.fixture
def short_path():
    """A temporary folder whose path is short enough for Unix sockets."""
    with tempfile.TemporaryDirectory(prefix="kws") as folder:
        yield Path(folder)


@pytest.fixture
def start():
    """Starts `streamkws ARGS...` in a process of its own, which ends with the test."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(closing(Command(*args, **options)))


@pytest.fixture
def serve(short_path):
    """Starts `streamkws serve` on these sources and settings, and waits until it is ready."""
    numbers = itertools.count()
    with ExitStack() as stack:

        def serve(*sources, **settings):
            daemon = stack.enter_context(
                closing(Served(short_path / str(next(numbers)), sources, **settings))
            )
            daemon.log.wait_for("publishing on", from_start=True)
            return daemon

        yield serve


@pytest.fixture
def sound_server(short_path):
    with closing(SoundServer(short_path)) as server:
        server.start()
        yield server


@pytest.fixture(scope="session")
def whisper():
    """The folder of Whisper's weights, which are downloaded once, as for a user."""
    from streamkws.verifier import fetch

    try:
        return Path(os.environ.get(fetch.FOLDER_VARIABLE) or fetch.download().parent)
    except fetch.InputError as error:
        pytest.skip(str(error))
