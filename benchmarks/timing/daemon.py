"""The daemon's sources and clients, and `listen`. Their times leave out the daemon's start."""

import contextlib
import io
import os
import signal
import socket
import tempfile
import uuid
from pathlib import Path

import soundfile
from rigs import wire
from rigs.daemon import Served
from rigs.processes import PATIENCE_S, Command, free_port
from websockets.sync.client import connect
from wyoming.audio import AudioChunk, AudioStop
from wyoming.event import write_event
from wyoming.wake import Detect

from timing import commands
from timing.cost import Failed, cost_so_far

RTP_CALL_S = 4  # RTP cannot be made to wait, so a call that is sent at once must fit the daemon's buffer


@contextlib.contextmanager
def serving(inputs, source, env=os.environ):
    keywords, env = [*inputs.keywords, inputs.unsaid], {**env, "TOKEN": wire.TWILIO_TOKEN}
    with tempfile.TemporaryDirectory(prefix="kws") as folder:
        daemon = Served(Path(folder), [{"name": "timed", **source}], env, keywords=keywords)
        with contextlib.closing(daemon):
            daemon.log.wait_for("publishing on")
            daemon.ask("status")
            yield daemon


def since(before, process, audio_s):
    now = cost_so_far(process)
    return now._replace(cpu_s=now.cpu_s - before.cpu_s, audio_s=audio_s)


def sent(send, kind, **keys):
    """`send` yields each stream's seconds once it has sent them."""

    def case(inputs):
        source = {"type": kind, **keys, **({} if kind == "pipe" else {"listen": free_port()})}
        with serving(inputs, source) as daemon:
            daemon.until("heartbeat")
            before, audio_s = cost_so_far(daemon.process), 0
            for seconds in send(inputs, daemon, ("127.0.0.1", source.get("listen"))):
                if abs((end := daemon.until("stream_end"))["decoded"] - seconds) > 0.1:
                    raise Failed(f"{kind}: of {seconds} s, not all was heard: {end}")
                audio_s += seconds
                daemon.seen.clear()
            return since(before, daemon.process, audio_s)

    return case


def packets(inputs, subtype, seconds=None, rate=8000):
    """Of 20 ms."""
    rest, size = b"", rate // 50 * (1 if subtype == "ULAW" else 2)
    for part in inputs.speech(seconds or inputs.size.audio_s, rate):
        soundfile.write(coded := io.BytesIO(), part, rate, subtype, "LITTLE", "RAW")
        whole = len(data := rest + coded.getvalue()) // size * size
        yield from wire.cut(data[:whole], size)
        rest = data[whole:]


def audiosocket(inputs, daemon, address):
    with socket.create_connection(address, PATIENCE_S) as call:
        call.sendall(wire.audiosocket(0x01, uuid.uuid4().bytes))
        for payload in packets(inputs, "PCM_16"):
            call.sendall(wire.audiosocket(0x10, payload))
        call.sendall(wire.audiosocket(0x00))
        yield inputs.size.audio_s


def rtp(inputs, daemon, address):
    payloads = packets(inputs, "ULAW", inputs.size.slow_s)
    for ssrc, call in enumerate(zip(*[payloads] * (50 * RTP_CALL_S), strict=False), 1):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for packet in wire.rtp_call(call, ssrc=ssrc):
                sender.sendto(packet, address)
            yield RTP_CALL_S


def twilio(inputs, daemon, address):
    headers = {"X-Twilio-Signature": wire.twilio_signature()}
    with connect("ws://{}:{}".format(*address), additional_headers=headers, proxy=None) as call:
        call.send(wire.twilio_start())
        for number, payload in enumerate(packets(inputs, "ULAW")):
            call.send(wire.twilio_media(number, payload))
        call.send(wire.TWILIO_STOP)
        yield inputs.size.audio_s


def wyoming(inputs, daemon, address):
    """It waits for a word that is never said, since a detection would end the search."""
    with socket.create_connection(address, PATIENCE_S) as client, client.makefile("wb") as file:
        write_event(Detect([inputs.unsaid]).event(), file)
        for payload in packets(inputs, "PCM_16", rate=16000):
            write_event(AudioChunk(16000, 2, 1, payload).event(), file)
        write_event(AudioStop().event(), file)
        yield inputs.size.audio_s


def pipe(inputs, daemon, address):
    with daemon.process.stdin as file:
        file.writelines(packets(inputs, "PCM_16", rate=16000))
    yield inputs.size.audio_s


def live_clip(inputs):
    return inputs.recording("live.wav", inputs.size.live_s)


def file(inputs):
    with serving(inputs, {"type": "file", "path": str(live_clip(inputs))}) as daemon:
        before = cost_so_far(daemon.process)
        while (end := daemon.events.receive(PATIENCE_S))["type"] != "stream_end":
            pass
        return since(before, daemon.process, end["decoded"])


def spoken_to(inputs, server, command):
    command.log.wait_for("listening on", from_start=True)
    before = cost_so_far(command.process)
    for _ in range(inputs.size.live_s // 6):
        server.say("desk", clip=inputs.recording("spoken.wav", 6))
    return since(before, command.process, inputs.size.live_s)


def microphone(inputs):
    with commands.sound_server() as server, serving(inputs, {"type": "microphone"}, server.env) as daemon:
        cost = spoken_to(inputs, server, daemon)
        daemon.until("detection")
        return cost


def listen(inputs):
    with (
        commands.sound_server() as server,
        contextlib.closing(
            Command("listen", *commands.keywords(inputs), "--json", env=server.env)
        ) as command,
    ):
        cost = spoken_to(inputs, server, command)
        command.next_json()
        command.stop(signal.SIGINT)
        return cost


def ctl(inputs, *action):
    """The client's time and the daemon's."""
    with serving(inputs, {"type": "audiosocket", "listen": free_port()}) as daemon:
        before = cost_so_far(daemon.process)
        cost = commands.run("ctl", "--config", daemon.path, *action)
        return cost._replace(cpu_s=cost.cpu_s + since(before, daemon.process, 0).cpu_s)


def subscribe(inputs):
    """With its own start, and one call's events."""
    with (
        serving(inputs, {"type": "audiosocket", "listen": (port := free_port())}) as daemon,
        contextlib.closing(Command("subscribe", daemon.endpoint)) as command,
    ):
        command.next_json()
        for _ in audiosocket(inputs, daemon, ("127.0.0.1", port)):
            command.out.wait_for('"stream_end"')
        return cost_so_far(command.process)


CASES = {
    "serve, audiosocket": sent(audiosocket, "audiosocket"),
    "serve, rtp": sent(rtp, "rtp", idle_s=0.3),
    "serve, twilio": sent(twilio, "twilio", url=wire.TWILIO_URL, auth_token_env="TOKEN"),
    "serve, wyoming": sent(wyoming, "wyoming"),
    "serve, pipe": sent(pipe, "pipe"),
    "serve, file": file,
    "serve, microphone": microphone,
    "listen": listen,
    "ctl status": lambda inputs: ctl(inputs, "status"),
    "ctl add": lambda inputs: ctl(inputs, "add", inputs.many_keywords[-1]),
    "ctl reload": lambda inputs: ctl(inputs, "reload"),
    "subscribe": subscribe,
}
