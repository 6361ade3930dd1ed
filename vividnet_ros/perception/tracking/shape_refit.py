"""A track's known shape as a further proposal for an outline that is partly hidden."""

from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.primitive import agreement
from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import shape_of

_LEAST_AGREEMENT = 0.75
_LEAST_POINTS = 10
_NUDGE = 0.05
_NUDGES = np.array([[0], [_NUDGE], [1j * _NUDGE]])


def refit(shape: Instance, detection: Detection, least: float = _LEAST_AGREEMENT) -> Instance | None:
    """`shape`, slid and turned from where it is onto the detected outline, or None where it does not fit."""
    points = detection.points[detection.free]
    if len(points) < _LEAST_POINTS:
        return None
    allowed = agreement.tolerance(shape.size / 2, detection.pixel)
    # A round shape's angle cannot be measured, and its distance field is quicker if it is exactly round.
    field = replace(shape, width=shape.size, height=shape.size) if shape.symmetry == 0 else shape
    for loosening in (8, 3, 1.5, 1):
        here, right, down = geometry.outer_distance(field, points + _NUDGES)
        normal = (right - here + 1j * (down - here)) / _NUDGE
        slopes = np.stack((normal.real, normal.imag, polygons.cross(points - field.centre, normal) / field.size))
        weighted = slopes / (1 + (here / (loosening * allowed)) ** 2)
        # The damping leaves whatever the visible edges do not fix where it was expected.
        dx, dy, turn = np.linalg.solve(weighted @ slopes.T + 0.2 * np.eye(3), weighted @ here).tolist()
        field = field.moved(field.centre + complex(dx, dy), turn / field.size)
    p = float(agreement.outline_agreement(geometry.outer_distance(field, detection.points), detection.free, allowed))
    if p < least:
        return None
    visible = min(detection.area / polygons.area(shape_of(shape).outline(shape)), 1.0)
    return replace(shape, x=field.x, y=field.y, angle=field.angle, p=p, visible=visible, layer=detection.instance.layer)
