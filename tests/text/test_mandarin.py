import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamkws import InputError
from streamkws.keyword import Keyword
from streamkws.model.folder import SHIPPED
from streamkws.text import pinyin
from streamkws.text.pronounce import Pronouncer
from streamkws.training.data.corpus import PackedClip
from streamkws.training.data.transcripts import transcripts_of, untied_states

PRONOUNCER = Pronouncer(SHIPPED / "zh")
MANDARIN = PRONOUNCER.language


def sounds(phrase, **options):
    return [" ".join(sum(way.words, ())) for way in PRONOUNCER.pronounce(Keyword(phrase, **options))]


def spelt(text):
    """Pinyin with the tones that are really spoken, as phones."""
    return " ".join(pinyin.phones_of(pinyin.parse(text.replace(" ", "'"))))


@pytest.mark.parametrize(
    "same",
    [
        [
            "打开空调",
            "打開空調",
            "打开 空调\N{FULLWIDTH EXCLAMATION MARK}",
            "dǎkāi kōngtiáo",
            "Da3kai1 kong1tiao2",
        ],
        ["绿色", "綠色", "lǜsè", "lv4 se4", "lu:4 se4", "lü4se4", "lu\u0308\u0300 se\u0300", "绿se4"],
        ["西安", "Xī'ān", "xi1an1", "xī\N{RIGHT SINGLE QUOTATION MARK}ān", "XI1 AN1"],
        ["干燥", "乾燥"],
        ["里面", "裡面", "裏面"],
        ["你好", "nǐ hǎo", "ni3hao3", "\N{ZERO WIDTH NO-BREAK SPACE}你好"],
    ],
)
def test_every_way_to_write_a_keyword_sounds_the_same(same):
    first, *others = (PRONOUNCER.pronounce(Keyword(phrase)) for phrase in same)
    assert others == [first] * len(others)


@pytest.mark.parametrize(
    ("phrase", "usual"),
    [
        ("银行", "yin2 hang2"),
        ("行走", "xing2 zou3"),
        ("重庆", "chong2 qing4"),
        ("播放音樂", "bo1 fang4 yin1 yue4"),
        ("乾隆", "qian2 long2"),
        ("你好", "ni2 hao3"),
        ("不要", "bu2 yao4"),
        ("一起", "yi4 qi3"),
        ("fāngàn", "fan1 gan4"),
        ("fāng'àn", "fang1 an4"),
        ("nar3", "na3 er5"),
        ("2024年", "er4 ling2 er4 si4 nian2"),
        ("\N{FULLWIDTH DIGIT FIVE}0%", "bai3 fen1 zhi1 wu3 shi2"),
        ("AI助手", "ei1 ai4 zhu4 shou3"),
    ],
)
def test_the_usual_reading_comes_first(phrase, usual):
    assert sounds(phrase)[0] == spelt(usual)


@pytest.mark.parametrize(
    ("phrase", "reading"),
    [
        ("长", "zhang3"),
        ("长", "chang2"),
        ("拨打110", "bo1 da3 yao1 yao1 ling2"),
        ("2个", "liang3 ge4"),
        ("26.5度", "er4 shi2 liu4 dian2 wu3 du4"),
        ("7:30", "qi1 dian3 ban4"),
        ("bu4 yao4", "bu2 yao4"),
        ("ni hao xiao zhi", "ni2 hao2 xiao3 zhi4"),
        ("hao de", "hao3 de5"),
    ],
)
def test_other_readings_are_listened_for(phrase, reading):
    assert spelt(reading) in sounds(phrase)


def test_pinyin_names_the_sounds_that_its_spelling_hides():
    assert spelt("qu4 lv4 lu4 yuan2 si4 shi4 xi4 wei4 you3") == (
        "q v4 l v4 l u4 y van2 s ii4 sh iii4 x i4 w ui4 y iu3"
    )


def test_sounds_like_and_phones_replace_the_reading():
    assert sounds("WiFi", sounds_like=("歪 fei1",), phones=("W UAI4 | f a1",)) == [
        "w uai4 f a1",
        "w uai1 f ei1",
    ]


@pytest.mark.parametrize(
    ("keyword", "message"),
    [
        (Keyword("打开WiFi"), '"WiFi" is not pinyin'),
        (Keyword("ni7 hao3"), '"ni7" is not pinyin'),
        (Keyword("你好😀"), "has no Mandarin reading"),
        (Keyword("。"), "nothing to say"),
        (Keyword("好" * 201), "longer than 200"),
        (Keyword("da kai ke ting de deng guang"), "too many readings without tones"),
        (Keyword("x", phones=("n i h ao",)), "with a tone of 1 to 5"),
    ],
)
def test_what_cannot_be_read_is_an_error_that_says_why(keyword, message):
    with pytest.raises(InputError, match=message):
        PRONOUNCER.pronounce(keyword)


@given(st.text("你好一不長行兒 0123456789.:,%'aeinghruvüǎA-\u0301\u0663", max_size=8))
def test_any_text_is_read_or_refused(text):
    try:
        ways = PRONOUNCER.pronounce(Keyword(text))
    except InputError:
        return
    assert all(MANDARIN.parse(str(way)) == way.words for way in ways[:5])


def test_the_lexicon_has_a_syllable_for_each_character():
    for word, ways in itertools.islice(MANDARIN.lexicon, 0, None, 20):
        assert {len(pinyin.syllables_of(way)) for way in ways} == {len(word)}


def test_every_traditional_character_has_a_reading():
    traditional = (SHIPPED / "zh/lexicon.simplified.txt").read_text(encoding="utf-8").split()[0]
    units = MANDARIN.units_of(traditional)
    assert len(units) > 3000
    assert [unit for unit in units if not MANDARIN.lexicon.lookup(unit)] == []


def test_a_transcripts_characters_are_read_in_context():
    units = MANDARIN.units_of("銀行。我很忙 3 天")
    assert units == list("银行我很忙三天")
    assert MANDARIN.transcribe(units)[1:3] == ((("h", "ang2"),), (("w", "uo3"), ("w", "uo2")))


def test_a_keyword_has_the_same_states_inside_a_longer_word():
    states = untied_states(transcripts_of([PackedClip("", "speech", "", "西安人民")], MANDARIN), MANDARIN)
    syllables = [("x", "i1"), ("an1",), ("r", "en2"), ("m", "in2")]
    assert np.array_equal(states.of_word(sum(syllables, ())), np.hstack(list(map(states.of_word, syllables))))
    assert (
        states.of_word(("x", "i1"))[2:] != states.of_word(("x", "i2"))[2:] != states.of_word(("m", "i2"))[2:]
    )
