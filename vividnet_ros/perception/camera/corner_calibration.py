"""Finds a camera's placement from the four corners of a rectangle of known size, with no board or lens file."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.lens import MAX_RANGE_ON_RECTANGLE, Lens, Placement, check_size, pose_at
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# Three corners count as collinear if the outline turns by less than this angle at the middle one. The homography is
# then nearly singular.
_MIN_TURN = math.radians(3)
# The minimum distance between two corners, in pixels. Less suggests a repeated corner, or numbers that are not pixels.
_MIN_SIDE_PX = 16
# Four corners fix only eight numbers, so a prior on the lens settles the rest. These are its standard deviations: of
# the logarithms of the focal length and of the pixels' aspect, and of the centre as a share of the picture's longer
# side. Focal lengths vary widely between cameras, and the other two hardly do.
_FOCAL_SIGMA, _ASPECT_SIGMA, _CENTRE_SIGMA = 0.7, 0.02, 0.04
# The standard deviation of a corner in the fit, in pixels. It is tiny, so that the fit goes through the given corners.
_CORNER_NOISE_PX = 0.05
# Focal lengths to start the fit from, in units of the picture's longer side. There are several because the fit has a
# local minimum for each way of tilting the camera.
_FIRST_FOCALS = (0.6, 1.2, 3.0)
# The maximum ratio of a pixel's sides. No camera's pixels are further from square, even in stretched video.
_MAX_ASPECT = 1.5
# The maximum reprojection error of a corner, as a share of the rectangle's diagonal in the picture. With a given lens
# the fit is not exact, so this allows for roughly placed corners.
_MAX_MISS = 0.02
# A fitted lens that is this many standard deviations from the prior suggests that the size's two sides are swapped.
_MAX_LENS_DEVIATION = 5.0

# A lens, and the rotation and translation that take the surface's frame to the camera's.
_Camera = tuple[Lens, Rotation, Array]


def check_corners(numbers: Sequence[float]) -> Array:
    """Returns eight numbers as four complex pixels. Refuses them unless they go round a convex outline, either way."""
    if len(numbers) != 8:
        raise VividNetError(f"four corners are 8 numbers, an x and a y for each, but {len(numbers)} were given")
    if not all(map(math.isfinite, numbers)):
        raise VividNetError("a corner has a number that is not finite")
    corners = np.array(numbers, float).view(complex)
    sides = polygons.next_corners(corners) - corners
    if np.abs(corners[:, None] - corners)[np.triu_indices(4, 1)].min() < _MIN_SIDE_PX:
        raise VividNetError(f"two corners are under {_MIN_SIDE_PX} pixels apart. Give four different ones, in pixels")
    turns = polygons.cross(polygons.unit(sides), polygons.unit(polygons.next_corners(sides)))
    if np.abs(turns).min() < math.sin(_MIN_TURN):
        raise VividNetError("three of the corners lie in a line, so they are not those of a rectangle")
    if (turns > 0).sum() == 2:
        raise VividNetError("the corners' sides cross. Give the corners in order, going round the rectangle")
    if (turns > 0).sum() % 2:
        raise VividNetError("one corner lies inside the other three, so they are not those of a rectangle")
    return corners


@lru_cache(maxsize=8)
def placement_from(
    numbers: tuple[float, ...],
    size: tuple[float, float],
    picture_size: tuple[int, int],
    walls: bool = False,
    frame_id: str = "table",
    lens: Lens | None = None,
) -> Placement:
    """Returns the placement of a camera that sees a rectangle of `size` metres with its corners at `numbers`.

    The origin is at the first corner, x runs to the second, and y to the fourth. With no `lens`, one is fitted too.
    Raises an error if no plausible camera has that view.
    """
    corners, (width, height) = check_corners(numbers), picture_size
    check_size(size)
    # A corner may lie somewhat outside the picture, since a user can find it by extending the sides.
    if np.abs(polygons.as_pairs(corners) / picture_size - 0.5).max() > 1:
        raise VividNetError(
            f"a corner lies far outside the {width}x{height} picture. Are they from another size of it?"
        )
    places = np.array([[0, 0, 0], [size[0], 0, 0], [*size, 0], [0, size[1], 0]], float)
    if lens:
        (found, turn, shift), swapped = _with_lens(lens, places, corners), False
    else:
        (found, turn, shift), deviation = _without_lens(picture_size, places, corners)
        # The sides count as swapped if the lens is implausible, and swapping them gives a far more usual one.
        other = places * (size[1] / size[0], size[0] / size[1], 0)
        swapped = deviation > _MAX_LENS_DEVIATION and _without_lens(picture_size, other, corners)[1] < deviation / 3
    pose = pose_at(-turn.inv().apply(shift), turn.inv())
    farthest = np.abs(places[:, 0] + 1j * places[:, 1] - pose.origin).max()
    miss = np.abs(_projected(found, turn, shift, places) - corners).max() / abs(corners[2] - corners[0])
    if swapped or miss > _MAX_MISS or abs(math.log(found.fx / found.fy)) > math.log(_MAX_ASPECT):
        raise VividNetError(
            f"no camera sees a rectangle of {size[0]:g} by {size[1]:g} m with these corners. The first number is the "
            "side from the first corner to the second: are the two swapped?"
        )
    if farthest > MAX_RANGE_ON_RECTANGLE * abs(pose.z):
        raise VividNetError(
            f"with these corners and a size of {size[0]:g} by {size[1]:g} m, the camera looks along the surface too "
            "flatly. Raise it, or see whether the two sides are swapped"
        )
    return Placement(found, pose, frame_id, size, walls)


def _projected(lens: Lens, turn: Rotation, shift: Array, places: Array) -> Array:
    x, y, z = (turn.apply(places) + shift).T
    return lens.pixels(x / z, y / z)


def _with_lens(lens: Lens, places: Array, corners: Array) -> _Camera:
    """Solves for the pose of a camera whose lens is known (PnP)."""
    rays = lens.rays(corners).view(float).reshape(-1, 2)
    _, turn, shift = cv2.solvePnP(places, rays, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
    return lens, Rotation.from_rotvec(turn.ravel()), shift.ravel()


def _without_lens(picture_size: tuple[int, int], places: Array, corners: Array) -> tuple[_Camera, float]:
    """Fits the pose and the most probable lens to the corners, by Levenberg-Marquardt.

    Also returns the lens's distance from the prior, in standard deviations.
    """
    side, middle = max(picture_size), (np.array(picture_size) - 1) / 2
    usual, scale = Lens(*picture_size, side, side, *middle.tolist()), places.max()

    def camera(values: Array) -> _Camera:
        focal, aspect, right, down = values[:4].clip(-5, 5).tolist()
        fx, fy = side * math.exp(focal), side * math.exp(focal + aspect)
        lens = replace(usual, fx=fx, fy=fy, cx=usual.cx + right * side, cy=usual.cy + down * side)
        return lens, Rotation.from_rotvec(values[4:7]), values[7:] * scale

    def errors(values: Array) -> Array:
        missed = (_projected(*camera(values), places) - corners).view(float) / _CORNER_NOISE_PX
        return np.append(missed, values[:4] / (_FOCAL_SIGMA, _ASPECT_SIGMA, _CENTRE_SIGMA, _CENTRE_SIGMA))

    fits = []
    for focal in _FIRST_FOCALS:
        _, turn, shift = _with_lens(replace(usual, fx=focal * side, fy=focal * side), places, corners)
        start = np.concatenate(([math.log(focal), 0, 0, 0], turn.as_rotvec(), shift / scale))
        fits.append(least_squares(errors, start, method="lm", max_nfev=600))
    best = min(fits, key=lambda fit: fit.cost)
    return camera(best.x), math.sqrt(2 * best.cost)
