"""Holds one microphone open, as a child process of `microphone.py`.

It writes lines of JSON to standard output: {"name", "sample_rate"} once, then for each block
{"lost", "bytes"} followed by that many bytes of mono float32. {"error"} ends it.
Without arguments it writes only {"inputs"}.
"""

import json
import os
import sys
import threading
import time
from types import ModuleType

BLOCK_S = 0.04
DEVICE_BUFFER_S = 0.3  # how late this process may be scheduled before the device overflows


def send(payload: bytes = b"", **header: object) -> None:
    sys.stdout.buffer.write(json.dumps(header).encode() + b"\n" + payload)
    sys.stdout.buffer.flush()


def list_inputs(sounddevice: ModuleType) -> None:
    inputs = [
        {
            "name": each["name"],
            "system": sounddevice.query_hostapis(each["hostapi"])["name"],
            "channels": each["max_input_channels"],
            "sample_rate": round(each["default_samplerate"]),
            "is_default": each["index"] == sounddevice.default.device[0],
        }
        for each in sounddevice.query_devices()
        if each["max_input_channels"]
    ]
    send(inputs=inputs)


def record(sounddevice: ModuleType, device: str | None, channel: int) -> None:
    """Sends blocks until the device fails. `channel` counts from 1, and 0 asks the device for mono."""
    try:
        found = sounddevice.query_devices(device, "input")
    except (ValueError, sounddevice.PortAudioError) as error:
        names = [each["name"] for each in sounddevice.query_devices() if each["max_input_channels"]]
        problem = str(error).partition(":\n")[0] if device else "there is no default input device"
        send(error=f"{problem}; inputs: {', '.join(map(repr, names)) or 'none'}")
        return
    if channel > (available := found["max_input_channels"]):
        send(error=f"{found['name']!r} has no channel {channel}, only {available}")
        return
    # Asked for a single channel, a sound server would mix them all into it.
    channels = min(max(channel, 2), available) if channel else 1
    sample_rate = round(found["default_samplerate"])
    block_samples = round(BLOCK_S * sample_rate)
    try:
        stream = sounddevice.RawInputStream(
            sample_rate, block_samples, found["index"], channels, dtype="float32", latency=DEVICE_BUFFER_S
        )
        stream.start()
        send(name=found["name"], sample_rate=sample_rate)
        last_s = time.monotonic()
        while True:
            block, overflowed = stream.read(block_samples)
            now_s = time.monotonic()
            # PortAudio says that samples were lost, but not how many.
            lost = max(1, round((now_s - last_s) * sample_rate) - block_samples) if overflowed else 0
            last_s = now_s
            mono = memoryview(block).cast("f")[max(channel - 1, 0) :: channels].tobytes()
            send(mono, lost=lost, bytes=len(mono))
    except sounddevice.PortAudioError as error:
        send(error=str(error))


def exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(arguments: list[str]) -> None:
    try:
        import sounddevice
    except OSError as error:
        send(error=f"{error}; install it (on Debian and Ubuntu: apt install libportaudio2)")
        return
    except Exception as error:  # PortAudio's own, whose class comes with the import that failed
        send(error=str(error))
        return
    if arguments:
        record(sounddevice, arguments[0] or None, int(arguments[1]))
    else:
        list_inputs(sounddevice)


if __name__ == "__main__":
    threading.Thread(target=exit_with_parent, daemon=True).start()
    main(sys.argv[1:])
