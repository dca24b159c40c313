"""Turns the options that several commands share into a spotter's settings."""

import os
from argparse import Namespace

from streamkws.cli.arguments.common import QUOTES_HINT
from streamkws.errors import InputError
from streamkws.keyword import Keyword
from streamkws.settings.keywords import read_keywords, without_repeats
from streamkws.settings.spotting import SpotterSettings


def spotter_settings(args: Namespace) -> SpotterSettings:
    keywords = [Keyword(phrase, origin="-k") for phrase in args.phrases]
    for path in args.keyword_files:
        if not path.suffix and not os.path.exists(path):  # noqa: PTH110 (Path.exists can raise)
            raise InputError(f"{path}: no such file, which --keywords takes; {QUOTES_HINT}")
        keywords += read_keywords(path)
    if not keywords:
        raise InputError('no keywords; give -k "a phrase" or --keywords FILE')
    return SpotterSettings(
        without_repeats(keywords), args.fa_per_hour, args.verifier, args.language, args.model, args.commands
    )
