"""Runs SAM 2.1 on a picture of about a seventh of the pixels that it was trained on, and proposes masks for prompts.

The picture is not stretched over SAM's square of 1024 pixels. It gets the positions of a patch in that square's middle,
so that neighbouring tokens lie as far apart as they did in training. The masks are then about as good as at full size.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from vividnet_ros.capsules.appearance.models.inputs import network_input
from vividnet_ros.scene.planar.polygons import Array

# The side of the square that SAM was trained on, in pixels.
_CANVAS = 1024
# A picture is scaled to about this many pixels. At 4:3 that is 448×320, which two attention windows a side cover.
_PIXELS = 448 * 328
# Its sides are multiples of this many pixels.
_MULTIPLE = 32
# The pixels along a side of one of the encoder's first tokens, which are also a mask's cells, and of one of its last.
_CELL, _TOKEN = 4, 16
# The prompts that are decoded at once. More no longer fit a CPU's cache.
_BATCH = 4


class Embedding(NamedTuple):
    """An encoded picture. It has this `size` on SAM's square, and begins at `corner`."""

    tokens: torch.Tensor
    details: list[torch.Tensor]
    positions: torch.Tensor
    corner: Array
    size: list[int]


class Sam:
    """Holds SAM's encoder and its decoder."""

    def __init__(self, model: Any) -> None:
        self._model = model
        backbone, cells = model.vision_encoder.backbone, _CANVAS // _CELL
        with torch.inference_mode():
            self._canvas_positions = backbone._get_pos_embed((cells, cells))
        backbone._get_pos_embed = self._middle_positions

    def cells_for(self, height: int, width: int) -> tuple[int, int]:
        """Returns the rows and columns of the masks of a whole picture of this size."""
        across, down = _input_size(np.array([width, height]) * (_PIXELS / (width * height)) ** 0.5)
        return down // _CELL, across // _CELL

    @torch.inference_mode()
    def encode(self, picture: Array, cells: Array) -> Embedding:
        """Encodes a picture so that its masks have about these numbers of columns and rows."""
        model, size = self._model, _input_size(_CELL * cells)
        small = cv2.resize(
            picture, size, interpolation=cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_CUBIC
        )
        fine, middle, coarse = model.vision_encoder(network_input(small[None], model.device)).fpn_hidden_states
        corner = np.array([_offset(side) for side in size])
        axes = (
            torch.arange(start + _TOKEN / 2, start + side, _TOKEN) for start, side in zip(corner, size, strict=True)
        )
        grid = torch.stack(torch.meshgrid(*axes, indexing="xy"), dim=-1).to(coarse) / _CANVAS
        return Embedding(
            coarse + model.no_memory_embedding.view(1, -1, 1, 1),
            [model.mask_decoder.conv_s0(fine), model.mask_decoder.conv_s1(middle)],
            model.shared_image_embedding(grid).permute(2, 0, 1)[None],
            corner,
            size,
        )

    @torch.inference_mode()
    def decode(self, embedding: Embedding, prompts: Array) -> tuple[Array, Array]:
        """Returns (N, 3, h, w) logits of three masks for each prompt, and the (N, 3) overlaps that SAM expects of them.

        The prompts are (N, 1, 2) points or (N, 2, 2) boxes, as shares of the picture's sides. Mask 0 tends to be the
        largest.
        """
        model, found = self._model, []
        places = prompts * embedding.size + embedding.corner - 0.5
        no_mask = model.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        for batch in torch.from_numpy(places).to(embedding.tokens).split(_BATCH):
            given: tuple[Any, Any, Any]
            if batch.shape[1] == 1:
                given = batch[None], torch.ones_like(batch[None, ..., 0], dtype=torch.int), None
            else:
                given = None, None, batch.reshape(1, -1, 4)
            masks, overlaps, *_ = model.mask_decoder(
                embedding.tokens,
                embedding.positions,
                model.prompt_encoder(*given, None)[0],
                no_mask,
                True,
                embedding.details,
            )
            found.append((masks[0].cpu().numpy(), overlaps[0].cpu().numpy()))
        masks, overlaps = map(np.concatenate, zip(*found, strict=True))
        return masks, overlaps

    def _middle_positions(self, cells: tuple[int, int]) -> torch.Tensor:
        top, left = (_offset(_CELL * count) // _CELL for count in cells)
        return self._canvas_positions[:, top : top + cells[0], left : left + cells[1]]


def _input_size(sides: Array) -> list[int]:
    return (_MULTIPLE * np.rint(sides / _MULTIPLE).astype(int)).clip(2 * _MULTIPLE, _CANVAS).tolist()


def _offset(side: int) -> int:
    """Returns where on SAM's square a picture's side begins, in pixels."""
    return (_CANVAS - side) // (2 * _MULTIPLE) * _MULTIPLE
