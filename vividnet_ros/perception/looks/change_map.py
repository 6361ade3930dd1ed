"""Finds what has changed in the picture since the slow look last read it, and that no track explains."""

import cv2
import numpy as np

from vividnet_ros.scene.planar.polygons import Array

# A pixel has changed from this many grey levels on.
_CHANGE = 16
# A change needs an edge of this many grey levels across three pixels. A soft shadow has none.
_EDGE = 18
# It also needs this many pixels, of which so many are on such an edge.
_MIN_AREA, _MIN_EDGE = 40, 12
# A change is at rest if under this share of it differs from the frame before.
_MAX_RESTLESS = 0.03


class ChangeMap:
    """Compares working pictures with a reference, in which each pixel is as it was when it was last explained."""

    def __init__(self, picture: Array) -> None:
        self._reference, self._previous = picture.copy(), picture
        self.changed, self.at_rest = np.zeros(picture.shape[:2], bool), True

    def update(self, picture: Array, ignored: Array) -> None:
        """Sets `changed` and `at_rest` for the next picture. The `ignored` pixels never count."""
        differs = (_largest(cv2.absdiff(picture, self._reference)) > _CHANGE) & ~ignored
        self.changed, self.at_rest = np.zeros_like(differs), True
        if np.count_nonzero(differs) >= _MIN_AREA:
            solid = cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
            count, labels = cv2.connectedComponents(cv2.morphologyEx(solid, cv2.MORPH_CLOSE, None, iterations=2))
            difference = cv2.addWeighted(picture, 0.5, self._reference, -0.5, 128)
            edges = _largest(cv2.morphologyEx(difference, cv2.MORPH_GRADIENT, None)) > _EDGE / 2
            kept = (np.bincount(labels[differs], minlength=count) >= _MIN_AREA) & (
                np.bincount(labels[edges], minlength=count) >= _MIN_EDGE
            )
            kept[0] = False
            self.changed = kept[labels]
            restless = self.changed & (_largest(cv2.absdiff(picture, self._previous)) > _CHANGE)
            self.at_rest = np.count_nonzero(restless) <= _MAX_RESTLESS * np.count_nonzero(self.changed)
        self._previous = picture

    def explain(self, picture: Array, where: Array) -> None:
        """Takes the marked pixels of the picture into the reference."""
        cv2.copyTo(picture, where.view(np.uint8), self._reference)

    def move(self, shift: complex, turn: complex) -> None:
        """Follows the camera, which has taken each point z of the picture to shift + turn × z."""
        matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
        self._reference, self._previous = (
            cv2.warpAffine(
                picture, matrix, picture.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
            )
            for picture in (self._reference, self._previous)
        )


def _largest(picture: Array) -> Array:
    blue, green, red = cv2.split(picture)
    return cv2.max(cv2.max(blue, green), red)
