"""Defines the verifier in torch: Whisper's encoder with a trained change of low rank, and the head.

`streamkws.verifier.convert` builds the same encoder for run time.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamkws.arrays import Floats
from streamkws.training.networks.network import TorchNetwork
from streamkws.verifier.convert import HEADS, LAYERS, TAPPED_LAYERS, WIDTH

RANK = 48
STEPS_PER_DEVIATION = 12  # at least, in the stored change
GAIN = 0.5  # of the change, so that one learning rate suits it and the head


class LowRankLinear(nn.Module):
    """A layer of Whisper's frozen matrices that share an input, plus a trained `up @ down` and bias."""

    matrix: Tensor
    bias: Tensor

    def __init__(self, weights: Mapping[str, Floats], names: Sequence[str]) -> None:
        super().__init__()
        self.names = names
        parts = [weights[f"{name}.weight"].reshape(len(weights[f"{name}.weight"]), -1) for name in names]
        biases = [weights.get(f"{name}.bias", np.zeros(WIDTH, np.float32)) for name in names]
        self.register_buffer("matrix", torch.from_numpy(np.vstack(parts)).bfloat16(), persistent=False)
        self.register_buffer("bias", torch.from_numpy(np.hstack(biases)), persistent=False)
        outputs, inputs = self.matrix.shape
        self.down_weight = nn.Parameter(torch.randn(RANK, inputs) / inputs**0.5)
        self.up_weight = nn.Parameter(torch.zeros(outputs, RANK))
        self.shift = nn.Parameter(torch.zeros(outputs))

    def forward(self, rows: Tensor) -> Tensor:
        flat = rows.bfloat16().flatten(0, 1)
        narrow = functional.linear(flat, self.down_weight.bfloat16())
        change = functional.linear(narrow, (GAIN * self.up_weight).bfloat16())
        result = functional.linear(flat, self.matrix).float() + change + (self.bias + GAIN * self.shift)
        return result.unflatten(0, rows.shape[:2])  # type: ignore[no-any-return, no-untyped-call]

    def resume(self, tuning: Mapping[str, Floats]) -> None:
        for parameter, part in ((self.up_weight, "up"), (self.shift, "shift")):
            stacked = np.concatenate([tuning[f"{name}.{part}"] for name in self.names])
            parameter.data = torch.tensor(stacked).float() / GAIN
        self.down_weight.data = torch.tensor(tuning[f"{self.names[0]}.down"]).float()

    def export(self) -> Iterator[tuple[str, Tensor]]:
        ups, shifts = self.up_weight.chunk(len(self.names)), self.shift.chunk(len(self.names))
        for name, up, shift in zip(self.names, ups, shifts, strict=True):
            yield f"{name}.up", GAIN * up
            yield f"{name}.down", self.down_weight
            yield f"{name}.shift", GAIN * shift


class EncoderLayer(nn.Module):
    """One transformer layer of Whisper's encoder."""

    norms: Tensor

    def __init__(self, weights: Mapping[str, Floats], name: str) -> None:
        super().__init__()
        norms = [
            [weights[f"{name}.{norm}_layer_norm.{part}"] for part in ("weight", "bias")]
            for norm in ("self_attn", "final")
        ]
        self.register_buffer("norms", torch.from_numpy(np.array(norms)), persistent=False)
        self.ask = LowRankLinear(weights, [f"{name}.self_attn.{part}_proj" for part in "qkv"])
        self.answer = LowRankLinear(weights, [f"{name}.self_attn.out_proj"])
        self.expand, self.project = (
            LowRankLinear(weights, [f"{name}.fc1"]),
            LowRankLinear(weights, [f"{name}.fc2"]),
        )

    def forward(self, rows: Tensor) -> Tensor:
        asked = self.ask(functional.layer_norm(rows, [WIDTH], self.norms[0, 0], self.norms[0, 1]))
        query, key, value = asked.bfloat16().unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        # Written out, since torch's own attention takes four times as long on short windows.
        attended = ((query @ key.mT).float() / (WIDTH / HEADS) ** 0.5).softmax(-1).bfloat16() @ value
        answer: Tensor = self.answer(attended.transpose(1, 2).flatten(2))
        rows = rows + answer
        hidden = self.expand(functional.layer_norm(rows, [WIDTH], self.norms[1, 0], self.norms[1, 1]))
        change: Tensor = self.project(functional.gelu(hidden))
        return rows + change


class TorchVerifier(nn.Module):
    """Whisper's encoder with the head on top, which are trained together."""

    positions: Tensor
    moments: Tensor

    def __init__(self, weights: Mapping[str, Floats], head: TorchNetwork, moments: Floats) -> None:
        """`moments` standardise the encoder's output for the head."""
        super().__init__()
        self.convolutions = nn.ModuleList(LowRankLinear(weights, [name]) for name in ("conv1", "conv2"))
        self.layers = nn.ModuleList(EncoderLayer(weights, f"layers.{index}") for index in range(LAYERS))
        self.head = head
        self.register_buffer("positions", torch.tensor(weights["embed_positions.weight"]), persistent=False)
        self.register_buffer("moments", torch.tensor(moments))

    def forward(self, rows: Tensor) -> Tensor:
        """Turns `whisper_input` (batch, 2 * frames - 1, bands) into logits (batch, frames, states)."""
        for stride, convolution in enumerate(self.convolutions, 1):
            padded = functional.pad(rows, (0, 0, 1, 1))
            taps = [padded[:, tap : tap + rows.shape[1] : stride] for tap in range(3)]
            rows = functional.gelu(convolution(torch.stack(taps, -1).flatten(2)))
        rows = rows + self.positions[: rows.shape[1]]
        outputs = [rows := layer(rows) for layer in self.layers]
        features = torch.cat([functional.layer_norm(each, [WIDTH]) for each in outputs[-TAPPED_LAYERS:]], -1)
        standard = (features - self.moments[0]) / self.moments[1]
        logits: Tensor = self.head(functional.pad(standard, (0, 0, 0, self.head.shape.delay_steps)))
        return logits

    def resume(self, tuning: Mapping[str, Floats]) -> None:
        for module in self.modules():
            if isinstance(module, LowRankLinear):
                module.resume(tuning)

    def tuning(self) -> dict[str, np.typing.NDArray[np.float16]]:
        """Returns the change to the encoder, in the form that `streamkws.verifier.convert.tuned` applies."""
        parts = (module.export() for module in self.modules() if isinstance(module, LowRankLinear))
        return {name: _coarse(array.detach().numpy()) for part in parts for name, array in part}


def _coarse(values: Floats) -> np.typing.NDArray[np.float16]:
    """Rounds values so that they compress. The encoder is rounded to 8 bits afterwards anyway."""
    step = 2 ** np.floor(np.log2(values.std() / STEPS_PER_DEVIATION + 1e-9))
    return np.asarray(np.rint(values / step) * step + 0.0, np.float16)
