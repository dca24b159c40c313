"""The ways in which Mandarin reads a number aloud, the usual one first."""

import re

from streamkws.text.numbers import MAX_CARDINAL_DIGITS, engine

NUMBER = r"\d+(?:,\d{3})*(?::\d+|(?:\.\d+)?%?)"
_DIGITS = str.maketrans("0123456789", "零一二三四五六七八九")


def readings(written: str, following: str = "") -> list[str]:
    """In characters. `following` is the text after the number."""
    if written.endswith("%"):
        return [f"百分之{reading}" for reading in _amounts(written[:-1])[:1]]
    if ":" in written:
        hour, minute = written.replace(",", "").split(":")
        minutes = ("零" if minute[0] == "0" else "") + _amounts(minute)[0]
        endings = (
            [minutes, f"{minutes}分", *(["半"] if minute == "30" else [])] if minute.strip("0") else [""]
        )
        return [f"{_amounts(hour)[-1]}点{ending}" for ending in endings]
    if not written.isdigit() or (len(written) <= 2 and written[0] != "0"):
        return _amounts(written)
    digits = written.translate(_DIGITS)
    spelt = list(dict.fromkeys([digits, digits.replace("一", "幺")]))
    if written[0] == "0" or len(written) > MAX_CARDINAL_DIGITS:
        return spelt
    is_year = len(written) == 4 and following.startswith("年")
    is_amount = not is_year and (written.endswith("00") or (len(written) <= 4 and following))
    return _amounts(written) + spelt if is_amount else spelt + _amounts(written)


def _amounts(written: str) -> list[str]:
    whole, point, decimals = written.replace(",", "").partition(".")
    if len(whole) > MAX_CARDINAL_DIGITS:
        return [written.replace(",", "").replace(".", "点").translate(_DIGITS)]
    cardinal = engine("zh").format_number(int(whole), ruleset_names=["spellout-cardinal"]).text
    tail = f"点{decimals.translate(_DIGITS)}" if point else ""
    colloquial = re.sub("^二(?=$|[百千万亿])|(?<=[万亿零])二(?=[百千])", "两", cardinal)
    return [reading + tail for reading in dict.fromkeys([cardinal, colloquial])]
