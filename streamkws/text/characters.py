"""Folds typed text into ASCII letters, digits, punctuation and the symbols that have a reading."""

import unicodedata

from streamkws.errors import InputError

_SYMBOLS = "&+=@%#*/$€£¥¢°\N{MULTIPLICATION SIGN}÷"
_PUNCTUATION = ".,:'-"
_ACCENTS_AND_INVISIBLES = ("Mn", "Me", "Cf")
_NOT_SILENT = "§¶‰‱\N{COMBINING LONG SOLIDUS OVERLAY}"  # the last is the stroke of "≠"

# What Unicode's own decomposition leaves alone, or would turn into something that is said differently.
_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "ħ": "h"}
_APOSTROPHES = (
    "`\N{ACUTE ACCENT}\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}\N{PRIME}"
    "\N{MODIFIER LETTER APOSTROPHE}\N{MODIFIER LETTER TURNED COMMA}"
)
_BEFORE_DECOMPOSING = {
    **dict.fromkeys(_APOSTROPHES, "'"),
    **dict.fromkeys("™®©℠\N{ZERO WIDTH SPACE}", " "),
    **{fraction: f" {fraction} " for fraction in "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"},
    "²": " squared ",
    "³": " cubed ",
}
_AFTER_DECOMPOSING = {
    **{letter.upper(): plain.upper() for letter, plain in _LETTERS.items() if letter != "ß"},
    **_LETTERS,
    "\N{LATIN CAPITAL LETTER SHARP S}": "SS",
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",
    "\N{FRACTION SLASH}": "/",
    **dict.fromkeys("\N{HYPHEN}\N{EN DASH}\N{MINUS SIGN}", "-"),
}


def fold(text: str) -> str:
    """Strips accents and silent punctuation, and keeps case. A character with no reading is refused."""
    return " ".join("".join(map(_fold_character, text)).split())


def _fold_character(typed: str) -> str:
    folded = ""
    for character in unicodedata.normalize("NFKD", _BEFORE_DECOMPOSING.get(typed, typed)):
        category = unicodedata.category(character)
        if (character.isascii() and character.isalnum()) or character in _SYMBOLS + _PUNCTUATION:
            folded += character
        elif character in _AFTER_DECOMPOSING:
            folded += _AFTER_DECOMPOSING[character]
        elif character.isspace() or (category.startswith("P") and character not in _NOT_SILENT):
            folded += " "
        elif category not in _ACCENTS_AND_INVISIBLES or character in _NOT_SILENT:
            name = unicodedata.name(typed, f"U+{ord(typed):04X}").lower()
            mandarin = "for Mandarin give --language zh, or else " if name.startswith("cjk") else ""
            raise InputError(
                f'{typed!r} ({name}) has no English reading; {mandarin}write the words under "sounds_like"'
            )
    return folded
