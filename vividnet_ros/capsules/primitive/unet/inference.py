"""Runs the trained U-Net: with ONNX Runtime on the CPU, where that is quicker than torch, and with torch on CUDA."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import onnxruntime

from vividnet_ros.capsules.primitive.unet.onnx_graph import INPUT, unet_model
from vividnet_ros.compute import chosen_device, threads
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.weight_files import read_weights

# Takes (N, H, W, 4) features to the logits of the masks and of the votes, as in `UNet.forward` but channels last.
Network: TypeAlias = Callable[[Array], Sequence[Array]]


def load_network(weights: Path, device: str) -> Network:
    """Returns the network with the weights in this file, for a `device` setting."""
    device = chosen_device(device)
    return onnx_network(weights) if device == "cpu" else torch_network(weights, device)


def onnx_network(weights: Path) -> Network:
    """Returns the network in ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads()
    # Most frames need no network, and idle threads that spin would take a core from the other nodes.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(unet_model(read_weights(weights)), options, ["CPUExecutionProvider"])
    return lambda features: session.run(None, {INPUT: features})


def torch_network(weights: Path, device: str) -> Network:
    """Returns the network in torch, on this device."""
    import torch

    from vividnet_ros.capsules.primitive.unet.layers import UNet
    from vividnet_ros.checkpoints import load_weights

    load_weights(network := UNet(), weights)
    network.fused().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def run(features: Array) -> list[Array]:
        outputs = network(torch.from_numpy(features).to(device).permute(0, 3, 1, 2))
        return [output.permute(0, 2, 3, 1).contiguous().cpu().numpy() for output in outputs]

    return run
