"""What a caller says or types reaches only those who were meant to have it, and the user's files stay."""

import json
import stat

from rigs.daemon import after_shell, audiosocket, matching, read_until

from streamkws.client import Controller, Subscriber

CARD = "4111111111111111#"


def mode(path):
    return stat.S_IMODE(path.lstat().st_mode)


def test_key_presses_are_published_only_while_their_source_asks_for_them(serve, demo_samples):
    daemon = serve(pbx := audiosocket())
    call = daemon.call().say(demo_samples[:1600]).press(CARD).say(demo_samples)
    daemon.until("detection")
    assert matching(daemon.seen, "dtmf") == []
    daemon.rewrite(sources=[{**pbx, "dtmf": True}])
    daemon.ask("reload")
    call.press("7*").hang_up()
    daemon.until("stream_end", reason="finished")
    assert [each["digit"] for each in matching(daemon.seen, "dtmf")] == ["7", "*"]


def test_key_presses_are_neither_replayed_nor_logged_and_leave_no_gap(serve, demo_samples):
    daemon = serve(audiosocket(dtmf=True))
    replay = daemon.until("heartbeat")["replay"]
    daemon.call().say(demo_samples[:1600]).press(CARD).say(demo_samples).hang_up()
    daemon.until("stream_end")
    pressed = matching(daemon.seen, "dtmf")
    assert "".join(each["digit"] for each in pressed) == CARD
    assert "digit" not in json.dumps(Controller(replay).ask("replay"))

    with Subscriber(daemon.endpoint, past_s=1e6) as late:
        read_until(late, seen := [], "stream_end")
    assert [each["seq"] for each in seen] == list(range(1, len(seen) + 1))
    assert matching(seen, "withheld") == [
        {"schema": 1, "run": each["run"], "seq": each["seq"], "type": "withheld"} for each in pressed
    ]
    with Subscriber(daemon.endpoint, "detection/", past_s=1e6) as late:
        read_until(late, seen := [], "detection", keyword="turn on the lights")
    assert seen == daemon.heard()
    assert daemon.stop() == 0
    assert not any(word in line.lower() for line in daemon.log.seen for word in ("dtmf", "digit", "#"))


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
