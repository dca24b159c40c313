"""The rules that a lexicon's header names."""

from streamkws.errors import InputError
from streamkws.text.english import English
from streamkws.text.language import Language
from streamkws.text.lexicon import ENGLISH, MANDARIN, PLAIN, Lexicon
from streamkws.text.mandarin import Mandarin

_LANGUAGES = {ENGLISH: English, MANDARIN: Mandarin, PLAIN: Language}


def language_of(lexicon: Lexicon) -> Language:
    if lexicon.rules not in _LANGUAGES:
        raise InputError(
            f'{lexicon.folder}: the lexicon\'s rules "{lexicon.rules}" are not known; upgrade streamkws'
        )
    return _LANGUAGES[lexicon.rules](lexicon)
