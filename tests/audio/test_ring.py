import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamkws.audio.ring import MAX_RUNS, RingBuffer


def test_a_full_buffer_keeps_the_newest_audio_and_counts_the_rest():
    ring = RingBuffer(4)
    ring.write(np.arange(3, dtype=np.float32))
    ring.write(np.arange(3, 7, dtype=np.float32))
    lost, samples = ring.read(9)
    assert (lost, list(samples)) == (3, [3, 4, 5, 6])
    assert ring.is_empty()


def test_audio_before_a_gap_is_kept():
    ring = RingBuffer(8)
    ring.write(np.float32([1, 2]))
    ring.skip(2**40)
    ring.write(np.float32([3]))
    reads = [ring.read(9), ring.read(9)]
    assert [(lost, list(samples)) for lost, samples in reads] == [(None, [1, 2]), (2**40, [3])]


def test_a_flood_of_breaks_is_bounded_and_keeps_the_time():
    ring = RingBuffer(10**6)
    for _ in range(10 * MAX_RUNS):
        ring.write(np.float32([1]))
        ring.skip(2)
    reads = [ring.read(9) for _ in range(MAX_RUNS)]
    assert ring.is_empty()
    assert sum(gap + len(samples) for gap, samples in reads) == 3 * 10 * MAX_RUNS


@given(
    capacity=st.integers(1, 20),
    steps=st.lists(st.tuples(st.integers(0, 30), st.sampled_from([0, 0, 1, 50]), st.booleans()), max_size=20),
)
def test_every_sample_arrives_at_its_true_time_or_is_counted_as_lost(capacity, steps):
    ring = RingBuffer(capacity)
    writer_clock = reader_clock = 0
    unread = []

    def read():
        nonlocal reader_clock
        lost, samples = ring.read(7)
        reader_clock += (lost or 0) + len(samples)
        assert (
            list(samples) == list(range(reader_clock - len(samples), reader_clock)) == unread[: len(samples)]
        )
        del unread[: len(samples)]

    for n_samples, gap, then_read in steps:
        writer_clock += gap + n_samples
        times = range(writer_clock - n_samples, writer_clock)
        if gap:
            ring.skip(gap)
        ring.write(np.float32(times))
        unread[:] = [*unread, *times][-capacity:]
        if then_read:
            read()
    while not ring.is_empty():
        read()
    assert (reader_clock, unread) == (writer_clock, [])
