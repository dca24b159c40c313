"""Recordings with transcripts or time labels, in the layouts that people keep them in."""

from streamkws.corpora.faults import BadRows
from streamkws.corpora.layouts import read_corpus
from streamkws.corpora.sound import Sound, sounds_of
from streamkws.corpora.utterance import Label, Utterance, by_file

__all__ = ["BadRows", "Label", "Sound", "Utterance", "by_file", "read_corpus", "sounds_of"]
