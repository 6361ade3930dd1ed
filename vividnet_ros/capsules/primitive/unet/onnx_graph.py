"""Builds the U-Net of `layers` as an ONNX model, straight from its weights, so that running it needs no torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from vividnet_ros.scene.planar.polygons import Array

# The name of the model's input.
INPUT = "features"
# The versions of the operator set and of the file format. onnx would write its newest, which an older runtime refuses.
_OPSET, _IR_VERSION = 13, 7
# The number of layers in each stage of the way down after the first.
_STAGE_LAYERS = (2, 2, 2, 3)
# torch's nearest-neighbour interpolation, in the terms of ONNX's `Resize`.
_NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


class _Graph:
    """Collects nodes and constants. Each method takes and returns the names of tensors."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name := f"{operator}{len(self.nodes)}"], **attributes))
        return name

    def constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(array, name := f"constant{len(self.constants)}"))
        return name

    def convolution(self, x: str, *names: str, stride: int = 1) -> str:
        """Applies the named convolutions as one, with their outputs concatenated."""
        weight, *bias = (
            np.concatenate([self._weights[f"{name}.{part}"] for name in names])
            for part in ("weight", "bias")
            if f"{names[0]}.{part}" in self._weights
        )
        pads = [(weight.shape[-1] - 1) // 2] * 4
        return self.apply("Conv", x, *map(self.constant, (weight, *bias)), pads=pads, strides=[stride] * 2)

    def layer(self, x: str, name: str, stride: int = 1) -> str:
        """Applies a convolution, a batch norm and a ReLU, which the runtime fuses."""
        norm = (self._weights[f"{name}.norm.{part}"] for part in ("weight", "bias", "running_mean", "running_var"))
        x = self.convolution(x, f"{name}.conv", stride=stride)
        return self.apply("Relu", self.apply("BatchNormalization", x, *map(self.constant, norm)))


def unet_model(weights: Mapping[str, Array]) -> bytes:
    """Returns the serialised model. It takes (N, H, W, 4) features, and gives the U-Net's outputs, channels last."""
    graph = _Graph(weights)
    skips = [x := graph.layer(graph.apply("Transpose", INPUT, perm=(0, 3, 1, 2)), "down.0", stride=2)]
    for stage, count in enumerate(_STAGE_LAYERS, 1):
        for index in range(count):
            x = graph.layer(x, f"down.{stage}.{index}", stride=1 if index else 2)
        skips.append(x)
    x = graph.apply("Add", x, graph.convolution(graph.apply("GlobalAveragePool", x), "context"))
    for level in (3, 2, 1, 0):
        if level == 0:
            votes = graph.convolution(x, "votes", "setting")
        # Only the last halving may be inexact. The runtime is quicker with a fixed factor than with a size.
        if level == 3:
            enlargement: tuple[str, ...] = ("", graph.apply("Shape", skips[level]))
        else:
            enlargement = (graph.constant(np.array([1, 1, 2, 2], np.float32)),)
        x = graph.apply("Resize", graph.convolution(x, f"narrow.{level}"), "", *enlargement, **_NEAREST)
        x = graph.layer(graph.apply("Add", x, skips[level]), f"up.{level}")
    inputs = [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ("N", "H", "W", 4))]
    outputs = [
        helper.make_tensor_value_info(graph.apply("Transpose", name, perm=(0, 2, 3, 1)), TensorProto.FLOAT, None)
        for name in (graph.convolution(x, "masks"), votes)
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "unet", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    return bytes(model.SerializeToString())
