"""Defines the network in torch. `streamkws.acoustic.network` computes the same sums at run time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamkws.acoustic.network import Dense, Network, embeddings_of_clip
from streamkws.acoustic.tile import TILE, tiled
from streamkws.arrays import Floats
from streamkws.progress import with_progress
from streamkws.training.data.corpus import PackedClip
from streamkws.training.data.labels import Labels
from streamkws.training.networks.class_gaussians import class_means, whitening_of

FRAMES = 100_000
SOFTNESS = 0.7  # Gaussians are too sure of themselves


@dataclass(frozen=True)
class NetworkShape:
    """The sizes of a network's layers."""

    inputs: int
    width: int
    hidden: int
    taps: int
    blocks: tuple[tuple[int, int], ...]  # each block's dilation, and the steps that it looks ahead
    frames_per_step: int
    bottleneck: int = 96

    @property
    def delay_steps(self) -> int:
        return sum(ahead for _, ahead in self.blocks)


def _delayed(rows: Tensor, steps: int) -> Tensor:
    return functional.pad(rows, (0, 0, steps, 0))[:, : rows.shape[1]] if steps else rows


def _normalised(rows: Tensor) -> Tensor:
    return (rows * torch.rsqrt(rows.square().mean(-1, keepdim=True) + 1e-5)).bfloat16()


class Linear(nn.Linear):
    """A linear layer that computes in bfloat16."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.weight.bfloat16(), self.bias.bfloat16())


class GatedBlock(nn.Module):
    """A perceptron whose hidden units are gated by a causal convolution, one filter to a unit."""

    def __init__(self, shape: NetworkShape, dilation: int, ahead: int) -> None:
        super().__init__()
        self.dilation, self.ahead = dilation, ahead
        self.expand = Linear(shape.width, 2 * shape.hidden)
        self.filter = nn.Parameter(torch.randn(shape.taps, shape.hidden) * 0.25)
        self.gate_bias = nn.Parameter(torch.ones(shape.hidden) * 0.5)
        self.project = Linear(shape.hidden, shape.width)

    def forward(self, rows: Tensor) -> Tensor:
        value, gate = self.expand(_normalised(rows)).chunk(2, -1)
        gate = gate.relu()
        mixed = sum(_delayed(gate, tap * self.dilation) * weight for tap, weight in enumerate(self.filter))
        hidden = _delayed(value, self.ahead).relu() * (mixed + self.gate_bias)
        change: Tensor = self.project(hidden.bfloat16())
        return _delayed(rows, self.ahead) + change


class TorchNetwork(nn.Module):
    """A stack of gated blocks, followed by a linear bottleneck and an output for each state."""

    def __init__(self, shape: NetworkShape, states: int) -> None:
        super().__init__()
        self.shape = shape
        self.entry = Linear(shape.inputs, shape.width)
        self.blocks = nn.Sequential(*(GatedBlock(shape, *block) for block in shape.blocks))
        self.bottleneck = Linear(shape.width, shape.frames_per_step * shape.bottleneck)
        self.output = Linear(shape.bottleneck, states)

    def forward(self, inputs: Tensor) -> Tensor:
        """Turns (batch, steps, inputs) into logits (batch, frames, states), less the last `delay_steps`."""
        rows = self.blocks(self.entry(inputs.bfloat16()).float())[:, self.shape.delay_steps :]
        narrow = self.bottleneck(_normalised(rows)).reshape(len(rows), -1, self.shape.bottleneck)
        logits: Tensor = self.output(narrow)
        return logits

    def resume(self, network: Network) -> None:
        """Takes the weights of an exported network of the same shape."""
        blocks = [block for block in self.blocks if isinstance(block, GatedBlock)]
        _restore([self.entry], network.entry)
        _restore([block.expand for block in blocks], network.expand)
        _restore([block.project for block in blocks], network.project)
        _restore([self.bottleneck], network.bottleneck)
        _restore([self.output], network.output)
        for block, filters in zip(blocks, network.filters, strict=True):
            block.filter.data, block.gate_bias.data = torch.tensor(filters[:-1]), torch.tensor(filters[-1])

    def export(self, moments: Floats) -> Network:
        """Rounds the weights to 8 bits. `moments` are the mean and deviation that standardised the inputs."""
        blocks = [block for block in self.blocks if isinstance(block, GatedBlock)]
        return Network(
            moments=moments,
            entry=_rounded([self.entry]),
            expand=_rounded([block.expand for block in blocks]),
            filters=_stacked([torch.vstack([block.filter, block.gate_bias]) for block in blocks]),
            project=_rounded([block.project for block in blocks]),
            timing=np.array(self.shape.blocks, np.int32),
            bottleneck=_rounded([self.bottleneck]),
            output=_rounded([self.output]),
        )


def transfer(
    network: TorchNetwork,
    pretrained: Network,
    inputs_of: Callable[[PackedClip], Floats],
    clips: Sequence[PackedClip],
    labels: Labels,
) -> None:
    """Gives `network` the pretrained one's weights, and an output layer of Gaussians in its bottleneck.

    A random output layer would send large, senseless gradients through everything that has been learned.
    """
    states = network.output.out_features
    few = clips[:: 1 + sum(clip.frames for clip in clips) // FRAMES]
    inputs = with_progress("transferring", map(inputs_of, few), len(few))
    parts = [embeddings_of_clip(pretrained, each) for each in inputs]
    frame_states = np.concatenate(
        [labels.likeliest(clip.span)[: len(part)] for clip, part in zip(few, parts, strict=True)]
    )
    embeddings = np.concatenate(parts).astype(np.float64)
    centre, counts = embeddings.mean(axis=0), np.bincount(frame_states, minlength=states) + 1
    means = class_means(
        embeddings, frame_states.astype(np.int32), np.tile(centre, (states, 1)), prior_frames=1
    )
    whitening = whitening_of(embeddings - means[frame_states])
    weight = (means - centre) @ whitening @ whitening.T
    bias = -(weight * (means + centre)).sum(axis=1) / 2
    network.resume(pretrained)
    network.output.weight.data = torch.tensor(SOFTNESS * weight).float()
    network.output.bias.data = torch.tensor(SOFTNESS * bias + np.log(counts / counts.mean())).float()


def _stacked(tensors: list[Tensor]) -> Floats:
    return torch.stack(tensors).detach().numpy()


def _restore(layers: list[Linear], dense: Dense) -> None:
    for layer, tiles, scale, bias in zip(layers, *dense, strict=True):
        rounded = tiles.reshape(len(tiles), -1, TILE, 2).transpose(0, 2, 1, 3).reshape(-1, layer.in_features)
        layer.weight.data = torch.tensor(rounded[: len(scale)] * scale[:, None])
        layer.bias.data = torch.tensor(bias)


def _rounded(layers: list[Linear]) -> Dense:
    weights = _stacked([layer.weight for layer in layers])
    scale = np.abs(weights).max(axis=2, initial=1e-9) / 127
    rounded = np.rint(weights / scale[..., None]).astype(np.int8)
    return Dense(tiled(rounded), scale, _stacked([layer.bias for layer in layers]))
