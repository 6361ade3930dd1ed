"""Puts the objects that were found to the added primitives, and takes what those read as instances."""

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

# A reading is believed from these agreements on. A shape must also beat the built-in one by this margin.
_ROW = 256
LEAST_MARK, _LEAST_SHAPE, _MARGIN = 0.5, 0.7, 0.02
# An object that the border cuts may be fitted as a smaller one that ends there.
_IN_SIGHT, _CLEAR_PX = 0.9, 1.5


def _readings(
    primitives: Sequence[Primitive], symbols: Collection[str], patches: Sequence[Patch], least: float
) -> Iterator[Instance | None]:
    """The best of each object. Only these symbols count, since a taught one hides a plug-in's of the same name."""
    for items in zip(*(_read(own, patches, least) for own in primitives), strict=True):
        yield max((own for own in items if own and own.symbol in symbols), key=lambda own: own.p, default=None)


def _read(primitive: Primitive, patches: Sequence[Patch], least: float) -> list[Instance | None]:
    try:
        readings = list(primitive.read(patches)) if patches else []
        if len(readings) != len(patches):
            raise ValueError(f"it gave {len(readings)} readings for {len(patches)} patches")
        return [
            instance_of(own, primitive.printed, patch.instance.colour) if own and own.p >= least else None
            for patch, own in zip(patches, readings, strict=True)
        ]
    except Exception as error:
        symbol = primitive.specimens()[0].symbol
        raise VividNetError(f"the primitive that reads {symbol!r} failed: {error}", Status.FAILED) from error


def _sampler(pyramid: FramePyramid) -> Callable[[Array], Array]:
    def sample(points: Array) -> Array:
        # OpenCV takes no more than 32,766 in a row.
        count = np.size(points)
        rows = np.resize(points, (count // _ROW + 1, _ROW))
        return pyramid.sample(rows).reshape(-1, 3)[:count].reshape(*np.shape(points), 3)

    return sample


def is_legible(leaf: Instance, visible_area: VisibleArea) -> bool:
    """Whether all of it is in sight. Part of an 8 is a 3."""
    corners = geometry.outline(leaf)
    return leaf.visible > _IN_SIGHT and bool(visible_area.unseen(corners[:: len(corners) // 16 + 1]).max() < -_CLEAR_PX)


def marks_on(network: CapsuleNetwork, pyramid: FramePyramid, leaves: Sequence[Instance]) -> list[Instance | None]:
    """The mark on each of these primitives."""
    printed = [own for own in network.primitives if own.printed]
    edges = (polygons.resample(geometry.outline(leaf), POINTS) for leaf in leaves)
    patches = [
        Patch(leaf, edge, np.ones(POINTS, bool), 0.0, _sampler(pyramid))
        for leaf, edge in zip(leaves, edges, strict=True)
    ]
    marks = zip(leaves, _readings(printed, network.added, patches, LEAST_MARK), strict=True)
    return [mark and replace(mark, layer=leaf.layer, visible=leaf.visible) for leaf, mark in marks]


def reshaped(network: CapsuleNetwork, pyramid: FramePyramid, found: list[Detection]) -> list[Detection]:
    """With an added shape in place of each built-in one that it agrees better than."""
    if not (shapes := [own for own in network.primitives if not own.printed]):
        return found
    patches = [Patch(d.instance, d.points, d.free, agreement.edge_noise(d.pixel), _sampler(pyramid)) for d in found]
    rivals = _readings(shapes, network.added, patches, _LEAST_SHAPE)
    return [_winner(own, rival) if rival else own for own, rival in zip(found, rivals, strict=True)]


def _winner(found: Detection, rival: Instance) -> Detection:
    old, p = found.instance, 0.0
    if old.symbol != BLOB.symbol:
        allowed = agreement.tolerance(old.size / 2, found.pixel)
        p = float(agreement.outline_agreement(geometry.outer_distance(old, found.points), found.free, allowed))
    if rival.p < p + _MARGIN:
        return found
    visible = 1.0 if found.free.all() else min(found.area / polygons.area(geometry.outline(rival)), 1.0)
    attributes = {**rival.attributes, **{name: old.attributes[name] for name in old.attributes.keys() - {"skew"}}}
    new = replace(rival, attributes=attributes, layer=old.layer, visible=visible, runner_up=old.symbol)
    return replace(found, instance=replace(new, runner_up_p=p or old.runner_up_p))
