"""Converts Whisper-base's encoder into an 8-bit ONNX graph.

The graph takes any number of spectra, since the position table is cut to fit: nothing is padded to 30 s.
"""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from streamkws.arrays import Floats

BANDS, WIDTH, HEADS, LAYERS = 80, 512, 8, 6
TAPPED_LAYERS = 3  # the last ones, normalised and joined, are the output
CONTRIB = "com.microsoft"
LARGEST_WEIGHT = 64  # with more, sums of two products overflow on x86 processors without VNNI


class GraphBuilder:
    """Builds the encoder's graph from its weights, node by node."""

    def __init__(self, weights: dict[str, Floats]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, kind: str, *inputs: str | np.typing.NDArray[Any], **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(kind, names, [f"n{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def product(self, rows: str, matrix: Floats, bias: Floats) -> str:
        scale = np.abs(matrix).max(axis=1) / LARGEST_WEIGHT + np.float32(1e-12)
        rounded = np.rint(matrix.T / scale).astype(np.int8)
        zero = np.zeros(len(scale), np.int8)
        return self.node("DynamicQuantizeMatMul", rows, rounded, scale, zero, bias, domain=CONTRIB)

    def linear(self, rows: str, name: str) -> str:
        matrix = self.weights[f"{name}.weight"]
        return self.product(rows, matrix, self.weights.get(f"{name}.bias", np.zeros(len(matrix), np.float32)))

    def linear_by_row(self, rows: str, name: str) -> str:
        """Scales each row on its own, since a few frames are 100 times the rest and would set the step."""
        peak = self.node("Max", self.node("ReduceMax", rows, axes=[2]), np.array(0.5, np.float32))
        scaled = self.node("Mul", rows, self.node("Reciprocal", peak))
        product = self.product(scaled, self.weights[f"{name}.weight"], np.zeros(WIDTH, np.float32))
        return self.node("Add", self.node("Mul", product, peak), self.weights[f"{name}.bias"])

    def gelu(self, rows: str) -> str:
        return self.node("Gelu", rows, domain=CONTRIB)

    def convolution(self, rows: str, name: str, stride: int) -> str:
        """Convolves by one matrix product, which unlike ONNX's integer convolution is fast."""
        padded = self.node("Pad", rows, np.array([0, 1, 0, 0, 1, 0]))
        taps = [
            self.node("Slice", padded, *(np.array([value]) for value in (first, stop, 1, stride)))
            for first, stop in ((0, -2), (1, -1), (2, sys.maxsize))
        ]
        matrix = self.weights[f"{name}.weight"].transpose(0, 2, 1).reshape(WIDTH, -1)
        return self.gelu(
            self.product(self.node("Concat", *taps, axis=2), matrix, self.weights[f"{name}.bias"])
        )

    def norm(self, rows: str, name: str) -> str:
        return self.node(
            "LayerNormalization", rows, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        )

    def layer(self, rows: str, name: str) -> str:
        normal = self.norm(rows, f"{name}.self_attn_layer_norm")
        parts = [self.linear(normal, f"{name}.self_attn.{part}_proj") for part in "qkv"]
        attended = self.node("MultiHeadAttention", *parts, num_heads=HEADS, domain=CONTRIB)
        rows = self.node("Add", rows, self.linear(attended, f"{name}.self_attn.out_proj"))
        hidden = self.gelu(self.linear(self.norm(rows, f"{name}.final_layer_norm"), f"{name}.fc1"))
        return self.node("Add", rows, self.linear_by_row(hidden, f"{name}.fc2"))

    def encoder(self) -> onnx.ModelProto:
        rows = self.convolution(self.convolution("spectra", "conv1", 1), "conv2", 2)
        length = self.node("Shape", rows, start=1, end=2)
        positions = self.node("Slice", self.weights["embed_positions.weight"], np.array([0]), length)
        rows = self.node("Add", rows, positions)
        outputs = [rows := self.layer(rows, f"layers.{index}") for index in range(LAYERS)]
        ones = np.ones(WIDTH, np.float32)
        tapped = [self.node("LayerNormalization", output, ones) for output in outputs[-TAPPED_LAYERS:]]
        joined = self.node("Concat", *tapped, axis=2)
        graph = helper.make_graph(
            self.nodes,
            "whisper-base-encoder",
            [helper.make_tensor_value_info("spectra", TensorProto.FLOAT, [1, "spectra", BANDS])],
            [helper.make_tensor_value_info(joined, TensorProto.FLOAT, [1, "frames", TAPPED_LAYERS * WIDTH])],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def tuned(weights: dict[str, Floats], tuning: Mapping[str, Floats]) -> dict[str, Floats]:
    """Applies a model's tuning: `NAME.up @ NAME.down` is added to a matrix, and `NAME.shift` to its bias."""
    changed = dict(weights)
    for name in {key.rpartition(".")[0] for key in tuning}:
        up, down, shift = (tuning[f"{name}.{part}"].astype(np.float32) for part in ("up", "down", "shift"))
        matrix = weights[f"{name}.weight"]
        changed[f"{name}.weight"] = matrix + (up @ down).reshape(matrix.shape)
        changed[f"{name}.bias"] = weights.get(f"{name}.bias", 0) + shift
    return changed
