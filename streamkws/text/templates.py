"""Search operators and template syntax, which would otherwise be read out, or dropped as punctuation."""

import re
import unicodedata

from streamkws.errors import InputError
from streamkws.text.lexicon import Lexicon

_EACH = "give each wording as a keyword of its own"
_FIXED = "keep only the words that are always said, or give each wording as a keyword of its own"
_OPERATOR = re.compile(r"(?<=\S)\s+(OR|AND|NOT|NEAR(?:/\d+)?)\s+(?=\S)")
_SYNTAX = {
    r"\|+": f"does not combine phrases; {_EACH}",
    r"\[.*?\]|\{.*?\}|<.*?>|[][{}]": f"is not filled in or left out; {_FIXED}",
    r"(?<=[^\W\d_])\([^\W\d_]+\)": f"is not optional; {_EACH}",
    r"(?<=[^\W\d_]{2})\*|\*(?=[^\W\d_]{2})|\.[*+]|\\\S?|__+": f"is not a wildcard; {_FIXED}",
}


def refuse_templates(text: str, lexicon: Lexicon) -> None:
    """A word that the lexicon lists is a word, whatever its signs."""
    words = unicodedata.normalize("NFKC", text).split()
    plain = " ".join("x" if not word.isalnum() and lexicon.lookup(word.lower()) else word for word in words)
    for pattern, problem in _SYNTAX.items():
        if found := re.search(pattern, plain):
            raise InputError(f'"{found[0]}" {problem}')
    if (found := _OPERATOR.search(plain)) and not _OPERATOR.sub(" ", plain).isupper():
        raise InputError(
            f'"{found[1]}" does not combine phrases; {_EACH}, or write it in lower case if it is said'
        )
