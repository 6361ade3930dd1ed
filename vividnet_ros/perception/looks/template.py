"""Follows one object's pixels from frame to frame, from the mask that the slow look gave it."""

import cmath

import cv2
import numpy as np

from vividnet_ros.perception.looks.alignment import BLUE, TOLERANCE, WEIGHT, X, Y, aligned, compared
from vividnet_ros.perception.looks.working_frames import WorkingFrame
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array

# The points of a template. Half of them are drawn in proportion to the picture's gradient.
_POINTS = 320
# The most corners of an outline.
_MAX_CORNERS = 48
# A mask's outline is its largest piece's if that has this share of it, and otherwise the convex hull of all.
_MAIN_PIECE = 0.9
# A point tolerates this share of its difference from the surroundings, within these bounds in grey levels.
_TOLERANCE_SHARE, _TOLERANCES = 0.45, (12.0, 40.0)
# A point's weight, by that difference. One that looks like the surroundings says little.
_WEIGHTS = ((12.0, 30.0), (0.1, 1.0))
# An object is lost under this agreement.
LOST = 0.4
# It is searched for within this many working pixels of its prediction, or of the second number while it is lost.
_REACH, _LOST_REACH = 10, 24
# It has not moved while its mean misfit stays within this many tolerances of the last alignment's.
_UNCHANGED = 0.02
# A smaller motion than this many working pixels is noise, so that a still object stays exactly still.
_MIN_MOTION = 0.15
# In each frame in which it moves, the colours that nearly fit move this share towards the picture's, which follows an
# object that turns or passes through shade.
_ADAPTATION, _ADAPTS_WITHIN = 0.25, 2.0
# Its scale stays within this factor of the look's.
_MAX_SCALE = 1.8
# A lost object keeps its velocity for this many seconds.
_COAST_S = 0.3


class Template:
    """An object's colours at some points. It lies at `centre` in working pixels, turned and scaled by `similarity`.

    `agreement` is the weighted share of its points that fit the last frame, and `inside` the share within that frame.
    """

    def __init__(self, frame: WorkingFrame, mask: Array) -> None:
        """`mask` has the size of the frame that the working frame was made from."""
        outline = frame.from_frame(_outline_of(mask))
        self.centre, self.similarity = polygons.centroid(outline), 1 + 0j
        self._outline, self._points = outline - self.centre, _points_of(frame, mask, self.centre)
        self._radius = float(np.abs(self._outline).max())
        self._patch, self._patch_offset = _patch_of(mask, complex(frame.to_frame(np.array(self.centre))))
        self.agreement, self.inside, self.seen_s, self.moved_s = 1.0, 1.0, frame.seconds, -np.inf
        self._seconds, self._misfit, self._velocity, self._spin = frame.seconds, 0.0, 0j, 0.0

    @property
    def is_lost(self) -> bool:
        return self.agreement < LOST

    @property
    def outline(self) -> Array:
        """Its present outline, in working pixels."""
        return self.centre + self.similarity * self._outline

    def follow(self, frame: WorkingFrame) -> None:
        """Finds it in a later frame. If it is not found, it goes on as it was moving for a moment, and then waits."""
        elapsed, self._seconds = frame.seconds - self._seconds, frame.seconds
        last = _pose(self.centre, self.similarity)
        found = compared(frame.picture, self._points, last)
        if not (self.is_lost or self._velocity) and _mean_misfit(found) < self._misfit + _UNCHANGED:
            self.seen_s = frame.seconds
            self._score(found)
            return
        centre, similarity = (
            self.centre + self._velocity * elapsed,
            self.similarity * cmath.rect(1, self._spin * elapsed),
        )
        reach = _LOST_REACH if self.is_lost else min(_REACH + int(abs(self._velocity) * elapsed / 2), _LOST_REACH)
        pose = aligned(frame.picture, self._points, _pose(centre, similarity), last, reach)
        was_lost, there = self.is_lost, compared(frame.picture, self._points, pose)
        self._score(there)
        # Something else may fit a little, so it takes more to find an object again than to keep it.
        if (
            self.agreement < (1.5 if was_lost else 1) * LOST
            or not 1 / _MAX_SCALE < abs(complex(*pose[2:])) < _MAX_SCALE
        ):
            self.agreement = 0.0
            if frame.seconds - self.seen_s > _COAST_S:
                self._velocity, self._spin = 0j, 0.0
            self.centre += self._velocity * elapsed
            return
        self.seen_s, self._misfit = frame.seconds, _mean_misfit(there)
        centre, similarity = complex(*pose[:2]), complex(*pose[2:])
        if abs(centre - self.centre) + self._radius * abs(similarity - self.similarity) < _MIN_MOTION:
            self._velocity, self._spin, self._misfit = 0j, 0.0, _mean_misfit(found)
            return
        if elapsed and not was_lost:
            self._velocity, self._spin = (
                (centre - self.centre) / elapsed,
                cmath.phase(similarity / self.similarity) / elapsed,
            )
        self.centre, self.similarity, self.moved_s = centre, similarity, frame.seconds
        near, colours = (there[:, :1] >= 0) & (there[:, :1] < _ADAPTS_WITHIN), self._points[:, BLUE : BLUE + 3]
        colours += _ADAPTATION * near * (there[:, 1:] - colours)

    def outside(self, frame: WorkingFrame, covered: Array) -> tuple[float, float]:
        """Returns the share of its points that the mask leaves exposed, and the share of those that fit the frame."""
        misfits = compared(frame.picture, self._points, _pose(self.centre, self.similarity))[:, 0]
        places = (self.centre + self.similarity * (self._points[:, X] + 1j * self._points[:, Y]))[misfits >= 0]
        exposed = ~covered[np.rint(places.imag).astype(int), np.rint(places.real).astype(int)]
        return exposed.sum() / len(misfits), (misfits[misfits >= 0][exposed] < 1).sum() / max(exposed.sum(), 1)

    def placed_patch(self, frame: WorkingFrame) -> tuple[Array, Array]:
        """Returns its mask as it was cut, and the (2, 3) matrix that takes that to its present place in the frame."""
        turn, corner = self.similarity, frame.to_frame(np.array(self.centre)) + self.similarity * self._patch_offset
        return self._patch, np.array([[turn.real, -turn.imag, corner.real], [turn.imag, turn.real, corner.imag]])

    def _score(self, found: Array) -> None:
        weights = self._points[:, WEIGHT] * (inside := found[:, 0] >= 0)
        self.agreement, self.inside = (
            float(weights @ (found[:, 0] < 1) / max(weights.sum(), 1e-9)),
            float(inside.mean()),
        )


def _pose(centre: complex, similarity: complex) -> Array:
    return np.array([centre.real, centre.imag, similarity.real, similarity.imag])


def _mean_misfit(found: Array) -> float:
    return float(found[:, 0].clip(0, 2).mean())


def _outline_of(mask: Array) -> Array:
    """Returns a polygon of at most `_MAX_CORNERS` round a mask, which runs from +x towards +y."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    # At twice the size a contour runs a quarter of a pixel inside the edge, and even one pixel has an area.
    doubled = cv2.resize(
        mask[y : y + height, x : x + width].view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST
    )
    pieces = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = np.array([cv2.contourArea(piece) for piece in pieces])
    contour = (
        pieces[areas.argmax()] if areas.max() > _MAIN_PIECE * areas.sum() else cv2.convexHull(np.concatenate(pieces))
    )
    corners, tolerance = contour.reshape(-1, 2) @ np.array([1, 1j]), min(2.0, min(width, height) / 4)
    while len(corners) > _MAX_CORNERS:
        corners, tolerance = polygons.simplified(contour, tolerance), 1.3 * tolerance
    corners = (corners - (0.5 + 0.5j)) / 2 + complex(x, y)
    return corners if polygons.area(corners) > 0 else corners[::-1]


def _patch_of(mask: Array, centre: complex) -> tuple[Array, complex]:
    """Returns the part of the mask that is not empty, and where its corner is from the centre."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return mask[y : y + height, x : x + width].astype(np.uint8), complex(x, y) - centre


def _points_of(frame: WorkingFrame, mask: Array, centre: complex) -> Array:
    """Returns the array that `alignment` takes. Its points on the edge are what a plain object is followed by."""
    picture = frame.picture
    own = (cv2.resize(mask.view(np.uint8) * 255, picture.shape[1::-1], interpolation=cv2.INTER_AREA) > 0).view(np.uint8)
    ring = cv2.dilate(own, None, iterations=5) > cv2.dilate(own, None, iterations=2)
    rows, columns = np.nonzero(own)
    slopes = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, None)[rows, columns].max(axis=1).clip(1, 80).astype(float)
    chances = np.cumsum(slopes / slopes.sum() + 1 / len(slopes)) / 2
    # Steps of the golden ratio spread the points evenly, also when only some of them are used.
    chosen = np.searchsorted(chances, np.arange(_POINTS) * (5**0.5 - 1) / 2 % 1).clip(0, len(rows) - 1)
    colours = picture[rows[chosen], columns[chosen]].astype(float)
    contrast = np.abs(colours - (np.median(picture[ring], axis=0) if ring.any() else 0)).max(axis=1)
    points = np.c_[
        columns[chosen] - centre.real, rows[chosen] - centre.imag, colours, contrast, np.interp(contrast, *_WEIGHTS)
    ]
    points[:, TOLERANCE] = (_TOLERANCE_SHARE * contrast).clip(*_TOLERANCES)
    return points
