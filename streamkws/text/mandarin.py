"""Pronounces Mandarin text, as initials and toned finals."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from streamkws.errors import InputError
from streamkws.text import phones, pinyin
from streamkws.text.language import Guesses, Language, check_length, normalised
from streamkws.text.numbers import MAX_CARDINAL_DIGITS, engine
from streamkws.text.phones import MAX_PRONUNCIATIONS, Phones, Pronunciation, any_of, distinct, in_sequence
from streamkws.text.pinyin import ANY_TONE, FINALS, INITIALS, NEUTRAL, Syllable, phones_of, syllables_of

SIMPLIFIED_FILE = "lexicon.simplified.txt"  # a line of traditional characters, and one of their equivalents
LONGEST_WORD = 8
MOST_TONINGS = 2500  # of pinyin without tones: enough for five syllables
# A keyword may lie inside a longer word, which must then not be its rival.
LONGEST_FILLER_WORD = 2
HAN = "\u3007\u3400-\u9fff\U00020000-\U000323af"
_LATIN = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u0251\u0300-\u036f"
_NUMBER = r"\d+(?:,\d{3})*(?::\d+|(?:\.\d+)?%?)"
_PIECE = re.compile(rf"([{HAN}]+)|({_NUMBER})|([{_LATIN}](?:[{_LATIN}']|(?<=[uU]):|(?<!\d)\d(?!\d))*)|(\S)")
_LETTER_NAMES = (
    "ei1 bi4 xi1 di4 yi4 ai2fu5 ji4 ei2chi5 ai4 zhei4 kei4 ai2le5 ai2mu5 en1 ou1 pi4 ke5you1 a4 ai2si5"
    " ti4 you1 wei1 da2bu5liu5 ai2ke5si5 wai4 zei4"
)
_SYMBOLS = {"+": "加", "&": "和", "=": "等于", "#": "井号", "°": "度", "@": "艾特", "%": "百分号"}
_CHANGING = {Syllable("y", "i", 1), Syllable("b", "u", 4)}  # as in 一 and 不
Ways = list[Pronunciation]  # in which each word is one syllable
_DIGITS = str.maketrans("0123456789", "零一二三四五六七八九")


class Mandarin(Language):
    """The rules of Mandarin, which read simplified and traditional characters, pinyin and numbers."""

    syllabic = True

    @cached_property
    def _simplified(self) -> dict[int, int]:
        path = self.lexicon.folder / SIMPLIFIED_FILE
        try:
            traditional, simplified = path.read_text(encoding="utf-8").split()
            return str.maketrans(traditional, simplified)
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: cannot read it ({error}); check the model folder") from error

    def words_of(self, text: str) -> list[str]:
        return self._words(text, LONGEST_WORD)

    def units_of(self, text: str) -> list[str]:
        return self._words(text, 1)

    def filler_words_of(self, text: str) -> list[str]:
        return [part for word in self.words_of(text) for part in self._words(word, LONGEST_FILLER_WORD)]

    def transcribe(self, words: Sequence[str]) -> tuple[tuple[Phones, ...], ...]:
        text = "".join(words)
        self.check_listed([part for word in words for part in (word if _is_han(word) else [word])])
        choices = [
            list(dict.fromkeys(column))
            for word in self.segmented(text, LONGEST_WORD)
            for column in zip(*map(syllables_of, self.lexicon.lookup(word)), strict=True)
        ]
        for own, following in itertools.pairwise(choices):
            if any(syllable.tone == 3 for syllable in following):
                own += [s.with_tone(2) for s in own if s.tone == 3 and s.with_tone(2) not in own]
        rest = iter(choices)
        return tuple(
            tuple(map(phones_of, itertools.product(*itertools.islice(rest, len(word))))) for word in words
        )

    def say(self, text: str, guesses: Guesses) -> list[Pronunciation]:
        check_length(text)
        ways = in_sequence(self._pieces(self._plain(text), guesses))
        if all(syllable.tone for syllable in _syllables(ways[0])):
            is_pinyin = bool(re.search(f"[{_LATIN}]", text))
            spoken = any_of(_as_spoken(way, is_pinyin) for way in ways)[:MAX_PRONUNCIATIONS]
        else:
            spoken = list(itertools.islice(itertools.chain(*map(self._in_any_tones, ways)), MOST_TONINGS + 1))
            if len(spoken) > MOST_TONINGS:
                raise InputError(f"{text!r} has too many readings without tones; add some, as in ni3 hao3")
        return distinct(map(_joined, spoken))

    def parse(self, typed: str) -> tuple[Phones, ...]:
        words = phones.split(typed.lower(), example="n i2 | h ao3")
        for word in words:
            if not re.fullmatch(
                f"((({'|'.join(INITIALS)}) )?({'|'.join(FINALS)})[1-5] )+", " ".join(word) + " "
            ):
                raise InputError(
                    f"{' '.join(word)!r} is not initials and finals; put spaces between phones, and use"
                    f" {' '.join(INITIALS)} and, with a tone of 1 to 5, {' '.join(FINALS)}"
                )
        return words

    def is_vowel(self, phone: str) -> bool:
        return phone in FINALS

    def _plain(self, text: str) -> str:
        visible = "".join(
            c for c in text if unicodedata.category(c) != "Cf" and not "\ufe00" <= c <= "\ufe0f"
        )
        plain = unicodedata.normalize("NFKC", visible).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        return plain.translate(self._simplified)

    def _words(self, text: str, longest: int) -> list[str]:
        plain = re.sub(
            _NUMBER,
            lambda number: _number_readings(number[0], number.string[number.end() :][:1])[0],
            normalised(self._plain(text)),
        )
        runs = re.findall(rf"[{HAN}]+|[^\W_{HAN}]+", plain)
        return [word for run in runs for word in (self.segmented(run, longest) if _is_han(run) else [run])]

    def _pieces(self, plain: str, guesses: Guesses) -> Iterator[Ways]:
        if re.search(f"[{HAN}]", plain):
            plain = re.sub(r"(?<=[A-Z])(?=\d)", " ", plain)  # as in "A4纸", whose digit is no tone
        for piece in _PIECE.finditer(plain):
            characters, number, letters, other = piece.groups()
            if characters:
                yield self._read(characters)
            elif number:
                yield any_of(map(self._read, _number_readings(number, plain[piece.end() :])))
            elif letters:
                yield _read_letters(letters, plain, guesses)
            elif other in _SYMBOLS:
                yield self._read(_SYMBOLS[other])
            elif not unicodedata.category(other).startswith("P"):
                raise InputError(f'{other!r} has no Mandarin reading; write pinyin under "sounds_like"')

    def _read(self, characters: str) -> Ways:
        words = self.segmented(characters, LONGEST_WORD)
        self.check_listed(words, advice='; write pinyin under "sounds_like"')
        return in_sequence([_way(syllables_of(way)) for way in self.lexicon.lookup(word)] for word in words)

    def _in_any_tones(self, way: Pronunciation) -> Iterator[Pronunciation]:
        def tones(at: int, syllable: Syllable) -> list[Syllable]:
            if syllable.tone:
                return [syllable, syllable.with_tone(2)] if syllable.tone == 3 else [syllable]
            may_be_neutral = at > 0 and self.lexicon.has_ending(syllable.with_tone(NEUTRAL).phones)
            return [syllable.with_tone(tone) for tone in range(1, NEUTRAL + may_be_neutral)]

        choices = itertools.starmap(tones, enumerate(_syllables(way)))
        return (replace(_way(each), source=way.source) for each in itertools.product(*choices))


def _is_han(word: str) -> bool:
    return bool(re.match(f"[{HAN}]", word))


def _way(syllables: Sequence[Syllable]) -> Pronunciation:
    return Pronunciation(tuple(syllable.phones for syllable in syllables), "dictionary")


def _syllables(way: Pronunciation) -> tuple[Syllable, ...]:
    return syllables_of(tuple(itertools.chain(*way.words)))


def _read_letters(letters: str, phrase: str, guesses: Guesses) -> Ways:
    """Reads letters as pinyin, but spells capitals that stand among characters or are not pinyin."""
    syllables = pinyin.parse(letters)
    if re.fullmatch("[A-Z]+", letters) and (not syllables or re.search(f"[{HAN}]", phrase)):
        names = "".join(_LETTER_NAMES.split()[ord(letter) - ord("A")] for letter in letters)
        guesses[letters] = [replace(_way(pinyin.parse(names) or []), source="guessed")]
        return guesses[letters]
    if not syllables:
        raise InputError(
            f'"{letters}" is not pinyin; write how it sounds, in characters or pinyin, under "sounds_like"'
        )
    return [_way(syllables)]


def _as_spoken(way: Pronunciation, typed_as_pinyin: bool) -> Ways:
    """Raises a third tone before another: always in a pair, and by choice in a longer run and at the end.

    The lexicon has the changing tones of 一 and 不, but pinyin may be either or a word that sounds like it.
    """
    syllables = _syllables(way)
    tones = [ANY_TONE, *(syllable.tone for syllable in syllables), ANY_TONE, ANY_TONE]
    parts = []
    for at, syllable in enumerate(syllables):
        before, own, after, next_but_one = tones[at : at + 4]
        spoken = [own]
        if own == after == 3:
            spoken = [2, 3] if 3 in (before, next_but_one) or len(syllables) > LONGEST_FILLER_WORD else [2]
        elif own == 3 and (after == ANY_TONE or (after, next_but_one) == (2, 3)):
            spoken = [3, 2]
        elif syllable in _CHANGING and after != ANY_TONE and typed_as_pinyin:
            spoken = list(dict.fromkeys([own, 2 if after in (4, NEUTRAL) else 4]))
        parts.append([replace(_way([syllable.with_tone(tone)]), source=way.source) for tone in spoken])
    return in_sequence(parts)


def _joined(way: Pronunciation) -> Pronunciation:
    """Makes a short keyword one word, so that the filler's own copy of it is known and left out."""
    return replace(way, words=(sum(way.words, ()),)) if 0 < len(way.words) <= LONGEST_FILLER_WORD else way


def _number_readings(written: str, following: str = "") -> list[str]:
    """Returns a number's readings in characters, the usual one first. `following` is the text after it."""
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
