"""Raw samples from a pipe, and a file replayed."""

import os
import stat
import time

import numpy as np
import pytest
import soundfile
from rigs.processes import eventually
from rigs.sources import read_source
from rigs.wire import cut, decoded, noise

from streamkws.daemon.sources import pipe
from streamkws.errors import InputError

PCM = noise(4800)
EVERY_BYTE = bytes(range(256)) * 3


@pytest.mark.parametrize(
    ("encoding", "subtype", "data"),
    [
        ("s16le", "PCM_16", PCM),
        ("s16be", "PCM_16", PCM),
        ("s24le", "PCM_24", PCM),
        ("s32le", "PCM_32", PCM),
        ("f32le", "FLOAT", decoded(PCM).tobytes()),
        ("u8", "PCM_U8", EVERY_BYTE),
        ("mulaw", "ULAW", EVERY_BYTE),
        ("alaw", "ALAW", EVERY_BYTE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_format_gives_the_samples_that_a_file_would(run_source, tmp_path, encoding, subtype, data):
    source = run_source(type="pipe", path="audio", format=encoding)
    (tmp_path / "audio").write_bytes(data)
    expected = decoded(data, subtype, "BIG" if encoding.endswith("be") else "LITTLE")
    np.testing.assert_array_equal(source.ended().audio, expected)


def test_each_writer_to_a_private_pipe_is_a_stream_of_the_chosen_channel(run_source, tmp_path):
    source = run_source(type="pipe", path="audio", rate=48000, channels=3, channel=2)
    assert stat.S_IMODE((tmp_path / "audio").stat().st_mode) == 0o600
    for number in range(2):
        with (tmp_path / "audio").open("wb", buffering=0) as writer:
            for piece in cut(PCM + b"cut", 1001):
                writer.write(piece)
                source.stream(number)
        stream = source.ended(number)
        assert (stream.sample_rate, stream.ending) == (48000, "finished")
        np.testing.assert_array_equal(stream.audio, decoded(PCM)[1::3])


@pytest.mark.slow
def test_a_writer_that_stalls_is_reported_and_heard_again(run_source, tmp_path, monkeypatch):
    source = run_source(type="pipe", path="audio")
    with (tmp_path / "audio").open("wb", buffering=0) as writer:
        writer.write(PCM)
        assert eventually(lambda: source.stream().pauses) == [(2400, 0)]
        monkeypatch.setattr(pipe, "STALL_S", 0.5)
        eventually(lambda: "no audio came" in source.states[-1])
        reports = len(source.states)
        writer.write(PCM)
    assert (source.ended().clock, source.states[reports]) == (4800, "back")


def test_a_pipe_that_is_made_anew_is_followed(run_source, tmp_path):
    source = run_source(type="pipe", path="audio")
    os.mkfifo(tmp_path / "new")
    (tmp_path / "new").replace(tmp_path / "audio")
    (tmp_path / "audio").write_bytes(PCM)
    assert source.ended().clock == 2400


def test_a_second_reader_takes_none_of_a_pipes_audio_until_the_first_has_gone(run_source, tmp_path):
    first = run_source(type="pipe", path="audio")
    (tmp_path / "audio").write_bytes(PCM)
    first.ended()
    second = run_source(type="pipe", path="audio")
    assert "another source or daemon is reading" in eventually(lambda: second.states)[0]
    (tmp_path / "audio").write_bytes(PCM)
    assert (first.ended(1).clock, second.streams) == (2400, [])
    first.close()
    (tmp_path / "audio").write_bytes(PCM)
    assert (second.ended().clock, second.states[-1]) == (2400, "back")


def test_a_recording_is_not_taken_for_a_pipe(tmp_path):
    (tmp_path / "audio").write_bytes(PCM)
    with pytest.raises(InputError, match=r'source\.yaml:1: .*not a named pipe.*"type: file"'):
        read_source(tmp_path, type="pipe", path="audio").prepare()


def test_a_file_is_read_by_its_header_and_never_runs_ahead_of_real_time(run_source, tmp_path):
    soundfile.write(tmp_path / "a.wav", decoded(PCM), 8000, "ALAW")
    began_s = time.monotonic()
    source = run_source(type="file", path="a.wav")
    eventually(lambda: source.states == ["back", "the file has ended"])
    assert time.monotonic() - began_s >= 2400 / 8000
    (stream,) = source.streams
    assert (stream.sample_rate, stream.ending) == (8000, "finished")
    np.testing.assert_array_equal(stream.audio, soundfile.read(tmp_path / "a.wav", dtype="float32")[0])


def test_each_pass_of_a_loop_is_a_stream_with_its_own_origin(run_source, tmp_path):
    soundfile.write(tmp_path / "a.flac", decoded(PCM), 48000)
    source = run_source(type="file", path="a.flac", loop=True)
    assert [source.ended(number).clock for number in range(3)] == [2400] * 3
    assert set(source.states) == {"back"}


def test_a_file_without_a_header_is_refused_before_it_plays(tmp_path):
    (tmp_path / "a.wav").write_bytes(bytes(1000))
    with pytest.raises(InputError, match=r"source\.yaml:1: .*a\.wav: cannot read it as audio"):
        read_source(tmp_path, type="file", path="a.wav").prepare()
