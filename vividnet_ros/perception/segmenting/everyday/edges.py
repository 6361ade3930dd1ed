"""The picture's colour edges, against which a proposed mask's outline is checked (4.3.2)."""

import cv2
import numpy as np

from vividnet_ros.perception.segmenting.everyday.proposals import Proposal
from vividnet_ros.scene.planar.polygons import Array

# Edges are measured at this many points along a side of one of SAM's cells, as `Proposal.fine` has.
_POINTS_PER_CELL = 3
# An outline is on an edge where the colour steps by the second of these, in grey levels, and not at all at the first. A
# soft shadow's outline stays under it.
_STEPS = (4.0, 10.0)
# On a rough table they are at least these multiples of the picture's lower quartile, which is the table's own grain.
_GRAINS = (1.2, 2.2)
# That stops at this many grey levels, since in clutter even the lower quartile is edges.
_MAX_GRAIN = 9.0


class Edges:
    """The strength of the colour edge near each point. `at_cells` has the greatest in each of SAM's cells.

    `grain` is their lower quartile.
    """

    def __init__(self, picture: Array, shape: tuple[int, int]) -> None:
        size = _POINTS_PER_CELL * shape[1], _POINTS_PER_CELL * shape[0]
        small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        across, down = (cv2.Sobel(small, cv2.CV_32F, *order, scale=0.25) for order in ((1, 0), (0, 1)))
        self._steps = cv2.dilate(cv2.magnitude(across, down).max(axis=2), None)
        self.at_cells = self._steps[1::_POINTS_PER_CELL, 1::_POINTS_PER_CELL]
        self.grain = float(np.quantile(self.at_cells, 0.25))
        self._ramp = np.maximum(_STEPS, np.multiply(_GRAINS, min(self.grain, _MAX_GRAIN)))

    def agreement(self, proposal: Proposal) -> float:
        """Returns the share of the mask's outline that lies on an edge, leaving out the picture's border."""
        mask = proposal.fine.view(np.uint8)
        steps = self._steps[mask > cv2.erode(mask, None)]
        return float(np.interp(steps, self._ramp, (0, 1)).mean()) if len(steps) else 0.0
