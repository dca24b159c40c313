import os
import subprocess
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from rigs import demo
from rigs.processes import require
from rigs.wire import ffmpeg

from streamkws.audio.blocks import reblock
from streamkws.audio.file import open_audio
from streamkws.errors import InputError


def read(path):
    with open_audio(str(path)) as audio:
        return np.concatenate(list(audio.chunks()))


def written(path, samples, **options):
    soundfile.write(path, samples, demo.SAMPLE_RATE, **options)
    return path


def with_sizes(wav, riff_size, data_size):
    at = wav.index(b"data") + 4
    return (
        wav[:4]
        + riff_size.to_bytes(4, "little")
        + wav[8:at]
        + data_size.to_bytes(4, "little")
        + wav[at + 4 :]
    )


@pytest.mark.parametrize(
    ("container", "subtype", "tolerance"),
    [
        ("WAV", "PCM_U8", 0.01),
        ("WAV", "PCM_16", 1e-4),
        ("WAV", "PCM_24", 1e-4),
        ("WAV", "PCM_32", 1e-4),
        ("WAV", "FLOAT", 0),
        ("WAV", "DOUBLE", 0),
        ("WAV", "ULAW", 0.02),
        ("WAV", "ALAW", 0.02),
        ("WAVEX", "PCM_24", 1e-4),
        ("RF64", "PCM_16", 1e-4),
        ("AIFF", "PCM_16", 1e-4),
        ("FLAC", "PCM_16", 1e-4),
    ],
)
def test_the_header_decides_the_format_whatever_the_name(
    tmp_path, caplog, demo_samples, container, subtype, tolerance
):
    path = written(tmp_path / "call.raw", demo_samples, format=container, subtype=subtype)
    np.testing.assert_allclose(read(path), demo_samples, atol=tolerance)
    assert not caplog.records


@pytest.mark.parametrize(("container", "subtype"), [("WAV", "GSM610"), ("OGG", "VORBIS"), ("MP3", None)])
def test_compressed_files_are_read_without_seams(tmp_path, caplog, demo_samples, container, subtype):
    samples = np.tile(demo_samples, 3)[: 640 * 500]  # after an odd number of GSM blocks libsndfile adds one
    path = written(tmp_path / "call", samples, format=container, subtype=subtype)
    np.testing.assert_allclose(read(path), soundfile.read(path, dtype="float32")[0], atol=1e-5)
    assert not caplog.records


@pytest.mark.slow
def test_opus_is_read_without_seams_at_its_own_48_khz(tmp_path, caplog, demo_samples):
    path = written(tmp_path / "call", np.tile(demo_samples, 3), format="OGG", subtype="OPUS")
    expected = np.frombuffer(ffmpeg("-i", path, "-f", "f32le", "-"), np.float32)
    assert len(expected) == 9 * len(demo_samples)
    np.testing.assert_allclose(read(path), expected, atol=1e-5)
    assert not caplog.records


def test_channels_are_averaged(tmp_path, demo_samples):
    silence = np.zeros_like(demo_samples)
    path = written(tmp_path / "three.wav", np.stack([silence, demo_samples, silence], 1), subtype="FLOAT")
    np.testing.assert_allclose(read(path), demo_samples / 3, atol=1e-6)


@pytest.mark.parametrize(
    "sizes", [(0, 0), (8, 0), (36, 0), (0xFFFFFFFF, 0xFFFFFFFF), (0x7FFFF024, 0x7FFFF000)]
)
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "ULAW", "FLOAT"])
def test_an_unfinished_header_loses_no_audio(tmp_path, caplog, demo_samples, sizes, subtype):
    path = written(tmp_path / "a.wav", np.stack([demo_samples] * 2, 1), subtype=subtype)
    expected = read(path)
    path.write_bytes(with_sizes(path.read_bytes(), *sizes))
    np.testing.assert_array_equal(read(path), expected)
    assert not caplog.records


@pytest.mark.parametrize("sizes", [(0, 0), (52, 0), (0xFFFFFFFF, 0xFFFFFFFF)])
@pytest.mark.parametrize("subtype", ["GSM610", "IMA_ADPCM"])
@pytest.mark.filterwarnings("error")
def test_an_unfinished_header_loses_no_packed_audio(tmp_path, caplog, demo_samples, sizes, subtype):
    path = written(tmp_path / "a.wav", demo_samples, subtype=subtype)
    expected = read(path)[: len(demo_samples)]
    path.write_bytes(unfinished := with_sizes(path.read_bytes(), *sizes))
    np.testing.assert_array_equal(read(path)[: len(demo_samples)], expected)
    assert path.read_bytes() == unfinished
    assert not caplog.records


@pytest.mark.parametrize(("name", "first"), [("a.raw", 0), ("a.raw", -1), ("a.wav", -1)])
def test_headerless_samples_are_never_taken_for_mp3(tmp_path, demo_samples, name, first):
    np.concatenate([[first, 16], demo_samples * 32767]).astype("<i2").tofile(tmp_path / name)
    with pytest.raises(InputError, match="--raw s16le:16000"):
        read(tmp_path / name)


@pytest.mark.parametrize("size", [None, 0, 0xFFFFFFFF])
def test_a_pipe_gives_what_the_file_would(tmp_path, demo_samples, size):
    path = written(tmp_path / "a.wav", demo_samples, subtype="PCM_24")
    wav = path.read_bytes() if size is None else with_sizes(path.read_bytes(), size, size)
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=(wav,), daemon=True).start()
    np.testing.assert_array_equal(read(pipe), read(path))


@pytest.mark.parametrize("container", ["wav", "flac"])
def test_a_saved_ffmpeg_pipe_is_read_to_its_end(tmp_path, caplog, demo_samples, container):
    require("ffmpeg")
    wav = written(tmp_path / "a.wav", demo_samples)
    path = tmp_path / "saved"
    path.write_bytes(subprocess.check_output(["ffmpeg", "-v", "error", "-i", wav, "-f", container, "-"]))
    np.testing.assert_array_equal(read(path), read(wav))
    assert not caplog.records


@pytest.mark.parametrize("container", ["AIFF", "AU", "W64", "RF64"])
def test_a_file_cut_short_gets_a_warning(tmp_path, caplog, demo_samples, container):
    path = written(tmp_path / "a", demo_samples, format=container)
    path.write_bytes(path.read_bytes()[:96_000])
    assert len(read(path)) == pytest.approx(48000, abs=100)
    assert "cut short; searched the 3.00 s" in caplog.text


def test_a_wav_header_that_was_last_updated_long_before_the_end_loses_no_audio(tmp_path, demo_samples):
    path = written(tmp_path / "a.wav", demo_samples)
    expected = read(path)
    path.write_bytes(with_sizes(path.read_bytes(), 32036, 32000))
    np.testing.assert_array_equal(read(path), expected)


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.ogg"])
@pytest.mark.parametrize("beginning", [b"id3 " + (9000).to_bytes(4, "little"), b"APETAGEX"])
def test_a_long_tag_after_the_audio_is_not_taken_for_audio(tmp_path, demo_samples, name, beginning):
    path = written(tmp_path / name, demo_samples)
    expected = read(path)
    path.write_bytes(path.read_bytes() + beginning + b"x" * 9000)
    np.testing.assert_array_equal(read(path), expected)


@pytest.mark.parametrize("n_missing_bytes", [0, 20])
def test_an_mp3_of_varying_bit_rate_that_states_no_length_is_read_to_its_end(
    tmp_path, caplog, n_missing_bytes
):
    mp3 = ffmpeg("-i", demo.PATH, "-ar", "44100", "-q:a", "5", "-f", "mp3", "-")
    (tmp_path / "a.mp3").write_bytes(mp3[: len(mp3) - n_missing_bytes])
    assert len(read(tmp_path / "a.mp3")) / 44100 == pytest.approx(7, abs=0.1)
    assert not caplog.records


@pytest.mark.parametrize(("container", "subtype"), [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", None)])
def test_files_joined_end_to_end_are_read_one_after_the_other(tmp_path, demo_samples, container, subtype):
    path = written(tmp_path / "a", demo_samples, format=container, subtype=subtype)
    once = read(path)
    path.write_bytes(path.read_bytes() * 2)
    np.testing.assert_allclose(read(path)[: len(once)], once, atol=1e-6)
    np.testing.assert_allclose(read(path)[-len(once) // 2 :].std(), once[-len(once) // 2 :].std(), rtol=0.02)
    assert len(read(path)) == pytest.approx(2 * len(once), abs=2400)  # an MP3 encoder pads


def test_a_wav_file_cut_short_is_read_to_its_last_whole_sample(tmp_path, caplog, demo_samples):
    path = written(tmp_path / "a.wav", demo_samples)
    path.write_bytes(path.read_bytes()[: 44 + 2 * 48000 + 1])
    np.testing.assert_allclose(read(path), demo_samples[:48000], atol=1e-4)
    assert caplog.messages == [f"{path}: cut short; searched the 3.00 s it holds"]


def test_the_audio_before_damage_is_delivered_before_the_error(tmp_path, demo_samples):
    path = tmp_path / "a.flac"
    path.write_bytes(demo.PATH.read_bytes()[:80_000])
    blocks = []
    message = r"a\.flac: damaged or cut short after 4\.\d\d s"
    with pytest.raises(InputError, match=message), open_audio(str(path)) as audio:
        blocks.extend(reblock(audio.chunks(), 999))
    samples = np.concatenate(blocks)
    assert len(samples) > 4 * demo.SAMPLE_RATE
    assert len(samples) % 4096 == 0  # whole FLAC frames, and nothing held back
    np.testing.assert_array_equal(samples, demo_samples[: len(samples)])


@pytest.mark.parametrize(
    ("n_bytes", "cause"),
    [(0, "the file is empty"), (20, "cannot read it as audio"), (44, "no audio follows")],
)
def test_a_file_without_audio_is_refused_with_the_cause(tmp_path, demo_samples, n_bytes, cause):
    path = written(tmp_path / "a.wav", demo_samples)
    path.write_bytes(path.read_bytes()[:n_bytes])
    with pytest.raises(InputError, match=rf"a\.wav: {cause}"):
        read(path)


def test_missing_files_and_folders_are_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.wav: No such file"):
        read(tmp_path / "nothing.wav")
    with pytest.raises(InputError, match="Is a directory"):
        read(tmp_path)


def test_a_long_file_is_never_held_in_memory(tmp_path):
    n_samples = 600 * demo.SAMPLE_RATE
    path = written(tmp_path / "long.wav", np.zeros(n_samples, np.int16))
    tracemalloc.start()
    try:
        with open_audio(str(path)) as audio:
            assert sum(map(len, reblock(audio.chunks(), 1280))) == n_samples
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < path.stat().st_size / 4


@given(edits=st.dictionaries(st.integers(0, 59), st.integers(0, 255), max_size=4), length=st.integers(0, 900))
def test_a_corrupt_header_gives_audio_or_a_clear_error(tmp_path_factory, edits, length):
    path = written(tmp_path_factory.getbasetemp() / "corrupt.wav", np.linspace(-1, 1, 400))
    wav = bytearray(path.read_bytes())
    for at, byte in edits.items():
        wav[at] = byte
    path.write_bytes(wav[:length])
    try:
        assert read(path).ndim == 1
    except InputError as error:
        assert str(error).startswith(f"{path}: ")


@given(st.lists(st.integers(0, 50), max_size=8), st.integers(1, 70))
def test_blocks_have_one_size_and_hold_every_sample(chunk_sizes, block_samples):
    samples = np.arange(sum(chunk_sizes), dtype=np.float32)
    blocks = list(reblock(np.split(samples, np.cumsum(chunk_sizes, dtype=int)), block_samples))
    assert [len(block) for block in blocks[:-1]] == [block_samples] * (len(blocks) - 1)
    assert all(0 < len(block) <= block_samples for block in blocks)
    assert [value for block in blocks for value in block] == list(samples)
