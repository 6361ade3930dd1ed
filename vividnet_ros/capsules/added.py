"""Puts the objects that were found to the added primitives, and takes what those read as instances."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.capsules import agreement
from vividnet_ros.capsules.network import CapsuleNetwork
from vividnet_ros.capsules.outlines import POINTS
from vividnet_ros.capsules.plugins import Patch, Primitive, instance_of
from vividnet_ros.capsules.primitives import Detection
from vividnet_ros.capsules.sheet import Sheet
from vividnet_ros.scene import geometry, polygons
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.shapes import BLOB

# A reading is believed from these agreements on. A shape must also beat the built-in one by this margin.
LEAST_MARK, _LEAST_SHAPE, _MARGIN = 0.5, 0.7, 0.02


def _readings(
    primitives: Sequence[Primitive], symbols: Collection[str], patches: Sequence[Patch], least: float
) -> Iterator[Instance | None]:
    """The best of each object. Only these symbols count, since a taught one hides a plug-in's of the same name."""
    columns = [own.read(patches) if patches else [] for own in primitives]
    for patch, *readings in zip(patches, *columns, strict=True):
        believed = [own for own in readings if own and own.p >= least and own.symbol in symbols]
        best = max(believed, key=lambda own: own.p, default=None)
        yield best and instance_of(best, primitives[0].printed, patch.instance.colour)


def marks_on(network: CapsuleNetwork, sheet: Sheet, leaves: Sequence[Instance]) -> list[Instance | None]:
    """The mark on each of these primitives."""
    if not (printed := [own for own in network.primitives if own.printed]):
        return [None] * len(leaves)
    edges = (polygons.resample(geometry.outline(leaf), POINTS) for leaf in leaves)
    patches = [
        Patch(leaf, edge, np.ones(POINTS, bool), 0.0, sheet.sample) for leaf, edge in zip(leaves, edges, strict=True)
    ]
    marks = zip(leaves, _readings(printed, network.added, patches, LEAST_MARK), strict=True)
    return [mark and replace(mark, layer=leaf.layer, visible=leaf.visible) for leaf, mark in marks]


def reshaped(network: CapsuleNetwork, sheet: Sheet, found: list[Detection]) -> list[Detection]:
    """With an added shape in place of each built-in one that it agrees better than."""
    if not (shapes := [own for own in network.primitives if not own.printed]):
        return found
    patches = [Patch(d.instance, d.points, d.free, agreement.edge_noise(d.pixel), sheet.sample) for d in found]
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
