"""Cuts folded English text into pieces, and gives the words that each piece may be read as."""

import re
from collections.abc import Callable, Iterator

from streamkws.text import numbers

Readings = list[str]  # of one piece, the usual one first; words are separated by spaces, and "" is silence

_SYMBOLS = {
    "&": ["and"],
    "+": ["plus"],
    "=": ["equals"],
    "@": ["at"],
    "%": ["percent"],
    "#": ["hashtag", "hash", "pound"],
    "*": ["star", "times", ""],
    "/": ["", "slash"],
    "¢": ["cents", "cent"],
    "°": ["degrees", "degree"],
    "\N{MULTIPLICATION SIGN}": ["times", "by"],
    "÷": ["divided by"],
    **{sign: [names[0], names[1]] for sign, names in numbers.CURRENCIES.items()},
}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_UNITS = {
    **{"mm": "millimeter", "cm": "centimeter", "km": "kilometer", "mg": "milligram", "kg": "kilogram"},
    **{"ml": "milliliter", "lb": "pound", "lbs": "pound", "oz": "ounce", "mb": "megabyte", "gb": "gigabyte"},
    **{"sec": "second", "secs": "second", "min": "minute", "mins": "minute", "hr": "hour", "hrs": "hour"},
}
_ROMAN_UNITS = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
_ROMAN = {"X" * (n // 10) + _ROMAN_UNITS[n % 10]: str(n) for n in range(2, 40) if n not in (5, 10)}

_INTEGER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
_AMOUNT = rf"(?:{_INTEGER}(?:\.\d+)?|(?<![\w.])\.\d+)"
_CURRENCY = f"[{''.join(numbers.CURRENCIES)}]"
_END = "(?![a-z])"


def _money(sign: str, amount: str, scale: str) -> list[Readings]:
    return [numbers.money(sign, amount, _SCALES.get(scale.lower(), scale.lower()))]


def _measure(amount: str, unit: str) -> list[Readings]:
    name = _UNITS[unit.lower()]
    return [numbers.quantity(amount), [f"{name}s", name, unit]]


def _version(written: str) -> list[Readings]:
    return [piece for part in written.split(".") for piece in (["point", "dot", ""], numbers.bare(part))][1:]


def _mixed_number(whole: str, above: str, below: str) -> list[Readings]:
    if fractions := numbers.fraction(above, below):
        return [numbers.quantity(whole), ["and", ""], fractions]
    return [numbers.bare(whole), *_ratio(above, below)]


def _ratio(above: str, below: str) -> list[Readings]:
    first, second = numbers.bare(above)[0], numbers.bare(below)[0]
    plain = [first + link + second for link in (" ", " slash ", " over ", " out of ")]
    return [numbers.fraction(above, below) + plain]


def _dotted(letters: str, ending: str) -> list[Readings]:
    dotted = [f"{letter}." for letter in letters.lower() if letter != "."]
    return [[" ".join(dotted) + ("'s" if ending else "")]]


def _label(letters: str) -> list[Readings]:
    """Reads a few letters next to digits or an ampersand, as in "A4", "ps5" or "AT&T"."""
    spelt = _dotted(letters, "")[0]
    return [spelt if len(letters) == 1 else [letters, *spelt]]


def _roman(numeral: str) -> list[Readings]:
    number = _ROMAN[numeral]
    return [[*numbers.quantity(number), f"the {numbers.ordinal(number)[0]}", *_dotted(numeral, "")[0]]]


# The first pattern that matches wins, and its groups are the arguments of its reader.
_RULES: list[tuple[str, Callable[..., list[Readings]]]] = [
    (rf"({_CURRENCY}) ?({_AMOUNT})(?: ?(thousand|[mb]illion|trillion|bn|[kmb]){_END})?", _money),
    (rf"({_AMOUNT}) ?({_CURRENCY})(?! ?\d)", lambda amount, sign: _money(sign, amount, "")),
    (r"(\d\d?):([0-5]\d)(?!\d)", lambda hours, minutes: [numbers.clock(hours, minutes)]),
    (r"(\d+(?:\.\d+){2,})", _version),
    (r"((?:\d{1,3}-){0,2}\d{3}-\d{4})(?!\d)", lambda number: [numbers.telephone(number)]),
    (r"(\d+) (\d)/(\d\d?)(?![\d/])", _mixed_number),
    (r"(\d+)/(\d+)(?![\d/])", _ratio),
    (rf"(\d{{1,3}}(?:,?\d{{3}}){{0,3}})(?:st|nd|rd|th){_END}", lambda number: [numbers.ordinal(number)]),
    (rf"(\d+)(?:'s|(?<=0)s){_END}", lambda number: [[f"{reading}'s" for reading in numbers.bare(number)]]),
    (rf"({_AMOUNT}) ?({'|'.join(_UNITS)}){_END}", _measure),
    (rf"({_AMOUNT})(?= ?[%°¢])", lambda amount: [numbers.quantity(amount)]),
    (rf"({_AMOUNT})", lambda number: [numbers.bare(number)]),
    (rf"(?:(?<=\d)|(?<=\d ))([ap]m){_END}", lambda letters: _dotted(letters, "")),
    (rf"(?<=\d)k{_END}", lambda: [["k.", "thousand"]]),
    (r"(?<=\d) ?x ?(?=\d)", lambda: [["by", "times", "x."]]),
    (rf"° ?c{_END}", lambda: [["degrees", "degree"], ["celsius", "c.", ""]]),
    (rf"° ?f{_END}", lambda: [["degrees", "degree"], ["fahrenheit", "f.", ""]]),
    (r"#(?= ?\d)", lambda: [["number", "hash", "pound"]]),
    (r"no\.(?= ?\d)", lambda: [["number", "no"]]),
    (r"(?<=[a-z])#", lambda: [["sharp"]]),
    (rf"(?<![^ ])-(?={_CURRENCY}?\.?\d)", lambda: [["minus", "negative"]]),
    (r"(?<=\d)-(?=\d)", lambda: [["", "to"]]),
    (r"(?<=\w)\.(?=[a-z])|(?<![^ ])\.(?=[a-z])", lambda: [["dot", ""]]),
    (rf"([a-z](?:\.[a-z])+)(?:\.?('s)|{_END}\.?)", _dotted),
    (r"([a-z]{1,3}(?=\d)|(?<=\d)[a-z]{1,3}(?![a-z']))", _label),
    (r"([a-z]{1,2}(?=&)|(?<=&)[a-z]{1,2}(?![a-z']))", _label),
    (rf"(?<=[a-z] )((?-i:{'|'.join(_ROMAN)}))(?![a-z'-])", _roman),
    (rf"vs{_END}\.?", lambda: [["versus", "v. s."]]),
    (r"('?[a-z]+(?:['-][a-z]+)*(?:'|\.(?= ))?)", lambda word: [[word]]),
    (f"([{''.join(_SYMBOLS)}])", lambda symbol: [_SYMBOLS[symbol]]),
    ("[ .,:'-]", lambda: []),
]


def read(folded: str) -> Iterator[Readings]:
    """Yields the readings of each piece. Words keep their case, and a letter to be spelt is written "a."."""
    position = 0
    while position < len(folded):
        matches = ((re.compile(pattern, re.I).match(folded, position), reader) for pattern, reader in _RULES)
        match, reader = next((match, reader) for match, reader in matches if match)
        yield from reader(*match.groups(""))
        position = match.end()
