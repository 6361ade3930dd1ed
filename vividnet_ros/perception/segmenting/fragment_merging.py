"""Merges touching detections into one, if together they have the outline of a taught object."""

from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.outlines import POINTS
from vividnet_ros.capsules.semantic import fragments
from vividnet_ros.capsules.semantic.network import CapsuleNetwork, is_one_composite
from vividnet_ros.scene.planar import geometry, polygons

# Merging is skipped in a frame with more detections than this. The search tests every pair, so its cost grows with the
# square of their number.
_MAX_DETECTIONS = 60


def with_parts_joined(network: CapsuleNetwork, detections: list[Detection]) -> list[Detection]:
    """Returns the detections, with each group of touching fragments replaced by one blob where that helps.

    A group is merged if the capsule network recognises the blob as a taught object, but not the separate fragments.
    """
    if not network.knows_plain_outlines or len(detections) > _MAX_DETECTIONS:
        return detections
    found, items = dict(enumerate(detections)), [detection.instance for detection in detections]
    for group in fragments.groups_in(items):
        pieces = [items[index] for index in group]
        if is_one_composite(network.parse([blob := fragments.joined(pieces)])) and not is_one_composite(
            network.parse(pieces)
        ):
            largest = max((found.pop(index) for index in group), key=lambda piece: piece.area)
            outline = geometry.outline(blob)
            points, area = polygons.resample(outline, POINTS), polygons.area(outline)
            found[group[0]] = replace(largest, instance=blob, points=points, free=np.ones(POINTS, bool), area=area)
    return list(found.values())
