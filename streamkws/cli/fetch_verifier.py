"""`streamkws fetch-verifier` gets the second stage's encoder ahead of time."""

from argparse import Namespace

from streamkws.cli.console import write_line
from streamkws.model.folder import Model, shipped_folder
from streamkws.verifier.cache import prepare


def run(args: Namespace) -> int:
    folder = args.model or shipped_folder(args.language)
    Model.load(folder)  # a mistyped folder would pass for one that leaves the encoder as it is
    write_line(str(prepare(folder)))
    return 0
