"""Runs the added primitives (plug-ins and trained marks) on detected objects, and makes instances of the readings."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.capsules.primitive import agreement
from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.frame_pyramid import FramePyramid
from vividnet_ros.capsules.primitive.outlines import POINTS
from vividnet_ros.capsules.primitive.plugins import Patch, Primitive, instance_of
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.errors import Status, VividNetError
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import BLOB
from vividnet_ros.scene.planar.visible_area import VisibleArea

# Sample points are laid out in rows of this length, since `cv2.remap` takes at most 32,766 a side. Any moderate length
# would do: a longer one wastes more padding.
_ROW_LENGTH = 256
# The minimum activation of a mark. A lower value reads unknown print as a known class, and a higher one rejects more
# real marks. It is midway between the capsule lengths that are trained for present and absent classes.
MIN_MARK_ACTIVATION = 0.5
# The minimum agreement of an added shape. It is above the fixed 0.6 at which a blob competes with the built-in shapes,
# so a loose fit leaves the blob in place.
_MIN_SHAPE_AGREEMENT = 0.7
# An added shape must beat the built-in shape's agreement by this much, so that noise does not decide a near tie.
_WINNING_MARGIN = 0.02
# Marks are read only on an object with more than this share visible. A higher value refuses objects that are barely
# overlapped, and a lower one misreads partly hidden marks.
_MIN_VISIBLE = 0.9
# The object must also be this many pixels clear of the border and of any mask. An object that the border cuts may be
# fitted as a smaller one that ends there, give or take the edge's noise.
_MIN_CLEARANCE_PX = 1.5


def _best_readings(
    primitives: Sequence[Primitive], symbols: Collection[str], patches: Sequence[Patch], min_p: float
) -> Iterator[Instance | None]:
    """Yields the best reading of each patch over all the primitives, or None.

    Only readings of `symbols` count, since a taught symbol overrides a plug-in's symbol of the same name.
    """
    for items in zip(*(_read(primitive, patches, min_p) for primitive in primitives), strict=True):
        yield max((item for item in items if item and item.symbol in symbols), key=lambda item: item.p, default=None)


def _read(primitive: Primitive, patches: Sequence[Patch], min_p: float) -> list[Instance | None]:
    """Returns one primitive's instance for each patch, or None below `min_p`. Raises an error naming it if it fails."""
    try:
        readings = list(primitive.read(patches)) if patches else []
        if len(readings) != len(patches):
            raise ValueError(f"it gave {len(readings)} readings for {len(patches)} patches")
        return [
            instance_of(reading, primitive.printed, patch.instance.colour) if reading and reading.p >= min_p else None
            for patch, reading in zip(patches, readings, strict=True)
        ]
    except Exception as error:
        symbol = primitive.specimens()[0].symbol
        raise VividNetError(f"the primitive that reads {symbol!r} failed: {error}", Status.FAILED) from error


def _sampler(pyramid: FramePyramid) -> Callable[[Array], Array]:
    """Returns the function for `Patch.sample`, which takes an array of points of any shape and size."""

    def sample(points: Array) -> Array:
        count = np.size(points)
        rows = np.resize(points, (count // _ROW_LENGTH + 1, _ROW_LENGTH))
        return pyramid.sample(rows).reshape(-1, 3)[:count].reshape(*np.shape(points), 3)

    return sample


def is_legible(leaf: Instance, visible_area: VisibleArea) -> bool:
    """Returns whether the whole object is in view, so that its mark can be read. Part of an 8 would read as a 3."""
    return leaf.visible > _MIN_VISIBLE and visible_area.clearance(leaf) > _MIN_CLEARANCE_PX


def marks_on(network: CapsuleNetwork, pyramid: FramePyramid, leaves: Sequence[Instance]) -> list[Instance | None]:
    """Returns the mark that is printed on each of the `leaves`, or None where no mark is recognised."""
    printed = [primitive for primitive in network.primitives if primitive.printed]
    edges = (polygons.resample(geometry.outline(leaf), POINTS) for leaf in leaves)
    patches = [
        Patch(leaf, edge, np.ones(POINTS, bool), 0.0, _sampler(pyramid.on_top_of(leaf)))
        for leaf, edge in zip(leaves, edges, strict=True)
    ]
    marks = zip(leaves, _best_readings(printed, network.added_specimens, patches, MIN_MARK_ACTIVATION), strict=True)
    return [mark and replace(mark, layer=leaf.layer, visible=leaf.visible) for leaf, mark in marks]


def with_added_shapes(network: CapsuleNetwork, pyramid: FramePyramid, found: list[Detection]) -> list[Detection]:
    """Returns the detections, with each built-in shape replaced by an added shape if that agrees better."""
    if not (shapes := [primitive for primitive in network.primitives if not primitive.printed]):
        return found
    patches = [
        Patch(d.instance, d.points, d.free, agreement.edge_noise(d.pixel), _sampler(pyramid.on_top_of(d.instance)))
        for d in found
    ]
    rivals = _best_readings(shapes, network.added_specimens, patches, _MIN_SHAPE_AGREEMENT)
    return [_winner(detection, rival) if rival else detection for detection, rival in zip(found, rivals, strict=True)]


def _winner(found: Detection, rival: Instance) -> Detection:
    """Returns the detection with the added shape `rival` if that clearly agrees better, and otherwise unchanged."""
    old, p = found.instance, 0.0
    if old.symbol != BLOB.symbol:
        allowed = agreement.tolerance(old.size / 2, found.pixel)
        p = float(agreement.outline_agreement(geometry.outer_distance(old, found.points), found.free, allowed))
    if rival.p < p + _WINNING_MARGIN:
        return found
    visible = 1.0 if found.free.all() else min(found.area / polygons.area(geometry.outline(rival)), 1.0)
    attributes = {**rival.attributes, **{name: old.attributes[name] for name in old.attributes.keys() - {"skew"}}}
    new = replace(rival, attributes=attributes, layer=old.layer, visible=visible, runner_up=old.symbol)
    return replace(found, instance=replace(new, runner_up_p=p or old.runner_up_p))
