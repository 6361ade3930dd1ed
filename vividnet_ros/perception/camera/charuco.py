"""The ChArUco board, and a camera's place from pictures of it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.lens import Lens, Placement, pose_at
from vividnet_ros.scene.planar.polygons import Array, as_pairs

# It fits A4 and US Letter, with a printer's margins.
COLUMNS, ROWS, SQUARE_M = 7, 5, 0.035
# A square is so many of a marker's cells across, and the marker two fewer.
_CELLS = 8
_LEAST_CORNERS = 10
LEAST_VIEWS = 5
# Views must differ by this much in how the board is tilted, or they leave the focal length open.
_LEAST_TILT = math.radians(15)
_WORST_ERROR_PX = 2.0


class Corners(NamedTuple):
    places: Array  # (N, 3) in metres, from the board's lower left corner
    pixels: Array  # (N,)


def _board() -> Any:
    if not hasattr(cv2, "aruco") or not hasattr(cv2.aruco, "CharucoDetector"):
        raise VividNetError(f"calibrating needs OpenCV 4.7 or later, and this is {cv2.__version__}")
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    return cv2.aruco.CharucoBoard((COLUMNS, ROWS), 1.0, 1 - 2 / _CELLS, markers)


def cells() -> Array:
    """The board as a picture, with a pixel for each cell."""
    return _board().generateImage((COLUMNS * _CELLS * 4, ROWS * _CELLS * 4))[2::4, 2::4]


def svg() -> str:
    """The board at its true size, with its axes named beneath it."""
    width, height, cell = COLUMNS * _CELLS, ROWS * _CELLS, 1000 * SQUARE_M / _CELLS
    black = "".join(f"M{x} {y}h1v1h-1z" for y, x in np.argwhere(cells() == 0).tolist())
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{(width + 2) * cell}mm" height="{(height + 3) * cell}mm" '
        f'viewBox="-1 -1 {width + 2} {height + 3}"><rect x="-1" y="-1" width="100%" height="100%" fill="#fff"/>'
        f'<path d="{black}"/><text y="{height + 1.5}" font-size="0.8" font-family="sans-serif">↑ This corner is the '
        f"origin. x runs to the right and y up the page. A square is {1000 * SQUARE_M:g} mm.</text></svg>\n"
    )


def find(picture: Array, square: float, name: str) -> Corners:
    if not 1e-3 <= square <= 10:
        raise VividNetError(f"a square of {square:g} m is outside the limits of 0.001 and 10 m")
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    found, numbers, *_ = cv2.aruco.CharucoDetector(_board()).detectBoard(grey)
    if (count := 0 if numbers is None else len(numbers)) < _LEAST_CORNERS:
        raise VividNetError(
            f"{name} shows {count} of the board's corners, and {_LEAST_CORNERS} are needed. "
            "Bring the board nearer, or print it larger"
        )
    pixels = found.reshape(-1, 2).astype(np.float32)
    spacing = np.sort(np.linalg.norm(pixels[:, None] - pixels, axis=2), axis=1)[:, 1].min()
    # OpenCV's versions differ by half a pixel in where they put a ChArUco corner. This does not.
    window, enough = max(round(spacing / _CELLS), 2), (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-3)
    pixels = cv2.cornerSubPix(grey, pixels, (window, window), (-1, -1), enough).reshape(-1, 2)
    row, column = np.divmod(numbers.ravel(), COLUMNS - 1)
    return Corners(square * np.column_stack((column + 1, ROWS - 1 - row, 0 * row)), pixels @ np.array([1, 1j]))


def lens_from(views: Sequence[Corners], width: int, height: int) -> Lens:
    """From views of the board at several tilts."""
    if len(views) < LEAST_VIEWS:
        raise VividNetError(
            f"the lens is not known. Give --lens, or {LEAST_VIEWS} or more pictures with the board at different tilts"
        )
    places = [own.places.astype(np.float32) for own in views]
    pixels = [as_pairs(own.pixels) for own in views]
    _, matrix, distortion, turns, _ = cv2.calibrateCamera(
        places, pixels, (width, height), None, None, flags=cv2.CALIB_FIX_K3
    )
    normals = Rotation.from_rotvec(np.reshape(turns, (-1, 3))).apply((0, 0, 1))
    if (normals @ normals.T).min() > math.cos(_LEAST_TILT):
        raise VividNetError("the board lies at much the same tilt in every picture, which does not show the lens")
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
    return Lens(width, height, fx, fy, cx, cy, distortion=tuple(distortion.ravel().tolist()))


def placement_from(corners: Corners, lens: Lens, frame_id: str) -> tuple[Placement, float]:
    """From the board lying on the work surface. Also returns how far its corners lie from the fit, in pixels."""
    rays = lens.rays(corners.pixels).view(float).reshape(-1, 2)
    _, turn, shift = cv2.solvePnP(corners.places, rays, np.eye(3), None)
    rotation = Rotation.from_rotvec(turn.ravel()).inv()
    placement = Placement(lens, pose_at(-rotation.apply(shift.ravel()), rotation), frame_id)
    error = float(
        np.sqrt(np.mean(np.abs(placement.pixels(corners.places @ np.array([1, 1j, 0])) - corners.pixels) ** 2))
    )
    if error > _WORST_ERROR_PX:
        raise VividNetError(f"the corners lie {error:.1f} pixels from any flat board. Flatten it, and check the lens")
    return placement, error
