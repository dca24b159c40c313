"""The command as a user runs it: in a process of its own."""

import contextlib
import itertools
import json
import queue
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time

import pytest

PATIENCE_S = 180  # only a failing test waits this long; a first run compiles its kernels
STREAMKWS = (sys.executable, "-m", "streamkws")


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"this test needs {', '.join(missing)}; .ci/run lists the packages")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def free_endpoint():
    return f"tcp://127.0.0.1:{free_port()}"


def eventually(condition):
    """The condition's first true value."""
    deadline_s = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def disk_full_after(n_bytes):
    """No file that this process writes can grow beyond this size."""
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


class Lines:
    """A pipe's lines as they come."""

    def __init__(self, pipe):
        self.seen = []
        self._queue = queue.Queue()
        threading.Thread(target=self._collect, args=(pipe,), daemon=True).start()

    def _collect(self, pipe):
        with pipe:
            for line in pipe:
                self._queue.put(line.decode().rstrip("\n"))
        self._queue.put(None)

    def __iter__(self):
        while True:
            try:
                line = self._queue.get(timeout=PATIENCE_S)
            except queue.Empty:
                pytest.fail(f"nothing more came after {self.seen}")
            if line is None:
                self._queue.put(None)
                return
            self.seen.append(line)
            yield line

    def wait_for(self, text, from_start=False):
        """The next line that holds `text`; with `from_start`, one that was read before will do."""
        for line in itertools.chain(self.seen if from_start else (), self):
            if text in line:
                return line
        pytest.fail(f"the output ended without {text!r}: {self.seen}")


class Command:
    def __init__(self, *args, env=None, program=STREAMKWS):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [*program, *map(str, args)], env=env, stdin=pipe, stdout=pipe, stderr=pipe
        )
        self.out = Lines(self.process.stdout)
        self.log = Lines(self.process.stderr)

    def next_json(self):
        return json.loads(self.out.wait_for("{"))

    def wait(self):
        """The exit status, once it has ended without a traceback."""
        list(self.log)
        assert not any("Traceback" in line for line in self.log.seen), self.log.seen
        return self.process.wait(PATIENCE_S)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()

    def close(self):
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
