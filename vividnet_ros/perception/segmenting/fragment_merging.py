"""Joins touching pieces into one, where they have the outline of a part that has been taught."""

from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.outlines import POINTS
from vividnet_ros.capsules.semantic import fragments
from vividnet_ros.capsules.semantic.network import CapsuleNetwork, is_one_whole
from vividnet_ros.scene.planar import geometry, polygons

# Looking for pieces costs the square of their number, and a crowd of this many is no one part.
_MOST_DETECTIONS = 60


def with_parts_joined(network: CapsuleNetwork, detections: list[Detection]) -> list[Detection]:
    if not network.knows_plain_outlines or len(detections) > _MOST_DETECTIONS:
        return detections
    found, items = dict(enumerate(detections)), [detection.instance for detection in detections]
    for group in fragments.groups_in(items):
        pieces = [items[index] for index in group]
        if is_one_whole(network.parse([blob := fragments.joined(pieces)])) and not is_one_whole(network.parse(pieces)):
            largest, outline = (
                max((found.pop(index) for index in group), key=lambda own: own.area),
                geometry.outline(blob),
            )
            points, area = polygons.resample(outline, POINTS), polygons.area(outline)
            found[group[0]] = replace(largest, instance=blob, points=points, free=np.ones(POINTS, bool), area=area)
    return list(found.values())
