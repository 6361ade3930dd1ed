"""Draws and detects the ChArUco board, and calibrates a camera's lens and placement from pictures of it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.lens import Lens, Placement, pose_at
from vividnet_ros.scene.planar.polygons import Array, as_pairs

# The board's size in squares.
COLUMNS, ROWS = 7, 5
# The side of a printed square in metres. The board then fits A4 and US Letter, with a printer's margins.
SQUARE_M = 0.035
# A square's side in marker cells: a 4×4 code, its black border, and one white cell on each side.
_CELLS = 8
# The minimum number of the board's 24 inner corners in a picture. A pose from fewer is too sensitive to noise.
_MIN_CORNERS = 10
# The minimum number of pictures to calibrate a lens from. Fewer constrain its distortion poorly.
MIN_VIEWS = 5
# Some two views must differ by this angle in the board's tilt, or they leave the focal length undetermined.
_MIN_TILT = math.radians(15)
# The maximum RMS reprojection error in pixels. Corners are found to a fraction of a pixel, so more means a bent board
# or a wrong lens.
_MAX_ERROR_PX = 2.0


class Corners(NamedTuple):
    """The board's corners that were detected in one picture."""

    places: Array  # (N, 3) in metres, from the board's lower left corner
    pixels: Array  # (N,) complex, in the picture


def _board() -> Any:
    if not hasattr(cv2, "aruco") or not hasattr(cv2.aruco, "CharucoDetector"):
        raise VividNetError(f"calibrating needs OpenCV 4.7 or later, and this is {cv2.__version__}")
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    return cv2.aruco.CharucoBoard((COLUMNS, ROWS), 1.0, 1 - 2 / _CELLS, markers)


def cells() -> Array:
    """Returns the board as a grey picture, with one pixel for each marker cell."""
    return _board().generateImage((COLUMNS * _CELLS * 4, ROWS * _CELLS * 4))[2::4, 2::4]


def svg() -> str:
    """Returns the board as an SVG file to print at its true size, with its axes described beneath it."""
    width, height, cell = COLUMNS * _CELLS, ROWS * _CELLS, 1000 * SQUARE_M / _CELLS
    black = "".join(f"M{x} {y}h1v1h-1z" for y, x in np.argwhere(cells() == 0).tolist())
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{(width + 2) * cell}mm" height="{(height + 3) * cell}mm" '
        f'viewBox="-1 -1 {width + 2} {height + 3}"><rect x="-1" y="-1" width="100%" height="100%" fill="#fff"/>'
        f'<path d="{black}"/><text y="{height + 1.5}" font-size="0.8" font-family="sans-serif">↑ This corner is the '
        f"origin. x runs to the right and y up the page. A square is {1000 * SQUARE_M:g} mm.</text></svg>\n"
    )


def find(picture: Array, square: float, name: str) -> Corners:
    """Detects the board's corners in a BGR picture, and raises an error if too few show.

    `square` is the side of a printed square in metres, and `name` names the picture in the error.
    """
    if not 1e-3 <= square <= 10:
        raise VividNetError(f"a square of {square:g} m is outside the limits of 0.001 and 10 m")
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    found, numbers, *_ = cv2.aruco.CharucoDetector(_board()).detectBoard(grey)
    if (count := 0 if numbers is None else len(numbers)) < _MIN_CORNERS:
        raise VividNetError(
            f"{name} shows {count} of the board's corners, and {_MIN_CORNERS} are needed. "
            "Bring the board nearer, or print it larger"
        )
    pixels = found.reshape(-1, 2).astype(np.float32)
    spacing = np.sort(np.linalg.norm(pixels[:, None] - pixels, axis=2), axis=1)[:, 1].min()
    # OpenCV's versions differ by half a pixel in where they put a ChArUco corner. Refining it removes that.
    window, criteria = max(round(spacing / _CELLS), 2), (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-3)
    pixels = cv2.cornerSubPix(grey, pixels, (window, window), (-1, -1), criteria).reshape(-1, 2)
    row, column = np.divmod(numbers.ravel(), COLUMNS - 1)
    return Corners(square * np.column_stack((column + 1, ROWS - 1 - row, 0 * row)), pixels @ np.array([1, 1j]))


def lens_from(views: Sequence[Corners], width: int, height: int) -> Lens:
    """Calibrates a lens from views of the board at several tilts."""
    if len(views) < MIN_VIEWS:
        raise VividNetError(
            f"the lens is not known. Give --lens, or {MIN_VIEWS} or more pictures with the board at different tilts"
        )
    places = [view.places.astype(np.float32) for view in views]
    pixels = [as_pairs(view.pixels) for view in views]
    _, matrix, distortion, rotations, _ = cv2.calibrateCamera(
        places, pixels, (width, height), None, None, flags=cv2.CALIB_FIX_K3
    )
    normals = Rotation.from_rotvec(np.reshape(rotations, (-1, 3))).apply((0, 0, 1))
    if (normals @ normals.T).min() > math.cos(_MIN_TILT):
        raise VividNetError("the board lies at much the same tilt in every picture, which does not show the lens")
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
    return Lens(width, height, fx, fy, cx, cy, distortion=tuple(distortion.ravel().tolist()))


def placement_from(corners: Corners, lens: Lens, frame_id: str) -> tuple[Placement, float]:
    """Finds the camera's placement from a view of the board lying on the work surface (PnP).

    Also returns the RMS reprojection error in pixels.
    """
    rays = lens.rays(corners.pixels).view(float).reshape(-1, 2)
    _, turn, shift = cv2.solvePnP(corners.places, rays, np.eye(3), None)
    rotation = Rotation.from_rotvec(turn.ravel()).inv()
    placement = Placement(lens, pose_at(-rotation.apply(shift.ravel()), rotation), frame_id)
    error = float(
        np.sqrt(np.mean(np.abs(placement.pixels(corners.places @ np.array([1, 1j, 0])) - corners.pixels) ** 2))
    )
    if error > _MAX_ERROR_PX:
        raise VividNetError(f"the corners lie {error:.1f} pixels from any flat board. Flatten it, and check the lens")
    return placement, error
