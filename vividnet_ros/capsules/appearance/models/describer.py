"""Turns crops into looks, with DINOv2's features and a histogram of colours."""

import hashlib
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch

from vividnet_ros.capsules.appearance.colours import histogram_of
from vividnet_ros.capsules.appearance.crops import Crop
from vividnet_ros.capsules.appearance.look import FEATURES, encoded
from vividnet_ros.capsules.appearance.models.inputs import network_input
from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.planar.polygons import Array

# The version of the method. Raise it with any change that alters a look, so that lessons are described again.
_METHOD = 1
# The side of one of DINOv2's patches in pixels, and the patches along a crop's side. 8 were no more accurate.
PATCH, _PATCHES = 14, 6
# Patch features are taken after this many of the 12 layers. Later ones say more of a thing's class than of the thing.
_LAYERS = 9
# The last layer's class token has this share of the features. It tells apart shapes of one colour and texture.
_CLASS_SHARE = 0.15
# The grey that replaces an object's surroundings.
_BACKGROUND = 120
# The crops that go through the network at once.
_BATCH = 12


class Describer:
    """Holds DINOv2. `tag` names the model and the method in each look."""

    def __init__(self, model: Any) -> None:
        if (model.config.hidden_size, model.config.patch_size) != (FEATURES, PATCH) or len(
            model.encoder.layer
        ) < _LAYERS:
            raise VividNetError(f"the describing model must have DINOv2-small's {FEATURES} features")
        self._model, weights = model, model.encoder.layer[_LAYERS - 1].mlp.fc2.weight.detach().cpu().numpy()
        self.tag = hashlib.sha256(bytes([_METHOD]) + weights.tobytes()).hexdigest()[:6]

    def looks(self, crops: Sequence[Crop], sizes: Sequence[float]) -> list[str]:
        """Returns each crop's look. `sizes` are the objects' lengths in metres, or 0 where unknown."""
        batches = (self._features(crops[first : first + _BATCH]) for first in range(0, len(crops), _BATCH))
        features = (row for batch in batches for row in batch)
        return [
            encoded(self.tag, row, histogram_of(*crop), size)
            for row, crop, size in zip(features, crops, sizes, strict=True)
        ]

    @torch.inference_mode()
    def patch_features(self, picture: Array) -> Array:
        """Returns (h, w, FEATURES) features of a picture whose sides are multiples of `PATCH`."""
        tokens = self._through(self._model.embeddings(network_input(picture[None], self._model.device)), 0, _LAYERS)
        patches = self._model.layernorm(tokens)[0, 1:].cpu().numpy()
        return patches.reshape(picture.shape[0] // PATCH, picture.shape[1] // PATCH, FEATURES)

    @torch.inference_mode()
    def _features(self, crops: Sequence[Crop]) -> Array:
        pictures, shares = [], []
        for picture, mask in crops:
            alpha = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1)
            alone = _BACKGROUND + (picture.astype(np.float32) - _BACKGROUND) * alpha[..., None]
            pictures.append(cv2.resize(alone, (PATCH * _PATCHES,) * 2, interpolation=cv2.INTER_AREA))
            shares.append(cv2.resize(alpha, (_PATCHES, _PATCHES), interpolation=cv2.INTER_AREA).ravel())
        model = self._model
        middle = self._through(model.embeddings(network_input(np.array(pictures), model.device)), 0, _LAYERS)
        patches = np.einsum("np,npf->nf", shares, model.layernorm(middle)[:, 1:].cpu().numpy())
        whole = model.layernorm(self._through(middle, _LAYERS, None))[:, 0].cpu().numpy()
        parts = ((patches, 1 - _CLASS_SHARE), (whole, _CLASS_SHARE))
        return np.sum([share**0.5 * x / np.linalg.norm(x, axis=1, keepdims=True) for x, share in parts], axis=0)

    def _through(self, tokens: torch.Tensor, first: int, last: int | None) -> torch.Tensor:
        for layer in self._model.encoder.layer[first:last]:
            tokens = layer(tokens)
        return tokens
