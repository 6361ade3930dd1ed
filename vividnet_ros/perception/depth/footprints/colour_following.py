"""Follows raised things by their colours while there is no depth, by matching a template of each one's top."""

import cmath
from dataclasses import dataclass, replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.perception.depth.footprints.depth_view import DepthView
from vividnet_ros.scene.planar import geometry
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import Similarity

# A template has this many samples from its middle to its side, and is searched for as many to each side.
_HALF = 16
# It covers this many samples round the footprint, so that it holds the edges.
_MARGIN = 2
# The turn to each side that is tried in a frame, in radians.
_TURN = 0.1
# A thing is lost if its best match leaves more than this share of the difference between it and the bare table.
_MAX_MISMATCH = 0.4
# A smaller shift, in samples, or share of `_TURN` is taken as noise, so that a still thing stays exactly still.
_MIN_CHANGE = 0.2
# The standard deviation of a matched centre, as a share of the thing's size.
_CENTRE_NOISE = 0.006


@dataclass(frozen=True)
class Footprint:
    """A raised thing as the depth last showed it: its detection in `view`, and the `level` at which it is widest.

    Since then it has moved by `shift` and turned by `turn`, in that view's pixels. `step` is its last frame's shift.
    """

    detection: Detection
    view: DepthView
    level: float
    shift: complex = 0j
    turn: float = 0.0
    step: complex = 0j

    def seen_in(self, view: DepthView) -> Detection:
        """Returns the detection where it now is, in another frame's pixels."""
        motion, found = self._motion(view, self.shift, self.turn), self.detection
        item, noise = motion.instance(found.instance), max(found.noise, _CENTRE_NOISE * found.instance.size)
        return replace(found, instance=item, points=motion.point(found.points), noise=noise)

    def followed(self, view: DepthView, table: Array) -> "Footprint | None":
        """Returns it as it lies in a later frame, or None if it does not show. `table` is the table's colour."""
        item = self.detection.instance
        spacing = float(np.abs(geometry.outline(item) - item.centre).max()) / (_HALF - _MARGIN)
        places, now = item.centre + spacing * _square(_HALF), view.at_level(self.level)
        template = self.view.at_level(self.level).sample(places)
        mask = (geometry.outer_distance(item, places) < _MARGIN * spacing).astype(np.float32)
        shift, turn, turns = self.shift + self.step, self.turn, (-_TURN, 0, _TURN) if item.symmetry else (0,)
        # Interpolation is exact only near a sample, so the wide search is followed by narrow ones from its result.
        for reach in (_HALF, 1, 1):
            wider = item.centre + spacing * _square(_HALF + reach)
            pictures = (now.sample(self._motion(view, shift, turn + more).point(wider)) for more in turns)
            costs = np.array([cv2.matchTemplate(picture, template, cv2.TM_SQDIFF, mask=mask) for picture in pictures])
            best, row, column = (int(index) for index in np.unravel_index(costs.argmin(), costs.shape))
            offset = complex(_lowest(costs[best, row], column) - reach, _lowest(costs[best, :, column], row) - reach)
            shift += offset * cmath.rect(spacing, turn + turns[best])
            turn += _TURN * (_lowest(costs[:, row, column], best) - len(turns) // 2)
        if costs.min() > _MAX_MISMATCH * ((template - table) ** 2 * mask[..., None]).sum():
            return None
        if abs(shift - self.shift) < _MIN_CHANGE * spacing and abs(turn - self.turn) < _MIN_CHANGE * _TURN:
            return replace(self, step=0j)
        return replace(self, shift=shift, turn=turn, step=shift - self.shift)

    def _motion(self, view: DepthView, shift: complex, turn: float) -> Similarity:
        """Returns the transform that turns and shifts the footprint, and takes it to another frame's pixels."""
        centre = self.detection.instance.centre
        now = view.to_scene.inverse.point(self.view.to_scene.point(centre + shift))
        heading = view.to_scene.inverse.vector(self.view.to_scene.vector(cmath.rect(1, turn)))
        return Similarity(now - heading * centre, cmath.phase(heading), abs(heading))


def _square(half: int) -> Array:
    """Returns a square of complex whole numbers round 0."""
    steps = np.arange(-half, half + 1)
    return steps + 1j * steps[:, None]


def _lowest(costs: Array, index: int) -> float:
    """Returns where the parabola through the least cost and its two neighbours is lowest."""
    if not 0 < index < len(costs) - 1:
        return index
    before, least, after = costs[index - 1 : index + 2].tolist()
    return index + (before - after) / max(2 * (before + after - 2 * least), 1e-9)
