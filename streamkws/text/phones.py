"""Defines CMUdict's ARPAbet phone set, and parses pronunciations that are typed in it."""

from streamkws.errors import InputError

Phones = tuple[str, ...]  # one word; every vowel ends in a stress digit

VOWELS = ("AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW")
CONSONANTS = (
    *("B", "CH", "D", "DH", "F", "G", "HH", "JH", "K", "L", "M", "N"),
    *("NG", "P", "R", "S", "SH", "T", "TH", "V", "W", "Y", "Z", "ZH"),
)
SYMBOLS = CONSONANTS + tuple(vowel + stress for vowel in VOWELS for stress in "012")

# The higher the number, the less likely the vowel is to carry the stress of its word.
_OFTEN_WEAK = {"OW": 1, "UW": 1, "IH": 2, "IY": 2, "ER": 3, "AH": 3}


def unstressed(phones: Phones) -> Phones:
    """Returns the phones without the digit that marks a stress or a tone, in any language."""
    return tuple(phone[:-1] if len(phone) > 1 and phone[-1] in "0123456789" else phone for phone in phones)


def split(typed: str, example: str) -> tuple[Phones, ...]:
    words = tuple(tuple(word.split()) for word in typed.split("|"))
    if not all(words):
        raise InputError(f'a word in "phones" is empty; write phones such as "{example}"')
    return words


def parse(text: str) -> tuple[Phones, ...]:
    """Reads typed ARPAbet, in any case, with or without stress, and with "|" between words."""
    words = split(text.upper(), example="HH EY1 | DH EH1 R")
    unknown = [phone for word in words for phone in word if phone not in SYMBOLS + VOWELS]
    if unknown:
        raise InputError(
            f"unknown phone {', '.join(map(repr, dict.fromkeys(unknown)))}; put spaces between phones,"
            f" and use {' '.join(CONSONANTS)} and, with an optional stress of 0, 1 or 2, {' '.join(VOWELS)}"
        )
    return tuple(map(_with_stress, words))


def _with_stress(phones: Phones) -> Phones:
    """Gives each unmarked vowel its usual stress, and the word a primary stress if it lacks one."""
    unmarked = [index for index, phone in enumerate(phones) if phone in VOWELS]
    stress = {index: "0" if phones[index] in _OFTEN_WEAK else "2" for index in unmarked}
    if unmarked and not any(phone.endswith("1") for phone in phones):
        stress[min(unmarked, key=lambda index: _OFTEN_WEAK.get(phones[index], 0))] = "1"
    return tuple(phone + stress.get(index, "") for index, phone in enumerate(phones))
