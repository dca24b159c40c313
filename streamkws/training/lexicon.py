"""Build a model folder's lexicon from a checkout of CMUdict."""

import argparse
import re
import shutil
from collections import defaultdict
from pathlib import Path

from streamkws.text.lexicon import ENGLISH, write_lexicon
from streamkws.text.phones import SYMBOLS, Phones


def build(cmudict: Path, folder: Path) -> None:
    """Write the lexicon and CMUdict's licence into `folder`."""
    source = cmudict / "cmudict.dict"
    entries: dict[str, list[Phones]] = defaultdict(list)
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        name, *phones = line.partition(" #")[0].split()
        if not phones or not set(phones) <= set(SYMBOLS):
            raise ValueError(f"{source}:{number}: expected a word and ARPAbet phones with stress")
        entries[re.sub(r"\(\d+\)$", "", name)].append(tuple(phones))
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
