"""Stores a trained primitive's arrays as text for the knowledge's JSON: a NumPy archive in base 64, with no pickles."""

import base64
import io
import zipfile
import zlib
from collections.abc import Mapping

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.planar.polygons import Array

# The names of the network's sizes.
SIZES = ("small", "published")
# The maximum number of classes, a stated limit. The network's size and the cost of routing grow with each class.
MAX_CLASSES = 64
# The maximum number of routing iterations. The default is 3, and each one adds to the cost of every reading.
MAX_ROUNDS = 10


def packed(arrays: Mapping[str, Array]) -> str:
    """Encodes the arrays as base 64 text."""
    archive = io.BytesIO()
    np.savez(archive, **arrays)  # type: ignore[arg-type]
    return base64.b64encode(archive.getvalue()).decode()


def unpacked(text: str, classes: int) -> dict[str, Array]:
    """Decodes the arrays from text. Raises `VividNetError` if they are corrupt or are not for this many classes."""
    try:
        with np.load(io.BytesIO(base64.b64decode(text, validate=True))) as archive:
            arrays = dict(archive)
        valid = str(arrays["size"]) in SIZES and 1 <= arrays["rounds"] <= MAX_ROUNDS
        if not (valid and len(arrays["typical"]) == len(arrays["tolerances"]) == classes):
            raise ValueError(f"they are not those of a network with {classes} classes")
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise VividNetError(f"a trained primitive's weights are corrupt: {error}") from error
    return arrays
