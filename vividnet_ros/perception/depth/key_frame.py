"""A key frame: a picture whose corner features have known positions in space, and which finds them in later ones."""

from dataclasses import dataclass

import cv2
import numpy as np

from vividnet_ros.perception.camera.lens import Lens
from vividnet_ros.perception.depth.point_grid import PointGrid, axes_of, position_of
from vividnet_ros.perception.depth.table_outline import inset
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# A picture is halved until it has no more pixels than this. Features are then found to a fraction of a millimetre.
_MAX_PIXELS = 400 * 300
# The mean of this many pixels a side is subtracted, so that exposure and soft shadows do not shift the features.
_LOCAL_MEAN = (41, 41)
# The picture is cut into tiles of this many pixels a side, with at most one feature each. A count of features then
# measures an area, and one richly printed object cannot outvote a faint table.
_TILE = 20
# The maximum number of features. More would cost time and add little.
_MAX_FEATURES = 80
# The side of the Lucas-Kanade window, in pixels.
_WINDOW = 13
# A feature's weaker mean squared gradient, in grey levels a pixel, must be above that of a camera's noise, and above
# this share of its stronger one, which rules out straight edges.
_MIN_GRADIENT, _MIN_ROUNDNESS = 0.8, 0.08
# A feature is lost if its window differs by more than this many times its gradient, since something then covers it.
_MAX_DIFFERENCE = 2.0
# The optical flow stops after 10 iterations, or at a change of 0.02 pixels.
_FLOW_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02)
# A feature is at a jump in depth if a neighbour is this many times nearer.
_JUMP = 1.04
# Features are looked for in this share of the picture's width and height, since a window at its border is cut.
_INTERIOR = 0.96
# A feature more than this many metres above the table is on an object, which may move.
_OBJECT_HEIGHT = 0.01


def feature_picture(picture: Array) -> Array:
    """Returns the small grey picture in which features are found and followed."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    while grey.size > _MAX_PIXELS:
        grey = cv2.resize(grey, (grey.shape[1] // 2, grey.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return cv2.addWeighted(grey, 1, cv2.blur(grey, _LOCAL_MEAN), -1, 128)


def projected(points: Array, pose: Pose, lens: Lens) -> Array:
    """Returns the complex pixels of (N, 3) points. Those behind the camera land far outside the picture."""
    x, y, z = ((points - position_of(pose)) @ axes_of(pose)).T
    ahead = np.maximum(z, 1e-3)
    return lens.pixels(x / ahead, y / ahead)


@dataclass(frozen=True, eq=False)
class KeyFrame:
    """A `feature_picture` with its lens and pose, and N features.

    Each has a complex pixel, an (N, 3) point in the surface's frame and a gradient. `background` marks those on the
    table or in the room, and not on objects.
    """

    grey: Array
    lens: Lens
    pose: Pose
    pixels: Array
    points: Array
    gradients: Array
    background: Array

    @classmethod
    def of(cls, grey: Array, grid: PointGrid, pose: Pose, outline: Array) -> "KeyFrame":
        """Picks the features of a frame, where it has depth. `outline` is the table's."""
        lens, (pixels, gradients) = grid.lens.at_size(*grey.shape[::-1]), _corners(grey)
        cells = (
            (pixels + 0.5 + 0.5j) * (grid.lens.width / lens.width) - 0.5 - 0.5j - complex(*grid.box[:2])
        ) / grid.step
        at = polygons.as_pairs(np.append(cells, 0))[None]
        # A corner at a jump in depth belongs to the nearer side.
        here, nearest, filled = (
            cv2.remap(values, at, None, cv2.INTER_LINEAR)[0, :-1]
            for values in (grid.inverse, cv2.dilate(grid.inverse, None), grid.valid.astype(np.float32))
        )
        inverse = np.where((filled > 0.99) & (nearest < _JUMP * here), here, nearest)
        kept = np.flatnonzero(filled > 0.25)
        kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), _MAX_FEATURES)).astype(np.intp)]
        rays = lens.rays(np.append(pixels[kept], 0))[:-1]
        own = np.stack((rays.real, rays.imag, np.ones(len(kept))), axis=1) / inverse[kept, None]
        points = own @ axes_of(pose).T + position_of(pose)
        on_object = (points[:, 2] > _OBJECT_HEIGHT) & (inset(outline, points[:, :2] @ np.array([1, 1j])) > 0)
        return cls(grey, lens, pose, pixels[kept], points, gradients[kept], ~on_object)

    def __deepcopy__(self, memo: object) -> "KeyFrame":
        return self

    def find(self, grey: Array, pose: Pose) -> Array:
        """Returns each feature's complex pixel in a picture that was taken from about this pose, or NaN if lost."""
        expected, (down, across) = projected(self.points, pose, self.lens), grey.shape
        found = np.full(len(expected), np.nan, complex)
        shown = np.flatnonzero((np.abs(polygons.as_pairs(expected) / (across, down) - 0.5) < _INTERIOR / 2).all(axis=1))
        if not len(shown):
            return found
        # The picture is warped so that the table looks as it does here, since the flow allows only for a shift.
        warp = self._table_to_picture(pose) @ np.linalg.inv(self._table_to_picture(self.pose))
        if pose != self.pose:
            flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
            grey = cv2.warpPerspective(grey, warp, (across, down), flags=flags, borderValue=128)
        starts = cv2.perspectiveTransform(polygons.as_pairs(expected[shown])[None], np.linalg.inv(warp))[0]
        ends, status, differences = cv2.calcOpticalFlowPyrLK(
            self.grey, grey, polygons.as_pairs(self.pixels[shown]), starts, winSize=(_WINDOW, _WINDOW), maxLevel=2,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW, criteria=_FLOW_CRITERIA, minEigThreshold=1e-5,
        )  # fmt: skip
        good = (status.ravel() == 1) & (differences.ravel() < _MAX_DIFFERENCE * self.gradients[shown])
        found[shown[good]] = (cv2.perspectiveTransform(ends[None], warp)[0] @ np.array([1, 1j]))[good]
        return found

    def _table_to_picture(self, pose: Pose) -> Array:
        """Returns the homography from the surface to the picture, without the lens's distortion."""
        lens = self.lens
        matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
        return matrix @ axes_of(pose).T @ np.c_[np.eye(3)[:, :2], -position_of(pose)]


def _corners(grey: Array) -> tuple[Array, Array]:
    """Returns the complex pixel of each tile's best Shi-Tomasi corner, and the root of its mean squared gradient."""
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    xx, yy, xy = (cv2.blur(product, (7, 7)) for product in (dx * dx, dy * dy, dx * dy))
    total = xx + yy
    weaker = (total - cv2.magnitude(xx - yy, 2 * xy)) / 2
    weaker *= weaker > _MIN_ROUNDNESS * total
    margin = _WINDOW // 2
    down, across = (max(side - 2 * margin, 0) // _TILE for side in grey.shape)
    tiles = weaker[margin : margin + down * _TILE, margin : margin + across * _TILE].reshape(down, _TILE, across, _TILE)
    rows, columns = np.divmod(tiles.swapaxes(1, 2).reshape(down, across, _TILE**2).argmax(axis=2), _TILE)
    rows, columns = rows + margin + _TILE * np.arange(down)[:, None], columns + margin + _TILE * np.arange(across)
    strong = weaker[rows, columns] > _MIN_GRADIENT
    return (columns + 1j * rows)[strong], np.sqrt(total[rows, columns][strong])
