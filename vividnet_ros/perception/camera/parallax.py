"""Things that stand up from the surface. Seen from the side, their top faces are displaced and their sides show.

In a plan, a top face at some height is its footprint enlarged about the nadir, the point beneath the camera. So a
face is believed to be a top as far as the sides and the foot that it would then have are there in the picture.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.capsules.primitive.faces import faces, patches
from vividnet_ros.capsules.primitive.regions import Regions
from vividnet_ros.perception.camera.top_view import TopView
from vividnet_ros.perception.segmenting.frame_parser import FrameParse
from vividnet_ros.scene.marks import carrier_of, is_print
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array

_POINTS = 32
# A side shows if it is this many working pixels deep, and an edge if the colour changes by this many levels.
_SHOWING, _EDGE_LEVELS = 1.2, 9.0
_LEAST_EVIDENCE = 0.6
# A blob draws any outline, so a plain shape is the better top.
_BLOB_MERIT = 0.7
# A prism with no crease must hold this share of the outline that it explains.
_FILLING = 0.9
# A shadow is darker than the table, and within this angle of its colour.
_SHADOW_TINT = 0.06


class _Prism(NamedTuple):
    merit: float
    top: Detection
    silhouette: Array


def with_tops(parse: FrameParse, plan: TopView, heights: Collection[float]) -> FrameParse:
    """The parse with a top face, whose `depth` is one of these heights, in place of all that each prism showed as."""
    heights = [height for height in heights if 0 < height < plan.placement.height]
    if not (heights and parse.detections):
        return parse
    table = parse.regions.table
    tops = [own for own in (*faces(plan, parse.regions), *parse.detections) if not own.instance.stroke]
    kept = _best([prism for height in heights for prism in _prisms(plan, tops, height, table)])
    rest = [own for own in parse.detections if not any(_belongs(own, prism, plan, table) for prism in kept)]
    if blobs := [own for own in rest if own.instance.contour and own.free.all()]:
        more = _best([prism for height in heights for prism in _creaseless(plan, parse.regions, blobs, height)])
        kept, rest = kept + more, [own for own in rest if not any(_belongs(own, prism, plan, table) for prism in more)]
    return replace(parse, detections=[*(prism.top for prism in kept), *rest])


def _prisms(plan: TopView, tops: Sequence[Detection], height: float, table: Array) -> Iterator[_Prism]:
    """Those that are there, with these tops at this height."""
    if not tops:
        return
    nadir, share = _foot(plan, height)
    rims = np.array([polygons.resample(geometry.outline(own.instance), _POINTS) for own in tops])
    feet = nadir + share * (rims - nadir)
    evidence = _evidence(plan, rims, feet, table, tops[0].pixel)
    for index in np.flatnonzero(evidence > _LEAST_EVIDENCE).tolist():
        top, corners = tops[index], np.append(rims[index], feet[index])
        item = replace(top.instance, attributes={**top.instance.attributes, "depth": height / plan.outwards.scale})
        hull = corners[cv2.convexHull(polygons.as_pairs(corners), returnPoints=False).ravel()]
        merit = evidence[index] * item.p * top.free.mean() * (_BLOB_MERIT if item.contour else 1)
        yield _Prism(merit, replace(top, instance=item), hull)


def _foot(plan: TopView, height: float) -> tuple[complex, float]:
    """The nadir, and the share of its distance from there at which a top's footprint lies."""
    return plan.outwards.inverse.point(plan.placement.pose.origin), 1 - height / plan.placement.height


def _creaseless(plan: TopView, regions: Regions, blobs: Sequence[Detection], height: float) -> Iterator[_Prism]:
    """A black or printed top shows no even face. It is then the part of a blob that has its foot in the blob too."""
    (nadir, share), (down, across) = _foot(plan, height), regions.labels.shape
    solid = np.any([plan.filled(blob.points, across, down) for blob in blobs], axis=0).view(np.uint8)
    x, y = (np.array([nadir.real / regions.pixel.real, nadir.imag / regions.pixel.imag]) - 0.5) * (1 - share)
    footed = cv2.warpAffine(solid, np.array([[share, 0, x], [0, share, y]]), (across, down), flags=cv2.WARP_INVERSE_MAP)
    tops = patches(plan, regions, cv2.erode(solid & footed, np.ones((3, 3), np.uint8)).view(bool))
    for prism in _prisms(plan, [own for own in tops if not own.instance.contour], height, regions.table):
        if any(_inside(prism.silhouette, blob.points, blob.pixel).mean() > _FILLING for blob in blobs):
            yield prism


def _best(prisms: Sequence[_Prism]) -> list[_Prism]:
    kept: list[_Prism] = []
    for prism in sorted(prisms, key=lambda own: -own.merit):
        if not any(_is_same(prism, other) for other in kept):
            kept.append(prism)
    return kept


def _evidence(plan: TopView, rims: Array, feet: Array, table: Array, pixel: float) -> Array:
    """For each (tops, points) rim, the share of its sides that are there: even from top to foot, and ending there."""
    normals = -1j * polygons.unit(polygons.following(rims) - np.roll(rims, 1, axis=1))
    depths = polygons.dot(feet - rims, normals)
    weights = np.where(depths > _SHOWING * pixel, depths, 0)
    step = 0.6 * pixel * normals
    places = np.stack((rims + step, (rims + feet) / 2, feet - step, feet + step), axis=1)
    upper, middle, lower, beyond = plan.sample(places.reshape(len(rims), -1)).reshape(*places.shape, 3).swapaxes(0, 1)

    def apart(a: Array, b: Array) -> Array:
        return np.linalg.norm(a - b, axis=-1)

    edge = apart(lower, beyond)
    there = (edge > _EDGE_LEVELS) & (apart(upper, lower) < np.maximum(0.6 * edge, _EDGE_LEVELS))
    there &= apart(middle, table) > 2 * _EDGE_LEVELS
    return (there * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), _POINTS * pixel / 4)


def _inside(outline: Array, points: Array, margin: float = 0.0) -> Array:
    if np.abs(points - outline.mean()).min() > np.abs(outline - outline.mean()).max() + margin:
        return np.zeros(len(points), bool)
    return polygons.signed_distance(outline, points) < margin


def _is_same(prism: _Prism, other: _Prism) -> bool:
    """Whether the centre of either's top lies within the other's silhouette."""
    pairs = ((prism, other), (other, prism))
    return any(_inside(a.silhouette, np.array([b.top.instance.centre]))[0] for a, b in pairs)


def _belongs(found: Detection, prism: _Prism, plan: TopView, table: Array) -> bool:
    """Whether it is the prism, a piece of it, or its shadow."""
    points = found.points[::2]
    inside = _inside(prism.silhouette, points, 1.5 * found.pixel)
    if not inside.any():
        return False
    (colours,) = plan.sample((points + found.pixel * polygons.unit(points.mean() - points))[None])
    light, lit = np.linalg.norm(colours, axis=1), np.linalg.norm(table)
    shadow = (inside | (light < lit) & (colours @ table > np.cos(_SHADOW_TINT) * light * lit)).mean() > 0.75
    holds = geometry.surface_distance(found.instance, np.array([prism.top.instance.centre]))[0] < 0
    return bool(inside.mean() > 0.5 or shadow or (holds and inside.mean() > 0.2))


def lowered(
    roots: Sequence[Instance], heights: Mapping[str, float], plan: TopView, drift: complex = 0j
) -> tuple[Instance, ...]:
    """Each top face on its own footprint. Its symbol's height holds, or else the one that its sides showed.

    A mark goes with what it is printed on. `drift` is the nadir's velocity, which makes a top face seem to move.
    """
    pose, inwards = plan.placement.pose, plan.outwards.inverse
    nadir, above = inwards.point(pose.origin), plan.placement.height * inwards.scale

    owners, leaves = {id(leaf): root for root in roots for leaf in root.leaves()}, Observation(tuple(roots)).leaves()

    def on_footprint(root: Instance) -> Instance:
        solid = owners[id(carrier)] if is_print(root) and (carrier := carrier_of(root.leaves()[0], leaves)) else root
        stated = (heights[item.symbol] * inwards.scale for item in solid.walk() if item.symbol in heights)
        depth = next(stated, max(leaf.attributes.get("depth", 0.0) for leaf in solid.leaves()))
        if not (0 < depth < above or any("depth" in leaf.attributes for leaf in root.leaves())):
            return root
        share = 1 - depth / above if depth < above else 1.0

        def slowed(item: Instance) -> Instance:
            velocity, attributes = drift + share * (item.velocity - drift), {**item.attributes, "depth": depth}
            parts = tuple(map(slowed, item.parts))
            return replace(item, vx=velocity.real, vy=velocity.imag, attributes=attributes, parts=parts)

        return slowed(root.moved(nadir + share * (root.centre - nadir), scale=share))

    return tuple(map(on_footprint, roots))
