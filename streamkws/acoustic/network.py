"""The streaming network at run time: 8-bit weights, and 16-bit activations scaled row by row.

Integer sums are exact and no row's scale depends on another row, so neither the way that audio is cut
into blocks nor the other streams in a batch can change an output. Each block computes, for step t,

    value, gate = split(relu(expand(normalise(x[t]))))
    y[t] = x[t - ahead] + project(value[t - ahead] * (bias + sum of filter[k] * gate[t - k * dilation]))

so its output lags by `ahead` steps, and has seen that much of the future.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkws.acoustic.features import FRAME, HOP, SPECTRA_PER_STEP
from streamkws.acoustic.tile import TILE, multiply_tile
from streamkws.arrays import Bytes, Floats, Ints, Longs
from streamkws.jit import kernel, summing_kernel

BATCH = 16  # streams
ROW_LENGTH = 32_000  # of a rounded row: no element exceeds 16 bits, and no product with weights 32


class Dense(NamedTuple):
    """A stack of fully connected layers that have one shape."""

    weight: Bytes  # (layers, outputs / TILE, inputs / 2, TILE * 2), from `tiled`
    scale: Floats  # (layers, outputs)
    bias: Floats


class Network(NamedTuple):
    """The weights of a streaming network, which is an `AcousticModel`."""

    moments: Floats  # the inputs' mean and deviation
    entry: Dense
    expand: Dense
    filters: Floats  # (blocks, taps + 1, hidden); the last row is the bias
    project: Dense
    timing: Ints  # (blocks, 2): dilation, ahead
    bottleneck: Dense
    output: Dense

    @property
    def frame(self) -> int:
        return FRAME

    @property
    def width(self) -> int:
        return int(2 * self.output.weight.shape[2])

    @property
    def n_states(self) -> int:
        return int(self.output.bias.shape[1])

    @property
    def is_neural(self) -> bool:
        return True

    @property
    def is_slow_to_score(self) -> bool:
        return False

    def memory(self) -> "NetworkStream":
        return NetworkStream(self)

    def embed(
        self, memories: Sequence["NetworkStream"], inputs: Floats, steps: Sequence[int]
    ) -> list[Floats]:
        return advance(self, memories, inputs, steps)

    def logits(self, embeddings: Floats) -> Floats:
        return logits_of(self, embeddings)


class NetworkStream:
    """One stream's memory of recent steps."""

    def __init__(self, network: Network) -> None:
        width, hidden = network.entry.bias.shape[1], network.filters.shape[2]
        dilation, ahead = network.timing.T
        gates = ((network.filters.shape[1] - 2) * dilation + 1).sum() * hidden
        self.memory = np.zeros(gates + (ahead + 1).sum() * (width + hidden), np.float32)
        self.steps = 0
        self.delay_steps = int(ahead.sum())
        self.delay_frames = self.delay_steps * SPECTRA_PER_STEP * HOP // FRAME


def advance(
    network: Network, streams: Sequence[NetworkStream], inputs: Floats, steps: Sequence[int]
) -> list[Floats]:
    """Returns each stream's embeddings (frames, bottleneck), which lag by `delay_steps`.

    `inputs` has the `steps` of up to `BATCH` streams, end to end. They share each reading of the weights.
    """
    memories = [stream.memory for stream in streams]
    memories += memories[:1] * (BATCH - len(streams))  # numba compiles anew for each length of tuple
    clocks = np.array([[stream.steps for stream in streams], steps], np.int64)
    narrow = _forward(network, tuple(memories), clocks, inputs)
    parts, first = [], 0
    for stream, count in zip(streams, steps, strict=True):
        early = max(stream.delay_steps - stream.steps, 0)
        parts.append(narrow[first + early : first + count].reshape(-1, network.width))
        first += count
        stream.steps += count
    return parts


def logits_of(network: Network, embeddings: Floats) -> Floats:
    """Returns an array of (frames, states). Streams keep embeddings, which are an eighth of the size."""
    return _dense(network.output, 0, embeddings, False)


def embeddings_of_clip(network: Network, inputs: Floats) -> Floats:
    """Returns the embeddings for every step of a clip that is all at hand."""
    stream = NetworkStream(network)
    padded = np.vstack([inputs, network.moments[:1].repeat(stream.delay_steps, axis=0)])
    return advance(network, [stream], padded, [len(padded)])[0]


def logits_of_clip(network: Network, inputs: Floats) -> Floats:
    return logits_of(network, embeddings_of_clip(network, inputs))


@kernel
def _forward(network: Network, memories: tuple[Floats, ...], clocks: Longs, inputs: Floats) -> Floats:
    only, plain, normalised = np.int64(0), np.bool_(False), np.bool_(True)  # literals would compile twice
    rows = _dense(network.entry, only, (inputs - network.moments[0]) / network.moments[1], plain)
    width, units = rows.shape[1], network.filters.shape[2]
    hidden, used = np.empty((len(rows), units), np.float32), 0
    for block in range(len(network.timing)):
        dilation, ahead = network.timing[block]
        gates_end = used + ((network.filters.shape[1] - 2) * dilation + 1) * units
        delayed_end = gates_end + (ahead + 1) * (width + units)
        expanded, first = _dense(network.expand, block, rows, normalised), 0
        for stream in range(clocks.shape[1]):
            own = slice(first, first + clocks[1, stream])
            gates = memories[stream][used:gates_end].reshape(-1, units)
            delayed = memories[stream][gates_end:delayed_end].reshape(-1, width + units)
            filters = network.filters[block]
            _gate(expanded[own], rows[own], hidden[own], filters, dilation, gates, delayed, clocks[0, stream])
            first = own.stop
        change = _dense(network.project, block, hidden, plain)
        for step in range(len(rows)):
            for i in range(width):
                rows[step, i] += change[step, i]
        used = delayed_end
    return _dense(network.bottleneck, only, rows, normalised)


@kernel
def _gate(
    expanded: Floats,
    rows: Floats,
    hidden: Floats,
    filters: Floats,
    dilation: int,
    gates: Floats,
    delayed: Floats,
    first: int,
) -> None:
    """Fills `hidden`; `rows` are replaced by their delayed selves. `gates` and `delayed` are rings."""
    width, units = rows.shape[1], filters.shape[1]
    for row in range(len(rows)):
        step, total = first + row, hidden[row]
        gate, new, old = (
            gates[step % len(gates)],
            delayed[step % len(delayed)],
            delayed[(step + 1) % len(delayed)],
        )
        for i in range(units):
            new[i] = max(expanded[row, i], np.float32(0))
        source = expanded[row, units:]
        for i in range(units):
            gate[i] = max(source[i], np.float32(0))
        for i in range(units):
            total[i] = filters[-1, i]
        for tap in range(len(filters) - 1):
            gate = gates[(step - tap * dilation) % len(gates)]
            for i in range(units):
                total[i] += filters[tap, i] * gate[i]
        for i in range(units):
            total[i] *= old[i]
        new, old = new[units:], old[units:]
        for i in range(width):
            new[i] = rows[row, i]
        for i in range(width):
            rows[row, i] = old[i]


@summing_kernel
def _round_rows(rows: Floats, normalise: bool | np.bool_) -> tuple[np.typing.NDArray[np.int16], Floats]:
    """Returns the rows as integers, padded to an even number, and the size of each one's unit."""
    rounded = np.zeros((len(rows) + len(rows) % 2, rows.shape[1]), np.int16)
    unit = np.zeros(len(rounded), np.float32)
    for row in range(len(rows)):
        energy = np.float32(1e-20)
        for i in range(rows.shape[1]):
            energy += rows[row, i] * rows[row, i]
        factor = np.float32(ROW_LENGTH) / np.sqrt(energy)
        for i in range(rows.shape[1]):
            rounded[row, i] = np.int32(np.rint(rows[row, i] * factor))
        unit[row] = 1 / (factor * np.sqrt(energy / rows.shape[1] + 1e-5) if normalise else factor)
    return rounded, unit


@kernel
def _dense(layers: Dense, layer: int | np.int64, rows: Floats, normalise: bool | np.bool_) -> Floats:
    weight, scale, bias = layers.weight[layer], layers.scale[layer], layers.bias[layer]
    rounded, unit = _round_rows(rows, normalise)
    sums = np.empty((len(rounded), len(weight) * TILE), np.int32)
    for tile in range(len(weight)):
        for row in range(0, len(rounded), 2):
            multiply_tile(
                weight[tile],
                rounded[row],
                rounded[row + 1],
                sums[row, tile * TILE :],
                sums[row + 1, tile * TILE :],
            )
    result = np.empty((len(rows), len(bias)), np.float32)
    for row in range(len(rows)):
        for i in range(len(bias)):
            result[row, i] = np.float32(sums[row, i]) * unit[row] * scale[i] + bias[i]
    return result
