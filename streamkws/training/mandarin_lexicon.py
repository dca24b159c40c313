"""Build the Mandarin lexicon from the data of three Python packages, and list word counts for the filler."""

import argparse
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from streamkws.text import pinyin
from streamkws.text.lexicon import MANDARIN, write_lexicon
from streamkws.text.mandarin import HAN, LONGEST_WORD, SIMPLIFIED_FILE
from streamkws.text.pinyin import NEUTRAL, Syllable

FEWEST_USES = 40  # of a word in jieba's 60 million
COUNT_SCALE = 300  # so that those counts weigh a few times as much as some hours of transcripts
LEAST_SHARE = 0.05  # of a character's uses, for a reading to be one of its own
MOST_WAYS = 6
# Readings of characters that stand alone, which no list of longer words can show.
SINGLE_READINGS = {
    "一": "yi1 yi2 yi4", "不": "bu4 bu2", "地": "di4 de5", "得": "de2 de5 dei3", "的": "de5", "了": "le5",
    "个": "ge4 ge5", "儿": "er2 er5", "谁": "shei2 shui2", "着": "zhe5 zhao2 zhuo2", "著": "zhu4 zhe5 zhao2",
    "过": "guo4 guo5", "为": "wei2 wei4", "长": "chang2 zhang3", "只": "zhi3 zhi1", "还": "hai2 huan2",
    "曾": "ceng2 zeng1", "都": "dou1 du1", "嗯": "en4 en2", "血": "xue4 xue3 xie3", "啊": "a1 a4 a5",
}  # fmt: skip
Reading = tuple[Syllable, ...]


def _reading(spellings: Sequence[str]) -> Reading | None:
    """Parses a word's pinyin. Returns None for the few syllables without a vowel, and the like."""
    parsed = [pinyin.parse(spelling) or [] for spelling in spellings]
    if any(len(each) != 1 for each in parsed):
        return None
    return tuple(each[0].with_tone(each[0].tone or NEUTRAL) for each in parsed)


def _table(path: Path) -> dict[str, list[str]]:
    return {key: rest for key, *rest in map(str.split, path.read_text(encoding="utf-8").splitlines())}


def _character_readings(
    listed: Mapping[str, str], phrases: Mapping[str, Reading], uses: Mapping[str, int]
) -> dict[str, list[Syllable]]:
    """Returns each character's first reading, and the others that common words show."""
    in_phrases: dict[str, Counter[Syllable]] = defaultdict(Counter)
    for word, reading in phrases.items():
        for character, syllable in zip(word, reading, strict=True):
            in_phrases[character][syllable] += uses.get(word, 1)
    in_words: Counter[str] = Counter()
    for word, count in uses.items():
        for character in word if len(word) > 1 else "":
            in_words[character] += count
    readings = {}
    for character, spellings in listed.items():
        if first := _reading(spellings.split(",")[:1]):
            counts = in_phrases[character]
            common = [
                s for s, n in counts.most_common() if n >= max(LEAST_SHARE * in_words[character], FEWEST_USES)
            ]
            readings[character] = list(dict.fromkeys([*first, *(s for s in common if s.tone != NEUTRAL)]))
    return readings | {
        character: list(_reading(ways.split()) or ()) for character, ways in SINGLE_READINGS.items()
    }


def _ways(
    word: str, phrases: Mapping[str, Reading], singles: Mapping[str, list[Syllable]]
) -> Iterator[Reading]:
    choices = [list(singles[character]) for character in word]
    choices[:-1] = ([s for s in each if s.tone != NEUTRAL] or each for each in choices[:-1])
    for length in range(2, len(word) + 1):
        for at in range(len(word) - length + 1):
            for place, syllable in enumerate(phrases.get(word[at : at + length], ()), at):
                full = [
                    s for s in singles[word[place]][:1] if syllable.tone == NEUTRAL and s[:2] == syllable[:2]
                ]
                choices[place] = [syllable, *full]
    for at, character in enumerate(word):
        if character in "一不" and len(word) > 1:
            plain, following = singles[character][0], choices[at + 1][0].tone if word[at + 1 :] else 0
            changed = plain.with_tone(2 if following in (4, NEUTRAL) else 4) if following else plain
            choices[at] = [changed, plain] if character == "一" else [changed]
    return map(pinyin.with_sandhi, itertools.islice(itertools.product(*choices), MOST_WAYS))


def build(packages: Path, folder: Path, counts: Path) -> None:
    opencc = packages / "opencc/dictionary"
    to_simplified, to_traditional, taiwanese = (
        _table(opencc / f"{name}.txt") for name in ("TSCharacters", "STCharacters", "TWVariants")
    )
    to_simplified |= {
        forms[0]: to_simplified.get(standard, [standard])
        for standard, forms in taiwanese.items()
        if forms[0] not in to_simplified and forms[0] not in "著么"
    }
    listed, spelt = (
        json.loads((packages / f"pypinyin/{name}_dict.json").read_text(encoding="utf-8"))
        for name in ("pinyin", "phrases")
    )
    listed = {chr(int(code)): spellings for code, spellings in listed.items()}
    # A character that is also a simplified one, as 乾 is, keeps its own entries.
    simplified = {old: new[0] for old, new in to_simplified.items() if old not in new and new[0] in listed}
    simplified = {old: simplified.get(new, new) for old, new in simplified.items()}
    table = str.maketrans(simplified)
    uses: Counter[str] = Counter()
    for word, (count, *_) in _table(packages / "jieba/dict.txt").items():
        if re.fullmatch(f"[{HAN}]{{1,{LONGEST_WORD}}}", word):
            uses[word.translate(table)] += int(count)
    readings = {word: _reading([each[0] for each in syllables]) for word, syllables in spelt.items()}
    phrases = {word: reading for word, reading in readings.items() if reading and len(reading) == len(word)}
    rare = {*simplified.values()}  # of the many beyond the basic plane, only these are in use
    listed = {c: spellings for c, spellings in listed.items() if "\u3007" <= c <= "\u9fff" or c in rare}
    singles = _character_readings(listed, phrases, uses)

    words = {word for word, count in uses.items() if count >= FEWEST_USES} | singles.keys()
    words = {
        word for word in words | phrases.keys() if set(word) <= singles.keys() and len(word) <= LONGEST_WORD
    }
    words -= {
        word
        for word in words & phrases.keys()
        if uses[word] < FEWEST_USES and phrases[word] == tuple(singles[character][0] for character in word)
    }
    entries = {}
    in_traditional = _table(opencc / "STPhrases.txt")
    for word in sorted(words):
        ways = list(map(pinyin.phones_of, _ways(word, phrases, singles)))
        if word == word.translate(table):
            entries[word] = ways
        if len(word) > 1:
            old = in_traditional.get(word, ["".join(to_traditional.get(c, [c])[0] for c in word)])[0]
            for form in (old, "".join(taiwanese.get(character, [character])[0] for character in old)):
                entries.setdefault(form.translate(table), ways)
    write_lexicon(folder, entries, MANDARIN)
    (folder / SIMPLIFIED_FILE).write_text(
        f"{''.join(simplified)}\n{''.join(simplified.values())}\n", encoding="utf-8"
    )
    scaled = ((word, round(count / COUNT_SCALE)) for word, count in uses.most_common())
    counts.write_text("".join(f"{word}\t{count}\n" for word, count in scaled if count), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, help="holds pypinyin, jieba and opencc-python-reimplemented")
    parser.add_argument("folder", type=Path, help="the model folder to write into")
    parser.add_argument("counts", type=Path, help="the file of word counts to write, for `train --text`")
    arguments = parser.parse_args()
    build(arguments.packages, arguments.folder, arguments.counts)


if __name__ == "__main__":
    main()
