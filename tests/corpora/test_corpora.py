import math
import os

import numpy as np
import pytest
import soundfile
from rigs import demo
from rigs.wire import ffmpeg

from streamkws.corpora import BadRows, Label, Utterance, read_corpus, sounds_of
from streamkws.errors import InputError

RATE = 8000


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "clips").mkdir()
    for name in ("a.wav", "clips/b.wav", "19-198-0001.flac"):
        soundfile.write(tmp_path / name, np.zeros(3 * RATE), RATE)
    return tmp_path.resolve()


def read(folder, text, encoding="utf-8", **options):
    (folder / "list.csv").write_bytes(text.encode(encoding))
    return read_corpus(folder / "list.csv", **options)


def faults(*arguments, reader=read):
    with pytest.raises(BadRows) as caught:
        reader(*arguments)
    return [fault.split("/", arguments[0].as_posix().count("/") + 1)[-1] for fault in caught.value.faults]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('audio,start,end,text\nclips/b.wav,0.5,2.25,"café, ""noir"""\n', "utf-8"),
        (
            'Calls;;\r\n;;\r\nFile name;Start (s);End;Text;\r\nclips\\b.wav;0,5;2,250;"café, ""noir""";\r\n',
            "utf-8-sig",
        ),
        ('audio\tstart\tend\ttext\r\nclips/b.wav\t0,5\t2,250\t"café, ""noir"""\r\n\t\t\t\r\n', "utf-16"),
        ('text\tid\t AUDIO \tstart\tend\rcafé, "noir"\t7\tclips/b.wav \t0:00.5\t0:00:02.25', "utf-8"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(folder, text, encoding):
    expected = Utterance(folder / "clips/b.wav", "", 'café, "noir"', start_s=0.5, end_s=2.25)
    assert read(folder, text, encoding) == [expected]


def test_comments_blank_lines_and_repeated_rows_change_nothing(folder):
    rows = ["# exported, file, Monday", "", "text,audio", "# the first, and best", "#1 hit,a.wav", ""]
    rows += ["#", "\ufeffgo,clips/b.wav", "go,clips/b.wav"]
    assert [each.text for each in read(folder, "\r\n".join(rows))] == ["#1 hit", "go"]
    assert len(read(folder, "# audio,text\n#clips/b.wav,put aside, for now\na.wav,go")) == 1
    assert len(faults(folder, "audio,text\n#N/A,go\n#REF!,stop")) == 2


def test_curly_quotes_are_text_and_never_pass_for_those_around_a_cell(folder):
    assert read(folder, "audio,text,speaker\na.wav,“Go”,ann")[0].text == "“Go”"
    assert read(folder, 'audio,text\na.wav,"“Yes, go”"')[0].text == "“Yes, go”"
    for header in ("audio,text", "audio,text,speaker"):
        (fault,) = faults(folder, f"{header}\na.wav,“Yes, go”")
        assert fault.startswith("list.csv:2: curly quotation marks")


def test_accents_and_digits_may_be_typed_in_either_form(folder):
    (folder / "a.wav").rename(folder / "café.wav")
    time = "\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH FULL STOP}\N{FULLWIDTH DIGIT FIVE}"
    (row,) = read(folder, f"audio,start,end\ncafe\N{COMBINING ACUTE ACCENT}.wav,0,{time}")
    assert row.audio.samefile(folder / "café.wav") and row.end_s == 1.5


def test_a_stray_quotation_mark_in_a_tsv_swallows_no_rows(folder):
    found = read(folder, 'audio\ttext\na.wav\t"Go on\nclips/b.wav\tand stop"\n')
    assert [each.text for each in found] == ['"Go on', 'and stop"']


def test_every_bad_row_is_reported_by_line(folder):
    (folder / "text.wav").write_text("no audio")
    rows = [
        "gone.wav,,,x",
        "a.wav,2,1,x",
        "a.wav,soon,2,x",
        "a.wav,1,9,x",
        "a.wav,,,x,y",
        "text.wav,,,x",
        ",,,x",
    ]
    rows += ['a.wav,"1,234",2,x', 'a.wav,,,"two\nlines"', "a.wav,,,other"]
    text = "\n".join(["audio,start,end,text", *rows])
    causes = ["no file", "not after", "not a time", "past the end", "5 cells", "as audio", "no audio file"]
    expected = [*enumerate(causes, 2), (9, "1.234 or 1234"), (12, "already given")]
    for fault, (line, cause) in zip(faults(folder, text), expected, strict=True):
        assert fault.startswith(f"list.csv:{line}: ") and cause in fault
    assert [each.text for each in read(folder, text, skip_bad=True)] == ["two\nlines"]


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("audio,text\na.wav,café\n", "cp1252", "list.csv:2: this is not Unicode"),
        ("a.wav,hello\n", "utf-8", "no header row"),
        ("audio,text\n", "utf-8", "no recordings"),
        ("file,path\na.wav,a.wav\n", "utf-8", "could each be"),
        ("audio,text,keyword\na.wav,x,x\n", "utf-8", "both transcripts and keywords"),
        ("audio,keyword,start_ms\na.wav,x,1\n", "utf-8", "in seconds"),
        ('audio,text\na.wav,"open\n', "utf-8", "list.csv:2: a quotation mark"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(folder, text, encoding, message):
    with pytest.raises(InputError, match=message):
        read(folder, text, encoding)


def test_a_files_labels_are_gathered(folder):
    rows = "audio,keyword,start,end,ignore\na.wav,go,1,2\nclips/b.wav\na.wav,stop,,,yes\na.wav,go,1,2\n"
    assert [each.labels for each in read(folder, rows)] == [
        (Label("go", 1, 2), Label("stop", 0, math.inf, counts=False)),
        (),
    ]


def test_kaldi_segments_are_read_and_pipes_are_never_run(folder):
    data = folder / "data"
    data.mkdir()
    (data / "wav.scp").write_text(f"a a.wav\nf flac -c -d -s {folder}/19-198-0001.flac |\n")
    (data / "segments").write_text("a1 a 0.5 1\nf1 f 1 -1\n")
    (data / "text").write_text("a1 hello  there\nf1\n")
    (data / "utt2spk").write_text("a1 s1\n")
    assert read_corpus(data) == [
        Utterance(folder / "a.wav", "", "hello  there", None, 0.5, 1, "s1"),
        Utterance(folder / "19-198-0001.flac", "", "", None, 1, None),
    ]
    (data / "wav.scp").write_text(f"a touch {folder}/ran |\n")
    missing, pipe = faults(data, reader=read_corpus)
    assert missing == 'segments:2: "f" is not in wav.scp'
    assert pipe.startswith("wav.scp:1: this is a command") and not (folder / "ran").exists()


def test_an_emptied_kaldi_text_does_not_pass_for_audio_without_words(folder):
    (folder / "wav.scp").write_text("a a.wav\n")
    (folder / "text").touch()
    assert faults(folder, reader=read_corpus) == ['wav.scp:1: "a" is not in text']


def test_a_folder_is_read_by_its_layout(folder):
    assert [(each.text, each.duration_s) for each in read_corpus(folder)] == [(None, 3)] * 3
    (folder / "19-198.trans.txt").write_text("19-198-0001 CHAPTER ONE\n")
    assert read_corpus(folder) == [Utterance(folder / "19-198-0001.flac", "", "CHAPTER ONE", speaker="19")]
    (folder / "validated.tsv").write_text('client_id\tpath\tsentence\nc1\tb.wav\t"No," he said.\n')
    assert read_corpus(folder) == [Utterance(folder / "clips/b.wav", "", '"No," he said.', speaker="c1")]


@pytest.mark.parametrize("seed", range(5))
def test_segments_get_their_own_samples_even_where_they_overlap(tmp_path, seed):
    rng = np.random.default_rng(seed)
    samples = rng.uniform(-1, 1, 100 * RATE).astype(np.float32)
    soundfile.write(tmp_path / "long.wav", samples, RATE, subtype="FLOAT")
    spans = [(start, start + rng.choice([1, 5, 40])) for start in rng.integers(0, 99, 12).tolist()]
    segments = [Utterance(tmp_path / "long.wav", "", start_s=start, end_s=end) for start, end in spans]
    heard = []
    for segment, rate, chunks in sounds_of(segments):
        heard.append((segment.start_s, segment.end_s))
        if rng.random() < 0.8:
            expected = samples[segment.start_s * rate : segment.end_s * rate]
            assert np.array_equal(np.concatenate(list(chunks)), expected)
    assert sorted(heard) == sorted(spans)


def test_a_folder_gives_its_phone_recordings_and_not_its_named_pipes(folder):
    ffmpeg("-i", folder / "a.wav", folder / "clips/c.m4a")
    os.mkfifo(folder / "clips/d.wav")
    utterances = read_corpus(folder / "clips")
    assert [(each.audio.name, round(each.duration_s)) for each in utterances] == [("b.wav", 3), ("c.m4a", 3)]


def test_a_segment_may_lie_beyond_what_a_stale_header_gives(folder):
    wav = (folder / "a.wav").read_bytes()
    (folder / "a.wav").write_bytes(wav[:40] + (2 * RATE).to_bytes(4, "little") + wav[44:])
    sounds = sounds_of(read(folder, "audio,start,end\na.wav,2,3"))
    assert [sum(map(len, sound.chunks)) for sound in sounds] == [RATE]


def test_damage_spoils_only_the_segment_that_holds_it(folder):
    flac = demo.PATH.read_bytes()
    (folder / "a.flac").write_bytes(flac[:80_000] + bytes(8) + flac[80_008:])
    sounds = sounds_of(read(folder, "audio,start,end\na.flac,0,3\na.flac,3,6"))
    assert sum(map(len, next(sounds).chunks)) == 3 * demo.SAMPLE_RATE
    with pytest.raises(InputError, match="damaged"):
        list(next(sounds).chunks)
