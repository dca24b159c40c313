"""The threads between a live source and its events, with the test in the source's place."""

import contextlib
import socket
import threading
import time
import weakref
from dataclasses import replace

import numpy as np
import pytest
from rigs import demo
from rigs.daemon import matching
from rigs.processes import eventually
from rigs.speech import hear
from rigs.streams import SETTINGS, Idle, Rig, say

from streamkws.daemon.control.status import status_of
from streamkws.daemon.events.event import detection_fields
from streamkws.daemon.sources.source import Refused
from streamkws.daemon.streams.capacity import Capacity
from streamkws.daemon.streams.writer import BACKLOG_S, MAX_DIGITS
from streamkws.daemon.systemd import keep_watchdog_fed
from streamkws.errors import InputError
from streamkws.spotter import Spotter

RATE = demo.SAMPLE_RATE


@pytest.fixture(scope="module")
def spotter():
    return Spotter(demo.SPANS, verifier="off")


@pytest.fixture
def rig(spotter):
    with contextlib.closing(Rig(spotter)) as rig:
        yield rig


def places(events):
    return [(event["keyword"], event["start"], event["end"]) for event in events]


def test_streams_on_several_threads_each_hear_what_a_file_gives(spotter, demo_samples):
    with contextlib.closing(Rig(spotter, n_threads=2)) as rig:
        streams = {n * 1234: rig.sink.open(RATE) for n in range(5)}
        for at in range(0, len(demo_samples), RATE):
            for offset, stream in streams.items():
                stream.write(demo_samples[offset + at :][:RATE])
            eventually(lambda: not any(stream.backlog() for stream in streams.values()))
        for offset, stream in streams.items():
            expected = places(map(detection_fields, hear(spotter, demo_samples[offset:])))
            assert places(rig.heard(stream)) == expected != []


def test_an_overload_loses_the_oldest_audio_but_not_the_time(rig, demo_samples, caplog):
    stream, clip_s = rig.sink.open(RATE), len(demo_samples) / RATE
    with rig.stalled():
        stream.write(np.concatenate([demo_samples] * 3 + [np.zeros(2 * RATE, np.float32)]))
        assert status_of(rig.supervisor)["sources"]["pbx"]["lag"] == BACKLOG_S
    demo.assert_heard(rig.heard(stream), ["turn on the lights"], offset_s=2 * clip_s)
    (overload,) = rig.until(lambda: matching(rig.seen, "overload", cause="backlog"))
    assert overload["dropped"] == pytest.approx(3 * clip_s + 2 - BACKLOG_S, abs=0.001)
    assert "because decoding fell behind" in caplog.text


def test_times_stay_exact_after_days_of_lost_audio(rig, demo_samples):
    days_s, fresh, old = 30 * 86_400, rig.sink.open(RATE), rig.sink.open(RATE)
    fresh.write(demo_samples[: 4 * RATE])
    old.write(demo_samples[: 4 * RATE], lost_before=days_s * RATE)
    (first,), (later,) = rig.heard(fresh), rig.heard(old)
    assert later["end"] - first["end"] == pytest.approx(days_s, abs=1e-6)
    assert matching(rig.seen, "stream_end", stream=old.identity, lost=days_s, duration=days_s + 4)


def test_a_pause_settles_a_keyword_and_old_audio_does_not_fire_again(rig, demo_samples):
    stream = rig.sink.open(RATE)
    stream.write(demo_samples[: round(3.1 * RATE)])
    stream.pause(RATE)
    rig.until(lambda: matching(rig.seen, "detection"))
    stream.write(np.zeros(2 * RATE, np.float32))
    demo.assert_heard(rig.heard(stream), ["hey computer"])


def test_digital_silence_and_broken_samples_do_not_leave_it_deaf(rig, demo_samples):
    stream = rig.sink.open(RATE)
    say(
        stream,
        np.concatenate([np.full(RATE, np.nan, np.float32), np.zeros(5 * RATE, np.float32), demo_samples]),
    )
    assert -60 < status_of(rig.supervisor)["sources"]["pbx"]["level_db"] < 0
    demo.assert_heard(rig.heard(stream), offset_s=6)


def test_a_stream_of_nothing_but_nan_is_mentioned_and_harms_no_other(rig, demo_samples, caplog):
    broken, stream = rig.sink.open(RATE), rig.sink.open(RATE)
    say(broken, np.full(2 * RATE, np.nan, np.float32))
    assert rig.heard(broken) == []
    assert "all NaN" in caplog.text
    say(stream, demo_samples * np.float32(32768))
    demo.assert_heard(rig.heard(stream))


def test_a_change_of_keywords_in_the_middle_of_one_loses_nothing(rig, demo_samples):
    stream, middle = rig.sink.open(RATE), round(2.7 * RATE)
    say(stream, demo_samples[:middle])
    rig.use(Spotter(["open the garage", *demo.SPANS], verifier="off"))
    say(stream, demo_samples[middle:])
    demo.assert_heard(rig.heard(stream))


def test_a_digit_carries_its_time_and_is_withheld_during_a_mute(rig):
    stream = rig.sink.open(RATE)
    stream.pause(2 * RATE)
    stream.dtmf("1")
    rig.sink.muted_until_s = time.monotonic() + 3600
    stream.dtmf("2")
    rig.heard(stream)
    assert [(each["digit"], each["at"]) for each in matching(rig.seen, "dtmf")] == [("1", 2)]


def test_a_flood_of_digits_is_cut_short(rig, monkeypatch):
    monkeypatch.setattr("streamkws.daemon.streams.writer.DIGITS_WINDOW_S", 3600)
    stream = rig.sink.open(RATE)
    for _ in range(MAX_DIGITS + 5):
        stream.dtmf("1")
    rig.heard(stream)
    assert len(matching(rig.seen, "dtmf")) == MAX_DIGITS
    assert rig.sink.counts("rejected") == {"too many DTMF digits": 5}


def test_near_misses_are_published_with_their_phones(rig, demo_samples):
    rig.use(Spotter(["hey computer"], verifier="off", fa_per_hour=1e-30, candidates=True))
    stream = rig.sink.open(RATE)
    stream.write(demo_samples[: 4 * RATE])
    assert rig.heard(stream) == []
    assert matching(rig.seen, "near_miss", keyword="hey computer")[0]["phones"][0]["phone"] == "HH"


def test_past_its_capacity_it_refuses_new_calls_and_keeps_the_old(rig, demo_samples):
    streams = [rig.sink.open(RATE) for _ in range(3)]
    rig.supervisor.pool.capacity.record(busy_s=1e6, audio_s=1)
    with pytest.raises(Refused, match="no CPU time"):
        rig.sink.open(RATE)
    assert rig.until(lambda: matching(rig.seen, "overload", cause="capacity", refused=1))
    for stream in streams:
        stream.write(demo_samples[: 4 * RATE])
        demo.assert_heard(rig.heard(stream), ["hey computer"])


def test_a_daemon_whose_sources_are_full_shows_no_room(rig, spotter):
    rig.supervisor.apply([replace(rig.supervisor.sources["pbx"].config, max_streams=1)], {SETTINGS: spotter})
    rig.sink.open(RATE)
    assert status_of(rig.supervisor).items() >= {"streams": 1, "capacity": 1}.items()


def test_capacity_follows_the_measured_cost_and_the_number_of_threads():
    shares = []
    for n_threads in (1, 4):
        capacity = Capacity(n_threads)
        capacity.record(busy_s=1e4, audio_s=1e6)
        shares.append(capacity.share_of_one_stream())
    assert shares == pytest.approx([1 / 100, 1 / 400], rel=0.001)


def test_nothing_of_a_stream_outlives_it(rig, demo_samples):
    stream = rig.sink.open(RATE)
    stream.write(demo_samples[: 4 * RATE])
    spotting = weakref.ref((reader := rig.reader(stream)).stream)
    rig.heard(stream)
    assert eventually(lambda: spotting() is None)
    assert reader.profile is None


def test_a_client_whose_reply_fails_disturbs_no_other(rig, demo_samples):
    streams = [rig.sink.open(RATE, reply=reply) for reply in (lambda _: 1 / 0, None)]
    for stream in streams:
        stream.write(demo_samples[: 4 * RATE])
    assert [len(rig.heard(stream)) for stream in streams] == [1, 1]


def test_a_failing_thread_ends_the_run_rather_than_leaving_it_deaf(spotter):
    class Broken(Idle):
        def run(self, sink, stopping):
            raise ZeroDivisionError

    with contextlib.closing(Rig(spotter, source=Broken())) as rig, pytest.raises(ZeroDivisionError):
        rig.until(lambda: False)


def test_a_reload_that_is_ready_only_after_the_stop_starts_no_source(rig, spotter):
    rig.supervisor.close()
    with pytest.raises(InputError, match="is stopping"):
        rig.use(spotter)


def test_the_watchdog_starves_while_decoding_is_stuck(rig, short_path, monkeypatch):
    def fed():
        rig.loop.turn()
        with contextlib.suppress(BlockingIOError):
            return manager.recv(100) == b"WATCHDOG=1"

    monkeypatch.setenv("NOTIFY_SOCKET", str(short_path / "notify"))
    monkeypatch.setenv("WATCHDOG_USEC", "100000")
    monkeypatch.delenv("WATCHDOG_PID", raising=False)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as manager:
        manager.bind(str(short_path / "notify"))
        keep_watchdog_fed(rig.loop, rig.supervisor.pool.turned_s)
        with rig.stalled():
            assert eventually(fed)  # for the turns before
            until_s = time.monotonic() + 0.6
            while time.monotonic() < until_s:
                assert not fed()
        assert eventually(fed)


@pytest.mark.slow
def test_a_capture_that_hangs_starves_the_watchdog_and_a_reload_replaces_it(spotter, monkeypatch):
    class HangsOnce(Idle):
        def run(self, sink, stopping):
            sink.back()
            runs.append(sink)
            (released if len(runs) == 1 else stopping).wait()

    runs, released = [], threading.Event()
    monkeypatch.setattr("streamkws.daemon.streams.faults.HUNG_S", 1)
    with contextlib.closing(Rig(spotter, source=HangsOnce())) as rig:
        rig.until(lambda: matching(rig.seen, "source_lost"))
        assert not status_of(rig.supervisor)["ready"]
        stuck_s = rig.supervisor.turned_s()
        rig.heard(rig.sink.open(RATE))
        assert rig.supervisor.turned_s() == stuck_s
        rig.use(spotter)
        rig.until(lambda: matching(rig.seen, "source_back"))
        assert len(runs) == 2 and rig.supervisor.turned_s() > stuck_s
        released.set()
