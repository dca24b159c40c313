"""What a caller says or types reaches only those who were meant to have it, and the user's files stay."""

import stat

from rigs.daemon import after_shell, audiosocket


def mode(path):
    return stat.S_IMODE(path.lstat().st_mode)


def test_in_the_users_own_folder_it_deletes_only_its_clips_and_keeps_them_private(
    serve, short_path, demo_samples
):
    (clips := short_path / "clips").mkdir(0o755)
    (short_path / "profiles").mkdir(0o755)
    names = ["clips/0001.wav", "clips/20200101T000000.000000-0123abcd (kept).wav", "profiles/ann.part"]
    own = [short_path / name for name in names]
    oldest, older = (clips / f"2020010{day}T000000.000000-0123abcd.wav" for day in (1, 2))
    for path in (*own, oldest, older):
        path.write_bytes(bytes(100_000))
        path.chmod(0o644)
    (clips / "moved.wav").symlink_to("nowhere")
    daemon = serve(audiosocket(profile="ann"), state_dir="..", clips={"max_mb": 0.22})
    daemon.call().say(demo_samples).hang_up()
    daemon.until("stream_end")
    assert [(path.stat().st_size, mode(path)) for path in own] == [(100_000, 0o644)] * 3
    assert not oldest.exists()
    assert [mode(clips / path) for path in (older, *(each["clip"] for each in daemon.heard()))] == [0o600] * 3


def test_all_that_it_makes_is_private_whatever_the_umask(serve, short_path, demo_samples):
    settings = {"state_dir": "../made/for/state", "clips": {"max_mb": 1}, "program": after_shell("umask 0")}
    daemon = serve(audiosocket(profile="ann"), **settings)
    daemon.call().say(demo_samples).hang_up()
    daemon.until("stream_end")
    assert daemon.stop() == 0
    made = [short_path / "made", *(short_path / "made").rglob("*")]
    assert {".wav", ".npz"} <= {path.suffix for path in made}
    assert [path for path in made if mode(path) & 0o077] == []
