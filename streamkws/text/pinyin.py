"""Parses pinyin into Mandarin's syllables, and changes their tones as speech does."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from streamkws.text.phones import Phones

ANY_TONE, NEUTRAL = 0, 5
_FINALS_AFTER = {
    "": "a ai an ang ao e ei en eng er o ou",
    "b": "a ai an ang ao ei en eng i ian iao ie in ing o u",
    "p": "a ai an ang ao ei en eng i ian iao ie in ing o ou u",
    "m": "a ai an ang ao e ei en eng i ian iao ie in ing iu o ou u",
    "f": "a an ang ei en eng o ou u",
    "d": "a ai an ang ao e ei en eng i ia ian iao ie ing iu ong ou u uan ui un uo",
    "t": "a ai an ang ao e ei eng i ian iao ie ing ong ou u uan ui un uo",
    "n": "a ai an ang ao e ei en eng i ian iang iao ie in ing iu ong ou u uan un uo v ve",
    "l": "a ai an ang ao e ei eng i ia ian iang iao ie in ing iu o ong ou u uan un uo v ve",
    **dict.fromkeys("gkh", "a ai an ang ao e ei en eng ong ou u ua uai uan uang ui un uo"),
    **dict.fromkeys("jqx", "i ia ian iang iao ie in ing iong iu u uan ue un"),
    **dict.fromkeys(("zh", "ch", "sh"), "a ai an ang ao e ei en eng i ong ou u ua uai uan uang ui un uo"),
    "r": "an ang ao e en eng i ong ou u ua uan ui un uo",
    **dict.fromkeys("zcs", "a ai an ang ao e ei en eng i ong ou u uan ui un uo"),
    "y": "a an ang ao e i in ing o ong ou u uan ue un",
    "w": "a ai an ang ei en eng o u",
}
# What the spelling hides. "v" is ü, "ii" the vowel of "si", and "iii" that of "shi".
_ROUNDED = {"u": "v", "uan": "van", "ue": "ve", "un": "vn"}
_SPOKEN_AFTER = {
    "": {"o": "ou"},
    **{initial: {"o": "uo"} for initial in "bpmfl"},
    **dict.fromkeys("jqx", _ROUNDED),
    **{initial: {"i": "iii"} for initial in ("zh", "ch", "sh", "r")},
    **{initial: {"i": "ii"} for initial in "zcs"},
    "y": {**_ROUNDED, "o": "iu", "ou": "iu", **{final: f"i{final}" for final in "a an ang ao e ong".split()}},  # noqa: SIM905
    "w": {"ei": "ui", "en": "un", **{final: f"u{final}" for final in ("a", "ai", "an", "ang", "o")}},
}
_PARTS = {
    initial + final: (initial, _SPOKEN_AFTER.get(initial, {}).get(final, final))
    for initial, finals in _FINALS_AFTER.items()
    for final in finals.split()
}
_PARTS |= {"nue": _PARTS["nve"], "lue": _PARTS["lve"], "r": _PARTS["er"]}
_PARTS |= {initial + v: (initial, v) for initial in "jqxy" for v in _ROUNDED.values()}  # as in "jü"
INITIALS = tuple(filter(None, _FINALS_AFTER))
FINALS = tuple(sorted({final for _, final in _PARTS.values()}))

_MARKS = {
    "\N{COMBINING MACRON}": 1,
    "\N{COMBINING ACUTE ACCENT}": 2,
    "\N{COMBINING CARON}": 3,
    "\N{COMBINING BREVE}": 3,  # often typed for the caron
    "\N{COMBINING GRAVE ACCENT}": 4,
}
_LONGEST_SPELLING = 6


class Syllable(NamedTuple):
    """A Mandarin syllable, as it is spoken and not as it is spelt."""

    initial: str  # may be empty
    final: str
    tone: int

    @property
    def phones(self) -> Phones:
        return (*filter(None, [self.initial]), f"{self.final}{self.tone}")

    def with_tone(self, tone: int) -> "Syllable":
        return self._replace(tone=tone)


def syllables_of(phones: Phones) -> tuple[Syllable, ...]:
    return tuple(
        Syllable(before if before in INITIALS else "", phone[:-1], int(phone[-1]))
        for before, phone in zip(("", *phones), phones, strict=False)
        if phone not in INITIALS
    )


def phones_of(syllables: Sequence[Syllable]) -> Phones:
    return tuple(phone for syllable in syllables for phone in syllable.phones)


def parse(written: str) -> list[Syllable] | None:
    """Parses a word such as "nǐhǎo", "ni3hao3" or "nihao". Returns None if it is not pinyin."""
    plain = unicodedata.normalize("NFD", written.lower())
    plain = plain.replace("u:", "v").replace("\N{LATIN SMALL LETTER ALPHA}", "a")
    plain = re.sub(f"u([{''.join(_MARKS)}]?)\N{COMBINING DIAERESIS}", r"v\1", plain)
    syllables: list[Syllable] = []
    for run in filter(None, re.split(r"(?<=\d)|'", plain)):
        letters, digit = (run[:-1], int(run[-1]) or NEUTRAL) if run[-1] in "012345" else (run, ANY_TONE)
        marked = re.findall(f"(.)([{''.join(_MARKS)}]?)", letters)
        tones = [_MARKS.get(mark, ANY_TONE) for _, mark in marked]
        found = _split("".join(letter for letter, _ in marked), tones)
        if not found:
            return None
        if digit:  # in "huar1" it belongs to the syllable before the "r"
            last = -2 if len(found) > 1 and letters.endswith("r") and found[-1] == ("", "er", NEUTRAL) else -1
            found[last] = found[last].with_tone(digit)
        syllables += found
    return syllables


def _split(letters: str, tones: Sequence[int]) -> list[Syllable] | None:
    """Cuts letters into syllables. As is standard, a, e and o begin an inner one only as a last resort."""
    best: list[tuple[int, list[Syllable]] | None] = [(0, [])]
    for stop in range(1, len(letters) + 1):
        options = []
        for start in range(max(stop - _LONGEST_SPELLING, 0), stop):
            spelling, marks = letters[start:stop], list(filter(None, tones[start:stop]))
            if (head := best[start]) and spelling in _PARTS and len(marks) < 2:
                unmarked = NEUTRAL if spelling == "r" else ANY_TONE
                syllable = Syllable(*_PARTS[spelling], marks[0] if marks else unmarked)
                cost = head[0] + 2 + (spelling[0] in "aeo" or spelling == "r")
                options.append((cost, [*head[1], syllable]))
        best.append(min(options, default=None))
    return best[-1][1] if best[-1] else None


def with_sandhi(syllables: Sequence[Syllable]) -> tuple[Syllable, ...]:
    """Turns a third tone before another into a second, as it is spoken."""
    following = [*(syllable.tone for syllable in syllables[1:]), ANY_TONE]
    return tuple(
        syllable.with_tone(2) if syllable.tone == after == 3 else syllable
        for syllable, after in zip(syllables, following, strict=True)
    )
