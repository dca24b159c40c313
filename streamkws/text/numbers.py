"""Lists the ways in which people read a number aloud in English, the usual one first."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

MAX_CARDINAL_DIGITS = 12

# The unit, its plural, and the same for its hundredth.
CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "¥": ("yen", "yen", "sen", "sen"),
}
_DENOMINATORS = {2: [("half", "halves")], 4: [("quarter", "quarters"), ("fourth", "fourths")]}


@cache
def engine(language: str) -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine  # slow to load, and most keywords have no digits

    return RbnfEngine.for_language(language)


def _spell_out(number: int, *rules: str) -> list[str]:
    texts = (engine("en").format_number(number, ruleset_names=[f"spellout-{rule}"]).text for rule in rules)
    return list(dict.fromkeys(" ".join(re.findall("[a-z]+", text)) for text in texts))


def digit_by_digit(digits: str) -> list[str]:
    words = " ".join(_spell_out(int(digit), "cardinal")[0] for digit in digits)
    return list(dict.fromkeys([words, words.replace("zero", "oh")]))


def quantity(written: str) -> list[str]:
    """Reads an amount of something, such as "150", "1,500" or "3.5"."""
    whole, point, decimals = written.replace(",", "").partition(".")
    if point:
        heads = quantity(whole) if whole.strip("0") else ["zero", "", "oh"]
        tails = digit_by_digit(decimals)
        if len(decimals) == 2 and decimals[0] != "0":
            tails += quantity(decimals)
        return [f"{head} point {tail}".strip() for head in heads for tail in tails]
    if len(whole) > MAX_CARDINAL_DIGITS:
        return digit_by_digit(whole)
    number = int(whole)
    readings = _spell_out(number, "cardinal", "cardinal-verbose")
    leading_one = re.compile("^one (?=hundred|(thousand|million|billion)$)")
    readings += [leading_one.sub("a ", reading) for reading in readings if leading_one.match(reading)]
    if 1000 < number < 10_000 and number % 100 == 0 and number % 1000:
        readings.insert(0, f"{quantity(str(number // 100))[0]} hundred")
    return readings


def bare(written: str) -> list[str]:
    """Reads a number with no unit, which may also be a year, a room, a model or a telephone number."""
    if written == "0":
        return digit_by_digit(written)
    if not written.isdigit() or (len(written) <= 2 and written[0] != "0"):
        return quantity(written)
    digits = digit_by_digit(written)
    doubled = [re.sub(r"\b(\w+) \1\b", r"double \1", reading) for reading in digits]
    if written[0] == "0":
        return list(dict.fromkeys([*digits, *doubled]))
    if len(written) > 4:
        return list(dict.fromkeys([*digits, *quantity(written), *doubled]))
    if written.endswith("00"):
        return [*quantity(written), *digits]
    pairs = f"{quantity(written[:-2])[0]} {_last_pair(written[-2:])}"
    if written[1:3] == "00":
        return [*quantity(written), pairs, *digits]
    return [pairs, *digits, *quantity(written)]


def _last_pair(digits: str) -> str:
    return ("oh " if digits[0] == "0" else "") + quantity(digits)[0]


def telephone(written: str) -> list[str]:
    """Reads groups of digits between hyphens, digit by digit or each group in its usual way."""
    groups = written.split("-")
    grouped = " ".join(bare(group)[0] for group in groups)
    hundreds = " ".join((bare if group.endswith("00") else digit_by_digit)(group)[0] for group in groups)
    return list(dict.fromkeys([*digit_by_digit("".join(groups)), hundreds, grouped]))


def ordinal(written: str) -> list[str]:
    return _spell_out(int(written.replace(",", "")), "ordinal", "ordinal-verbose")


def fraction(numerator: str, denominator: str) -> list[str]:
    """Reads a proper fraction with a small denominator. Anything else, such as "24/7", gets no reading."""
    above, below = int(numerator), int(denominator)
    if not 0 < above < below <= 16:
        return []
    names = _DENOMINATORS.get(below) or [(name, f"{name}s") for name in ordinal(denominator)]
    if above > 1:
        return [f"{quantity(numerator)[0]} {plural}" for _, plural in names]
    article = "an" if below in (8, 11) else "a"
    return [f"{count} {name}".strip() for name, _ in names for count in ("one", article, "")]


def clock(hours: str, minutes: str) -> list[str]:
    hour = quantity(hours)[0]
    if minutes == "00":
        return [f"{hour} o'clock", hour, f"{hour} hundred"]
    readings = [f"{hour} {_last_pair(minutes)}"]
    if minutes in ("15", "30"):
        readings.append(f"{'quarter' if minutes == '15' else 'half'} past {hour}")
    return readings


def money(sign: str, written: str, scale: str) -> list[str]:
    """Reads an amount of money. `scale` is empty or a word such as "million"."""
    unit, units, cent, cents = CURRENCIES[sign]
    whole, _, decimals = written.partition(".")
    if scale or len(decimals) not in (0, 2):
        return [f"{amount} {scale}".strip() + f" {units}" for amount in quantity(written)]
    large = counted(whole or "0", unit, units)
    if not decimals.strip("0"):
        return large
    small = counted(decimals, cent, cents)[0]
    if not whole.strip("0"):
        return [small]
    pair = _last_pair(decimals)
    short = [f"{amount} {pair}" for amount in quantity(whole)]
    return short + [f"{head} {tail}" for head in large for tail in (f"and {small}", small, pair)]


def counted(written: str, singular: str, plural: str) -> list[str]:
    if written.lstrip("0") == "1":
        return [f"one {singular}", f"a {singular}"]
    return [f"{amount} {plural}" for amount in quantity(written)]
