"""Follows a page from top to bottom, in the current folder, as a person would."""

import collections
import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pytest
import stand_ins
import yaml
import zmq
from manual import ROOT, shows
from rigs.daemon import read_until
from rigs.processes import PATIENCE_S, STREAMKWS, free_port, require

from streamkws import cli
from streamkws.client import Controller, Subscriber
from streamkws.settings.locations import DEFAULT_ENDPOINT

TOOLS = ("ffmpeg", "flite", "sox", "haproxy")
SERVERS = ("haproxy ", "python examples/")
LOCAL_SOURCES = ("microphone", "pipe", "file")
DESK = {"name": "desk", "type": "file", "path": "desk.wav", "loop": True, "profile": "desk"}


class Reader:
    def __init__(self, request):
        self._fixture = request.getfixturevalue
        self._start, self._capture = self._fixture("start"), self._fixture("capfd")
        self._ports = collections.defaultdict(free_port)
        self._names, self._servers, self._daemon = {}, [], None
        Path("config").mkdir()
        for path in (ROOT / "config").iterdir():
            Path("config", path.name).write_text(self._local(path.read_text()))

    def follow(self, example):
        stand_ins.provide(example.text)
        example = replace(example, text=self._local(example.text))
        if "file=" in example.kind:
            return self._save(Path(example.kind.partition("file=")[2]), example.text)
        ways = {
            "sh": self._command,
            "python": self._program,
            "yaml": self._configuration,
            "json event": self._event,
            "json request": self._request,
            "json replay": self._request,
        }
        assert example.kind in ways, "manual.py lists the kinds of example"
        self._capture.readouterr()
        printed = ways[example.kind](example)
        assert example.output is None or shows(example.output, printed), printed

    def finish(self):
        assert [server.process.args for server in self._servers if server.process.poll() is not None] == []
        self._stop_daemon()

    def _local(self, text):
        """Every address becomes loopback, and every port a free one."""
        text = re.sub(r"\b\d+\.\d+\.\d+\.\d+\b|\[::\]", "127.0.0.1", text)
        before_port = r"(127\.0\.0\.1:|listen: |metrics: |port )"
        return re.sub(rf"{before_port}(\d+)", lambda match: f"{match[1]}{self._ports[match[2]]}", text)

    def _save(self, path, text):
        if path.name == ".asoundrc":
            source = re.search(r'device "(.*)"', text)[1]
            module = ["module-remap-source", "master=desk.monitor", f"source_name={source}"]
            subprocess.run(["pactl", "load-module", *module], env=self._sound.env, check=True)
            path, text = path.expanduser(), path.expanduser().read_text() + text
        path.write_text(text, encoding="utf-8")

    def _command(self, example):
        program, *args = example.words
        if example.text.startswith(SERVERS):
            require(*{program}.intersection(TOOLS))
            server = self._start(*args, program=[sys.executable if program == "python" else program])
            return self._servers.append(server)
        if Path(program).name == "streamkws" and not {"|", ">"}.intersection(args):
            return self._streamkws(args, example.output)
        assert re.match(rf"(\w+=\S+ )?({'|'.join(TOOLS)}|streamkws) ", example.text), "list it in unrun.py"
        require(*set(TOOLS).intersection(example.words))
        script = f'streamkws() {{ {shlex.join(STREAMKWS)} "$@"; }}; {example.text}'
        status = subprocess.call(["bash", "-o", "pipefail", "-c", script], timeout=PATIENCE_S)
        return self._printed(status, example.output)

    def _streamkws(self, args, output):
        match args:
            case ["serve", "--config", path]:
                return self._serve(Path(path))
            case ["subscribe", *_]:
                self._need_daemon()
                return _read(self._start(*args, self._local(DEFAULT_ENDPOINT)), output or "{...}")
            case ["listen", *_]:
                return self._listen(args)
            case ["doctor", *_]:
                return self._answer(args, {"say a sentence": (stand_ins.TALK, 1)})
            case ["enroll", phrase, "--profile", _]:
                takes = enumerate(stand_ins.TAKE_SPEEDS, 1)
                return self._answer(args, {f"({number} of 3)": (phrase, speed) for number, speed in takes})
            case ["devices", *_]:
                return self._answer(args, {})
            case ["ctl", *_]:
                self._need_daemon()
            case ["train", *_]:
                if "gaussian" not in args:
                    pytest.importorskip("torch", reason="needs the train extra")
                args = [*args, "--only", "prepare"]  # the later steps take hours
        return self._printed(cli.run(args), output)

    def _printed(self, status, output):
        out, err = self._capture.readouterr()
        assert status == int("streamkws: error:" in (output or "")), err
        return err + out

    @cached_property
    def _sound(self):
        server = self._fixture("sound_server")
        server.plug_in("USB", 1)
        for name, value in server.env.items():
            self._fixture("monkeypatch").setenv(name, value)
        return server

    def _listen(self, args):
        phrase, sound = args[args.index("-k") + 1], self._sound
        listen = self._start(*args)
        listen.log.wait_for("listening on")
        sound.say("desk", "USB", clip=stand_ins.speech("said.wav", phrase))
        printed = listen.out.wait_for(phrase)
        assert listen.stop() == 0
        return printed

    def _answer(self, args, prompts):
        """Runs a command that uses the microphone, and speaks at each of its prompts."""
        command = self._start(*args, env=self._sound.env)
        for prompt, (text, speed) in prompts.items():
            command.log.wait_for(prompt)
            self._sound.say("desk", clip=stand_ins.speech("said.wav", text, speed))
        assert command.wait() == 0, [*command.log.seen, *command.out]
        return "\n".join([*command.log.seen, *command.out])

    def _configuration(self, example):
        Path("example.yaml").write_text(example.text, encoding="utf-8")
        self._serve(Path("example.yaml"))

    def _serve(self, path):
        """It adds what a part of a configuration lacks, and free ports in place of the default ones."""
        self._stop_daemon()
        stand_ins.speech(DESK["path"], "hey computer")
        config = {"keywords": ["hey computer"], "sources": [DESK], "max_load": 100}
        config |= yaml.safe_load(path.read_text(encoding="utf-8"))
        config["events"] = {"publish": self._local(DEFAULT_ENDPOINT)} | config.get("events", {})
        for source in config["sources"]:
            if source["type"] not in LOCAL_SOURCES:
                source.setdefault("listen", free_port())
        path.write_text(json.dumps(config))
        microphones = [source["name"] for source in config["sources"] if source["type"] == "microphone"]
        self._daemon = self._start("serve", "--config", path, env=self._sound.env if microphones else None)
        self._daemon.log.wait_for("publishing on")
        for name in microphones:
            self._daemon.log.wait_for(f"{name}: listening on", from_start=True)

    def _need_daemon(self):
        if not self._daemon:
            Path("desk.yaml").write_text("{}")
            self._serve(Path("desk.yaml"))

    def _stop_daemon(self):
        if self._daemon:
            assert self._daemon.stop() == 0, (self._daemon.process.returncode, self._daemon.log.seen)

    def _program(self, example):
        if "streamkws.client" not in example.text:
            exec(compile(example.text, example.where, "exec"), self._names)
            return self._printed(0, example.output)
        self._need_daemon()
        program = self._start("-u", "-c", example.text, program=[sys.executable])
        os.write(program.process.stdin.fileno(), b"y\n")
        return _read(program, example.output)

    def _detection(self):
        self._need_daemon()
        with Subscriber(self._local(DEFAULT_ENDPOINT), past_s=PATIENCE_S) as events:
            return read_until(events, [], "detection")

    def _event(self, example):
        assert _shape(json.loads(example.text)) == _shape(self._detection())

    def _request(self, example):
        self._need_daemon()
        request, endpoint = json.loads(example.text), Controller().endpoint
        if example.kind == "json replay":
            event = self._detection()
            request["run"], endpoint = event["run"], event["replay"]
        with zmq.Context.instance().socket(zmq.REQ) as socket:
            socket.linger, socket.rcvtimeo = 0, 1000 * PATIENCE_S
            socket.connect(endpoint)
            socket.send_json(request)
            return json.dumps(socket.recv_json())


def _read(command, output):
    """What an endless command has printed, once that holds `output`."""
    for _ in command.out:
        if shows(output, printed := "\n".join(command.out.seen)):
            command.close()
            return printed
        assert len(command.out.seen) < 5, printed
    pytest.fail("\n".join([*command.out.seen, *command.log]))


def _shape(value):
    if isinstance(value, dict):
        return {name: _shape(each) for name, each in value.items()}
    return [_shape(value[0])] if isinstance(value, list) else type(value)
