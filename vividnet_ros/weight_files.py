"""Reads and writes network weights as NumPy archives that hold no pickles. It needs no torch."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vividnet_ros.errors import VividNetError
from vividnet_ros.files import replace_file

# The folder of the pre-trained weights that come with the package.
SHIPPED_WEIGHTS = Path(__file__).with_name("weights")
# The version of the archives' layout. An archive of another version is refused, so that it cannot be misread.
FORMAT = 1


def write_weights(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Writes the named arrays as one archive, atomically."""
    archive = io.BytesIO()
    np.savez_compressed(archive, format=FORMAT, **arrays)
    replace_file(path, archive.getvalue())


def read_weights(path: Path) -> dict[str, NDArray[Any]]:
    """Returns an archive's arrays by name."""
    with np.load(path) as archive:
        arrays = dict(archive)
    if (found := int(arrays.pop("format"))) != FORMAT:
        raise VividNetError(f"{path} has weights format {found}, and this version reads format {FORMAT}")
    return arrays
