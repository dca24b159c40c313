"""Build a model folder's lexicon from a checkout of CMUdict."""

import argparse
import shutil
from pathlib import Path

from streamkws.errors import InputError
from streamkws.text.lexicon import ENGLISH, write_lexicon
from streamkws.text.phones import SYMBOLS
from streamkws.training.plain_lexicon import read_plain_lexicon


def build(cmudict: Path, folder: Path) -> None:
    """Write the lexicon and CMUdict's licence into `folder`."""
    source = cmudict / "cmudict.dict"
    entries = read_plain_lexicon(source)
    if odd := {phone for ways in entries.values() for way in ways for phone in way}.difference(SYMBOLS):
        raise InputError(f"{source}: expected ARPAbet phones with stress, not {', '.join(sorted(odd))}")
    write_lexicon(folder, entries, ENGLISH)
    shutil.copyfile(cmudict / "LICENSE", folder / "lexicon.LICENSE")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cmudict", type=Path, help="the folder that holds cmudict.dict and LICENSE")
    parser.add_argument("folder", type=Path, help="the model folder to write into")
    arguments = parser.parse_args()
    build(arguments.cmudict, arguments.folder)


if __name__ == "__main__":
    main()
