"""Every kind of recording is read to its end, at the times that a player shows, or an error says not."""

import contextlib
import functools
import os
import subprocess
import threading

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from rigs import demo
from rigs.processes import require
from rigs.wire import ffmpeg

from streamkws.audio.file import open_audio
from streamkws.errors import InputError

DEMO_S = len(demo.samples()) / demo.SAMPLE_RATE
BARE_MP3 = "-write_xing 0 -id3v2_version 0"


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    """The demo clip's bytes, in the format that the name and ffmpeg's options give."""

    @functools.cache
    def encoded(name, options=""):
        ffmpeg("-i", demo.PATH, *options.split(), path := tmp_path_factory.mktemp("encoded") / name)
        return path.read_bytes()

    return encoded


@pytest.fixture
def read(tmp_path):
    """Gives the last channel at 16 kHz, and the error that followed it, if any."""

    def write(path, data):
        with contextlib.suppress(BrokenPipeError):
            path.write_bytes(data)

    def read(data, *, piped=False):
        path, chunks, error = tmp_path / "recording", [], None
        if piped:
            os.mkfifo(path)
            threading.Thread(target=write, args=(path, data), daemon=True).start()
        else:
            write(path, data)
        with open_audio(str(path)) as audio:
            try:
                chunks.extend(frames[:, -1] for frames in audio.frames())
            except InputError as ending:
                error = str(ending)
        return soxr.resample(np.concatenate(chunks), audio.sample_rate, demo.SAMPLE_RATE), error

    return read


def assert_last_keyword_at(samples, offset_s=0.0, tolerance_s=0.08):
    """By its waveform. AAC without a container is 64 ms late, in a player too."""
    start, end = (round(time * demo.SAMPLE_RATE) for time in demo.SPANS["turn on the lights"])
    near = max(round(offset_s * demo.SAMPLE_RATE) + start - 2 * demo.SAMPLE_RATE, 0)
    keyword, heard = demo.samples()[start:end], samples[near : near + 5 * demo.SAMPLE_RATE]
    likeness = np.abs(scipy.signal.correlate(heard, keyword, "valid")) / (keyword @ keyword)
    assert likeness.max() > 0.3
    assert (near + likeness.argmax() - start) / demo.SAMPLE_RATE == pytest.approx(offset_s, abs=tolerance_s)


@pytest.mark.parametrize("name", ["a.m4a", "a.aac", "a.mp4", "a.webm", "a.mkv", "a.wma"])
def test_phone_and_meeting_recordings_are_read(read, encoded, name):
    samples, error = read(encoded(name))
    assert error is None
    assert_last_keyword_at(samples)


def test_the_silence_that_amr_leaves_out_keeps_its_time(read, tmp_path):
    require("sox")
    subprocess.run(["sox", demo.PATH, "-r8000", "-C7", tmp_path / "a.amr-nb", "pad", "10", "3"], check=True)
    samples, error = read((tmp_path / "a.amr-nb").read_bytes())
    assert error is None
    assert len(samples) / demo.SAMPLE_RATE == pytest.approx(10 + DEMO_S + 3, abs=0.05)
    assert_last_keyword_at(samples, 10)


def test_asterisks_gsm_files_are_known_by_their_name(tmp_path, encoded):
    (tmp_path / "a.gsm").write_bytes(encoded("a.gsm", "-ar 8000"))
    with open_audio(str(tmp_path / "a.gsm")) as audio:
        assert_last_keyword_at(soxr.resample(np.concatenate(list(audio.chunks())), 8000, demo.SAMPLE_RATE))


def test_a_silent_telephone_line_is_not_taken_for_gsm(read):
    with pytest.raises(InputError, match="--raw"):
        read(b"\xd5" * 8000)  # A-law


def test_a_pause_in_a_meetings_timestamps_keeps_its_time(read, encoded):
    samples, error = read(encoded("a.mkv", "-af asetpts=PTS+gte(T\\,4)*20/TB -c:a pcm_s16le"))
    assert error is None
    assert_last_keyword_at(samples, 20)


@pytest.mark.parametrize("name", ["a.m4a", "a.mp3", "a.flac"])
def test_cover_art_is_passed_over(read, encoded, name):
    cover = "-f lavfi -i color=s=16x16:r=1:d=1 -map 0 -map 1 -c:v png -disposition:v attached_pic"
    samples, error = read(encoded(name, cover))
    assert error is None
    assert_last_keyword_at(samples)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.m4a"])
def test_a_title_that_is_not_utf8_does_no_harm(read, encoded, name):
    data = encoded(name, "-metadata title=Cafe_Zurich")
    samples, error = read(damaged := data.replace(b"Cafe_Zurich", "Café_Zürich".encode("latin-1")))
    assert error is None and damaged != data
    assert_last_keyword_at(samples)


def test_a_video_without_sound_is_refused(read, encoded):
    with pytest.raises(InputError, match="it has no audio track"):
        read(encoded("a.mp4", "-f lavfi -i color=s=16x16:d=1 -an -c:v mpeg4"))


@pytest.mark.parametrize("tag", [b"TAG" + b" " * 125, b"ID3\3\0\0\0\0\x40\0" + b"x" * 8192], ids=["v1", "v2"])
def test_a_tag_at_the_end_of_flac_is_no_damage(read, demo_samples, tag):
    samples, error = read(demo.PATH.read_bytes() + tag)
    assert error is None
    np.testing.assert_allclose(samples, demo_samples, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "n_bytes"),
    [
        ("a.flac", 8),
        ("a.ogg", 8),
        ("a.opus", 8),
        *((name, 3000) for name in ("a.flac", "a.mp3", "a.aac", "a.m4a")),
    ],
)
@pytest.mark.parametrize("share", [0.2, 0.5])
def test_what_follows_damage_keeps_its_time_and_the_damage_is_reported(read, encoded, name, n_bytes, share):
    data = encoded(name, "-b:a 48k")
    at = int(share * len(data))
    samples, error = read(data[:at] + bytes(n_bytes) + data[at + n_bytes :])
    assert "damaged or cut short after" in error and "s of it could not be read" in error
    assert_last_keyword_at(samples, tolerance_s=0.15)


def test_mp3_may_change_its_rate_and_gain_a_channel(read, encoded):
    right_only = f"-ar 22050 -af pan=stereo|c1=c0 {BARE_MP3}"
    samples, error = read(encoded("a.mp3", f"-ar 44100 {BARE_MP3}") + encoded("a.mp3", right_only))
    assert error is None
    assert_last_keyword_at(samples)
    assert_last_keyword_at(samples, DEMO_S, tolerance_s=0.15)


@pytest.mark.parametrize(
    ("container", "subtype", "piped"),
    [
        *(
            ("WAV", subtype, piped)
            for subtype in ("PCM_16", "IMA_ADPCM", "GSM610")
            for piped in (False, True)
        ),
        *((container, "PCM_16", piped) for container in ("RF64", "AIFF", "AU") for piped in (False, True)),
        ("CAF", "PCM_16", False),
    ],
)
def test_a_header_from_before_a_crash_loses_no_audio(read, tmp_path, demo_samples, container, subtype, piped):
    for name, samples in (("early", demo_samples[:32000]), ("late", demo_samples)):
        soundfile.write(tmp_path / name, samples, demo.SAMPLE_RATE, subtype, format=container)
    n_bytes = 4096 if container == "CAF" else 120
    header, audio = (tmp_path / "early").read_bytes()[:n_bytes], (tmp_path / "late").read_bytes()[n_bytes:]
    samples, error = read(header + audio, piped=piped)
    assert error is None
    assert_last_keyword_at(samples, tolerance_s=0.001)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("first", "second"), [("a.wav", "a.wav"), ("a.wav", "a.mp3"), ("a.flac", "a.wav"), ("a.webm", "a.ogg")]
)
def test_files_of_any_kinds_may_follow_each_other(read, encoded, first, second, piped):
    samples, error = read(encoded(first) + encoded(second, "-ar 22050 -ac 2"), piped=piped)
    assert error is None
    assert_last_keyword_at(samples)
    assert_last_keyword_at(samples, DEMO_S)


@pytest.mark.parametrize("name", ["a.flac", "a.ogg", "a.mp3", "a.m4a", "a.webm", "a.wma"])
def test_bytes_that_cannot_be_read_are_never_passed_over_in_silence(read, encoded, name):
    samples, error = read(encoded(name) + np.random.default_rng(0).bytes(40_000))
    assert "cannot read its last" in error or "damaged" in error
    assert_last_keyword_at(samples)


@pytest.mark.parametrize("container", ["RF64", "AIFF"])
def test_a_header_that_gives_no_size_at_all_is_refused_with_what_is_lost(tmp_path, demo_samples, container):
    with soundfile.SoundFile(tmp_path / "a", "w", demo.SAMPLE_RATE, 1, format=container) as unfinished:
        unfinished.write(demo_samples)
        unfinished.flush()
        with (
            pytest.raises(InputError, match=r"its last 22\d,\d+ of"),
            open_audio(str(tmp_path / "a")) as audio,
        ):
            list(audio.frames())


def test_a_pipe_says_when_it_cannot_give_every_track(read, encoded):
    samples, error = read(encoded("a.mkv", "-map 0 -map 0 -c:a flac"), piped=True)
    assert "only 1 of its 2 audio tracks" in error
    assert_last_keyword_at(samples)


def test_an_mp4_that_a_pipe_cannot_carry_is_refused_with_the_cause(tmp_path, encoded):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(encoded("a.m4a", "-c:a alac"),), daemon=True).start()
    with pytest.raises(InputError, match="name the file"), open_audio(str(pipe)) as audio:
        list(audio.frames())


@pytest.mark.parametrize("good_s", [0, 4])
def test_a_file_of_nan_does_not_pass_for_silence(read, tmp_path, demo_samples, good_s):
    samples = np.where(np.arange(len(demo_samples)) < good_s * demo.SAMPLE_RATE, demo_samples, np.nan)
    soundfile.write(tmp_path / "a.wav", samples, demo.SAMPLE_RATE, "FLOAT")
    bad_s = np.isnan(samples).sum() / demo.SAMPLE_RATE
    assert f"{bad_s:.2f} s of its samples are NaN" in read((tmp_path / "a.wav").read_bytes())[1]


def test_a_mix_of_opposite_channels_does_not_cancel(tmp_path, demo_samples):
    soundfile.write(tmp_path / "a.wav", np.outer(demo_samples, [1, -1]), demo.SAMPLE_RATE, "FLOAT")
    with open_audio(str(tmp_path / "a.wav")) as audio:
        np.testing.assert_array_equal(np.concatenate(list(audio.chunks())), demo_samples)
