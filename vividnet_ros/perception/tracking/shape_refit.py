"""Fits a track's known shape to an outline that is partly hidden or misread."""

from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.primitive import agreement
from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import shape_of

# The default minimum agreement, from 0 to 1, for a fit. A lower value would force the known shape onto other objects,
# and a higher one would reject noisy outlines.
_MIN_AGREEMENT = 0.75
# The minimum number of points on the object's own edge. With fewer, almost any shape and pose would fit.
_MIN_POINTS = 10
# The finite-difference step for the distance field's gradient, in pixels. It is small beside any outline's detail.
_DIFFERENCE_STEP = 0.05
# Where the field is sampled for each point: at the point, one step along x, and one step along y.
_DIFFERENCE_OFFSETS = np.array([[0], [_DIFFERENCE_STEP], [1j * _DIFFERENCE_STEP]])


def refit(shape: Instance, detection: Detection, min_agreement: float = _MIN_AGREEMENT) -> Instance | None:
    """Returns `shape` moved and turned onto the detected outline, or None if it does not fit.

    It takes four damped Gauss-Newton steps from the shape's present pose, with Cauchy weights that narrow each time.
    """
    points = detection.points[detection.free]
    if len(points) < _MIN_POINTS:
        return None
    allowed = agreement.tolerance(shape.size / 2, detection.pixel)
    # A round shape's angle cannot be measured, and its distance field is quicker if it is exactly round.
    field = replace(shape, width=shape.size, height=shape.size) if shape.symmetry == 0 else shape
    for loosening in (8, 3, 1.5, 1):
        here, right, down = geometry.outer_distance(field, points + _DIFFERENCE_OFFSETS)
        normal = (right - here + 1j * (down - here)) / _DIFFERENCE_STEP
        jacobian = np.stack((normal.real, normal.imag, polygons.cross(points - field.centre, normal) / field.size))
        weighted = jacobian / (1 + (here / (loosening * allowed)) ** 2)
        # The damping leaves whatever the visible edges do not fix where it was expected.
        dx, dy, turn = np.linalg.solve(weighted @ jacobian.T + 0.2 * np.eye(3), weighted @ here).tolist()
        field = field.moved(field.centre + complex(dx, dy), turn / field.size)
    p = float(agreement.outline_agreement(geometry.outer_distance(field, detection.points), detection.free, allowed))
    if p < min_agreement:
        return None
    visible = min(detection.area / polygons.area(shape_of(shape).outline(shape)), 1.0)
    return replace(shape, x=field.x, y=field.y, angle=field.angle, p=p, visible=visible, layer=detection.instance.layer)
