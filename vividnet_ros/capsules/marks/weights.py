"""A trained primitive's numbers as text, for the knowledge's JSON: a NumPy archive in base 64, with no pickles."""

import base64
import io
import zipfile
import zlib
from collections.abc import Mapping

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.planar.polygons import Array

SIZES = ("small", "published")
MOST_CLASSES, MOST_ROUNDS = 64, 10


def packed(arrays: Mapping[str, Array]) -> str:
    archive = io.BytesIO()
    np.savez(archive, **arrays)  # type: ignore[arg-type]
    return base64.b64encode(archive.getvalue()).decode()


def unpacked(text: str, classes: int) -> dict[str, Array]:
    try:
        with np.load(io.BytesIO(base64.b64decode(text, validate=True))) as archive:
            arrays = dict(archive)
        sound = str(arrays["size"]) in SIZES and 1 <= arrays["rounds"] <= MOST_ROUNDS
        if not (sound and len(arrays["typical"]) == len(arrays["tolerances"]) == classes):
            raise ValueError(f"they are not those of a network with {classes} classes")
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise VividNetError(f"a trained primitive's weights are corrupt: {error}") from error
    return arrays
