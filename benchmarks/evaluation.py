"""The CPU time and peak memory of `streamkws evaluate` on ever longer audio with one transcript.

    python benchmarks/evaluation.py RECORDINGS KEYWORDS MINUTES...

The transcribed recordings, which must share one sample rate, are joined into a single file of each length.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import soundfile

from streamkws.corpora import read_corpus, sounds_of


def join(utterances, minutes, folder):
    texts, rate = [], soundfile.info(utterances[0].audio).samplerate
    with soundfile.SoundFile(folder / "long.wav", "w", rate, 1) as joined:
        for sound in itertools.chain.from_iterable(map(sounds_of, itertools.repeat(utterances))):
            if joined.frames >= minutes * 60 * rate:
                break
            texts += sound.utterance.text.split()
            for chunk in sound.chunks:
                joined.write(chunk)
    (folder / "long.tsv").write_text(f"audio\ttext\nlong.wav\t{' '.join(texts)}\n", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("keywords")
    parser.add_argument("minutes", nargs="+", type=float)
    args = parser.parse_args()
    utterances = read_corpus(args.recordings)
    print("minutes\tCPU, s\tpeak memory, MB")
    for minutes in args.minutes:
        with tempfile.TemporaryDirectory() as scratch:
            join(utterances, minutes, Path(scratch))
            options = [f"{scratch}/long.tsv", "--keywords", args.keywords, "--output", scratch]
            command = [sys.executable, "-m", "streamkws", "evaluate", *options]
            _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit("the evaluation failed")
        print(f"{minutes:g}\t{used.ru_utime + used.ru_stime:.1f}\t{used.ru_maxrss / 1024:.0f}", flush=True)


if __name__ == "__main__":
    main()
