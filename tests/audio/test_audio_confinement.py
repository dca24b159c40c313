"""Neither a file's name nor its content makes the decoder open anything else."""

import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
from rigs import demo
from rigs.wire import ffmpeg

from streamkws.audio.file import open_audio
from streamkws.errors import InputError


@pytest.fixture
def address(tmp_path, monkeypatch):
    """Of a server that nothing may call. The current folder holds a recording that nothing may read."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(demo.PATH, "other1.flac")
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def read(name):
    with open_audio(name) as audio:
        return np.concatenate(list(audio.chunks()))


@pytest.mark.parametrize(
    "form",
    ["concat:other1.flac|other1.flac", "file:other1.flac", "http://{}/a.flac", "tcp://{}", "other%d.flac"],
)
def test_a_name_is_only_a_name(address, demo_samples, form):
    name = form.format(address)
    with pytest.raises(InputError, match="No such file"):
        read(name)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(b".snd" + np.array([24, 8, 3, 8000, 1], ">u4").tobytes() + bytes(8))
    assert read(name).tolist() == [0] * 4


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ffconcat", "ffconcat version 1.0\nfile other1.flac\n"),
        ("a.wav", "ffconcat version 1.0\nfile other1.flac\n"),
        ("a.m3u", "#EXTM3U\nother1.flac\n"),
        *(
            ("a.m3u8", f"#EXTM3U\n#EXT-X-TARGETDURATION:7\n#EXTINF:7,\n{target}\n#EXT-X-ENDLIST\n")
            for target in ("other1.flac", "http://{}/a.flac")
        ),
        ("a.sdp", "v=0\no=- 0 0 IN IP4 127.0.0.1\ns=a\nc=IN IP4 127.0.0.1\nt=0 0\nm=audio 0 RTP/AVP 0\n"),
    ],
)
@pytest.mark.parametrize("before", [b"", b"ID3\3\0\0\0\0\0\0"], ids=["bare", "tagged"])
def test_playlists_and_scripts_are_not_followed(address, name, content, before):
    Path(name).write_bytes(before + content.format(address).encode())
    with pytest.raises(InputError, match="cannot read it as audio"):
        read(name)


def test_a_movies_reference_to_another_file_is_not_followed(address):
    ffmpeg("-i", demo.PATH, "-c:a", "pcm_s16le", "other.mov")
    movie = bytearray(Path("other.mov").read_bytes())
    path = b"/other.mov"
    names = bytes(10) + bytes(28) + bytes(12) + b"\x09other.mov".ljust(64, b"\0") + bytes(16)
    alias = names + b"\0\1\0\1" + bytes(16) + b"\0\2\0" + bytes([len(path)]) + path + b"\xff\xff\0\0"
    entry = movie.rindex(b"dref") + 12
    movie[entry : entry + 12] = (12 + len(alias)).to_bytes(4) + b"alis" + bytes(4) + alias
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        at = movie.rindex(box) - 4
        movie[at : at + 4] = (int.from_bytes(movie[at : at + 4]) + len(alias)).to_bytes(4)
    first, stop = movie.index(b"mdat") + 4, movie.rindex(b"moov") - 4
    movie[first:stop] = bytes(stop - first)
    Path("a.mov").write_bytes(movie)
    assert any(ffmpeg("-enable_drefs", 1, "-i", "./a.mov", "-f", "s16le", "-"))  # the reference does work
    with pytest.raises(InputError, match=r"a\.mov: "):
        read("a.mov")
