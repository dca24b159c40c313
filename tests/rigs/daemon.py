"""A real daemon, with a subscriber and a controller attached, and calls to it."""

import functools
import json
import signal
import socket
import sys
import time
import urllib.error
import urllib.request
import uuid

import numpy as np

from rigs import demo, wire
from rigs.processes import PATIENCE_S, STREAMKWS, Command, free_endpoint, free_port
from streamkws.client import Controller, Subscriber


def audiosocket(name="pbx", **more):
    return {"name": name, "type": "audiosocket", "listen": free_port(), **more}


def configuration(sources, events=(), **settings):
    """It spots the demo's keywords without the verifier, and a busy test machine does not make it refuse."""
    defaults = {"keywords": [*demo.SPANS], "verifier": "off", "state_dir": "state", "max_load": 100}
    events = {"publish": free_endpoint(), **dict(events)}
    return {**defaults, "sources": list(sources), "events": events, **settings}


def after_shell(command):
    """The `program` that runs streamkws after a shell's command, such as one that sets a limit."""
    return "sh", "-c", f'{command}; exec "$@"', "sh", *STREAMKWS


def hastened(module, **constants):
    """The `program` that runs streamkws with shorter waits in this module of the daemon."""
    script = f"import sys, streamkws.cli, streamkws.daemon.{module} as m; vars(m).update({constants})"
    return sys.executable, "-c", f"{script}; sys.exit(streamkws.cli.main())"


def get(port, path):
    """The status and the text of the metrics' answer."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE_S) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""


class Served(Command):
    """`settings` are the top-level keys of its configuration."""

    def __init__(self, folder, sources, env=None, program=STREAMKWS, **settings):
        folder.mkdir(exist_ok=True)
        self.path, self.state = folder / "c.yaml", folder / "state"
        self.config = configuration(sources, **settings)
        self.rewrite()
        self.endpoint = self.config["events"]["publish"]
        self.events, self.seen = Subscriber(self.endpoint), []
        self.ask = Controller(f"ipc://{self.state}/control", timeout_s=PATIENCE_S).ask
        self._start = functools.partial(
            super().__init__, "serve", "--config", self.path, env=env, program=program
        )
        self._start()

    def rewrite(self, **changes):
        self.config |= changes
        self.path.write_text(json.dumps(self.config, indent=1))

    def restart(self, number=signal.SIGTERM):
        """Stops it with this signal, and starts it on the configuration as that is now."""
        self.stop(number)
        super().close()
        self._start()
        self.log.wait_for("publishing on")

    def until(self, kind, **fields):
        """Reads events up to the next of this type and with these fields, and returns that one."""
        return read_until(self.events, self.seen, kind, **fields)

    def heard(self, **fields):
        """The detections so far that have these fields."""
        return matching(self.seen, "detection", **fields)

    def call(self, source=0, identity=None):
        return Call(self.config["sources"][source]["listen"], identity)

    def close(self):
        self.events.close()
        super().close()


def matching(events, kind, **fields):
    return [event for event in events if event.items() >= {"type": kind, **fields}.items()]


def read_until(subscriber, seen, kind, **fields):
    deadline_s = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline_s and (event := subscriber.receive(PATIENCE_S)):
        seen.append(event)
        if matching([event], kind, **fields):
            return event
    raise AssertionError(f"no {kind} with {fields} came after {seen[-10:]}")


class Call:
    """An AudioSocket call at 16 kHz, which sends as fast as the daemon reads."""

    def __init__(self, port, identity=None):
        self.id = identity or str(uuid.uuid4())
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
        self._send(0x01, uuid.UUID(self.id).bytes)

    def say(self, samples):
        data = np.round(samples * 32768).astype("<i2").tobytes()
        for at in range(0, len(data), 6400):
            self._send(0x12, data[at : at + 6400])
        return self

    def press(self, digits):
        for digit in digits:
            self._send(0x03, digit.encode())
        return self

    def hang_up(self):
        with self.socket:
            self._send(0x00, b"")
        return self

    def _send(self, kind, payload):
        self.socket.sendall(wire.audiosocket(kind, payload))
