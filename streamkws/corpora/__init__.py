"""Reads recordings with transcripts or time labels, in the layouts that people keep them in."""

from streamkws.corpora.faults import BadRows
from streamkws.corpora.layouts import read_corpus
from streamkws.corpora.sound import UtteranceAudio, channels_of, sounds_of
from streamkws.corpora.utterance import Label, RecordingSide, Utterance, by_file

__all__ = [
    "BadRows",
    "Label",
    "RecordingSide",
    "Utterance",
    "UtteranceAudio",
    "by_file",
    "channels_of",
    "read_corpus",
    "sounds_of",
]
