"""Recordings with transcripts or time labels, in the layouts that people keep them in."""

from streamkws.corpora.faults import BadRows
from streamkws.corpora.layouts import read_corpus
from streamkws.corpora.sound import Sound, channels_of, sounds_of
from streamkws.corpora.utterance import Label, Side, Utterance, by_file

__all__ = [
    "BadRows",
    "Label",
    "Side",
    "Sound",
    "Utterance",
    "by_file",
    "channels_of",
    "read_corpus",
    "sounds_of",
]
