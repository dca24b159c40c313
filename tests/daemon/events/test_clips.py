"""The audio of a detection is saved, within a cap."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile
from rigs.daemon import audiosocket
from rigs.processes import disk_full_after

from streamkws.daemon.events.clips import AudioClip, ClipStore


def test_a_clip_holds_the_keywords_audio(serve, demo_samples):
    daemon = serve(audiosocket(), clips={"max_mb": 1})
    daemon.call().say(demo_samples).hang_up()
    found = daemon.until("detection")
    clip, rate = soundfile.read(found["clip"], dtype="float32")
    assert Path(found["clip"]).parent == daemon.state / "clips"
    assert found["clip_start"] < found["start"] < found["end"] < found["clip_start"] + len(clip) / rate
    assert clip == pytest.approx(demo_samples[round(found["clip_start"] * rate) :][: len(clip)], abs=1e-4)


def test_the_oldest_clips_give_way_to_the_cap_also_after_a_restart(tmp_path):
    clip, folder = AudioClip(np.zeros(4000, np.int16), 8000, 0), tmp_path / "clips"
    saved = [ClipStore(folder).save(clip, datetime.now(UTC), cap_bytes=20_000) for _ in range(3)]
    assert sorted(folder.iterdir()) == saved[1:]
    assert ClipStore(folder).save(clip, datetime.now(UTC), cap_bytes=5000) is None


def test_a_full_disk_is_named_once_and_leaves_no_broken_clip(tmp_path, caplog):
    clip, store = AudioClip(np.zeros(4000, np.int16), 8000, 0), ClipStore(tmp_path)
    with disk_full_after(100):
        saved = [store.save(clip, datetime.now(UTC), cap_bytes=20_000) for _ in range(2)]
    assert saved == [None, None]
    assert caplog.messages == [f"cannot save clips in {tmp_path}: File too large"]
    assert not list(tmp_path.iterdir())
