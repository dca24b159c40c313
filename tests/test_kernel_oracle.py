"""The network's compiled integer kernel gives, bit for bit, what plain numpy gives."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamkws.acoustic.network import ROW_LENGTH, Dense, Network, _dense, advance
from streamkws.acoustic.tile import TILE, multiply_tile, tiled

generators = st.integers(0, 2**32).map(np.random.default_rng)
widths = st.integers(1, 255).map(lambda pairs: 2 * pairs)  # 510 products of any values fit in 32 bits


@numba.njit
def tile_products(tile, rows):
    sums = np.empty((2, TILE), np.int32)
    multiply_tile(tile, rows[0], rows[1], sums[0], sums[1])
    return sums


def assert_exact_products(weights, rows):
    expected = rows.astype(np.int64) @ weights.astype(np.int64).T
    np.testing.assert_array_equal(tile_products(tiled(weights[None])[0, 0], rows), expected)


def plain_dense(weights, scale, bias, rows, normalise):
    """Each row is scaled to a length of ROW_LENGTH and rounded. The products are summed in 64 bits."""
    energy = np.float32(1e-20) + (rows * rows).sum(axis=1, keepdims=True)
    factor = np.float32(ROW_LENGTH) / np.sqrt(energy)
    sums = np.rint(rows * factor).astype(np.int64) @ weights.astype(np.int64).T
    deviation = np.sqrt(energy.astype(np.float64) / rows.shape[1] + 1e-5) if normalise else np.float64(1)
    return sums.astype(np.float32) * (1 / (factor * deviation)).astype(np.float32) * scale + bias


def random_layers(rng, layers, outputs, inputs):
    """The weights as plain matrices, and the layers that hold them."""
    weights = rng.integers(-128, 128, (layers, outputs, inputs), np.int8)
    scale = rng.uniform(0.5, 2, (layers, outputs)) / (128 * inputs**0.5)
    bias = rng.standard_normal((layers, outputs), np.float32)
    return weights, Dense(tiled(weights), scale.astype(np.float32), bias)


def assert_exact_layer(weights, dense, rows, normalise):
    """The kernel may sum a row's squares in any order, so `rows` must be such that every order is exact."""
    last, rows = len(weights) - 1, rows.astype(np.float32)
    expected = plain_dense(weights[last], dense.scale[last], dense.bias[last], rows, normalise)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(_dense(dense, last, rows, normalise), expected, strict=True)


def plain_embeddings(network, inputs):
    """The recurrence at the top of network.py, over a whole clip, on the layers that are checked above."""

    def delayed(rows, steps):
        return np.pad(rows, ((steps, 0), (0, 0)))[: len(rows)]

    rows = _dense(network.entry, 0, (inputs - network.moments[0]) / network.moments[1], False)
    for block, (dilation, ahead) in enumerate(network.timing):
        value, gate = np.split(np.maximum(_dense(network.expand, block, rows, True), 0), 2, axis=1)
        *taps, total = network.filters[block]
        for k, tap in enumerate(taps):
            total = total + tap * delayed(gate, k * dilation)
        rows = delayed(rows, ahead) + _dense(network.project, block, delayed(value, ahead) * total, False)
    return _dense(network.bottleneck, 0, rows, True)[network.timing[:, 1].sum() :]


@given(generators, widths)
def test_a_tile_sums_its_products_exactly(rng, inputs):
    weights = rng.integers(-128, 128, (TILE, inputs), np.int8)
    assert_exact_products(weights, rng.integers(-(2**15), 2**15, (2, inputs), np.int16))


@pytest.mark.parametrize("weight", [-128, 127])
def test_a_tile_neither_saturates_nor_wraps_at_the_ends_of_the_integers(weight):
    rows = np.array([[-(2**15)], [2**15 - 1]], np.int16).repeat(510, axis=1)
    assert_exact_products(np.full((TILE, 510), weight, np.int8), rows)


@given(generators, st.integers(0, 5), st.integers(1, 3 * TILE), widths, st.booleans())
def test_a_layer_of_any_shape_is_exact_for_rows_of_any_size(rng, steps, outputs, inputs, normalise):
    rows = rng.integers(-127, 128, (steps, inputs)) * 2.0 ** rng.integers(-10, 50, (steps, 1))
    assert_exact_layer(*random_layers(rng, 2, outputs, inputs), rows, normalise)


@pytest.mark.parametrize("normalise", [False, True])
def test_a_layer_is_exact_for_silence_a_spike_and_the_largest_sum(normalise):
    """A spike rounds to the largest element. A row that lines up with the weights gives the largest sum."""
    inputs = 4096  # wider than any layer that is shipped
    weights, dense = random_layers(np.random.default_rng(0), 1, TILE, inputs)
    weights[0, :2] = [[-128], [127]]
    spike, level = np.eye(1, inputs)[0], np.ones(inputs)
    rows = np.array([0 * level, 2.0**-100 * level, spike, -(2.0**60) * spike, level, -level, 2.0**50 * level])
    assert_exact_layer(weights, dense._replace(weight=tiled(weights)), rows, normalise)


@given(
    generators,
    st.lists(st.tuples(st.integers(1, 3), st.integers(0, 2)), min_size=1, max_size=3),
    st.lists(st.tuples(*[st.integers(0, 9)] * 3), min_size=1, max_size=6),
)
def test_streams_fed_together_in_any_blocks_each_get_the_whole_clips_embeddings(rng, timing, rounds):
    bands, width, hidden, narrow, blocks = 6, 10, 14, 4, len(timing)
    network = Network(
        moments=rng.uniform(1, 2, (2, bands)).astype(np.float32),
        entry=random_layers(rng, 1, width, bands)[1],
        expand=random_layers(rng, blocks, 2 * hidden, width)[1],
        filters=rng.standard_normal((blocks, 4, hidden), np.float32),
        project=random_layers(rng, blocks, width, hidden)[1],
        timing=np.array(timing, np.int32),
        bottleneck=random_layers(rng, 1, narrow, width)[1],
        output=random_layers(rng, 1, 5, narrow)[1],
    )
    streams = [network.memory() for _ in range(3)]
    pieces = [[rng.standard_normal((n, bands), np.float32) for n in steps] for steps in rounds]
    heard = [advance(network, streams, np.vstack(each), [*map(len, each)]) for each in pieces]
    for stream in range(3):
        clip, embeddings = (np.vstack([each[stream] for each in parts]) for parts in (pieces, heard))
        np.testing.assert_array_equal(embeddings, plain_embeddings(network, clip))
