"""The Python API. Each case has a process of its own, and only its calls are timed."""

import functools
import json
import sys
import time
from pathlib import Path

import soundfile

BLOCK_S, STREAMS = 0.08, 20
LONG_LIST_S = 300  # at every size, since the list is what grows


def case(action, inputs, *, many=False):
    from timing.cost import measured

    keywords = inputs.listed(inputs.many_keywords if many else inputs.keywords)
    recording = inputs.recording("part.wav", LONG_LIST_S) if many else inputs.recording()
    cost, output = measured(sys.executable, "-P", __file__, action, keywords, recording)
    return cost._replace(wall_s=0, **json.loads(output))


def main(action, keywords, recording):
    from streamkws import Spotter, feed_together

    phrases = Path(keywords).read_text().splitlines()
    first = Spotter(phrases[:1], verifier="off")  # loads the model and the kernels
    began_s = time.process_time()
    spotter = Spotter(phrases, verifier="on" if action == "verify" else "off")
    if action == "make":
        spotter.adopt(first.stream())
        return {"cpu_s": time.process_time() - began_s}
    with soundfile.SoundFile(recording) as audio:
        count = STREAMS if action == "together" else 1
        streams = [spotter.stream(audio.samplerate, adapt=action == "adapt") for _ in range(count)]
        cpu_s = n_found = 0
        for block in audio.blocks(
            round(BLOCK_S * audio.samplerate), frames=audio.frames // count, dtype="int16"
        ):
            began_s = time.process_time()
            n_found += sum(map(len, feed_together(dict.fromkeys(streams, block)).values()))
            cpu_s += time.process_time() - began_s
        if not n_found + len(streams[0].finish()):
            sys.exit("no keyword was found")
        return {"cpu_s": cpu_s, "audio_s": audio.frames / audio.samplerate}


CASES = {
    "api, Spotter of a long list": functools.partial(case, "make", many=True),
    "api, long list, feed": functools.partial(case, "feed", many=True),
    "api, feed": functools.partial(case, "feed"),
    "api, feed, verifier": functools.partial(case, "verify"),
    "api, feed, adapting": functools.partial(case, "adapt"),
    "api, feed_together": functools.partial(case, "together"),
}

if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
