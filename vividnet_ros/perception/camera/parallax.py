"""Corrects for the parallax of tall objects, whose top faces are displaced and whose sides show.

In the top view, a top face at some height is its footprint enlarged about the nadir, the point beneath the camera. Each
object is modelled as an upright prism. A face counts as a prism's top to the degree that the picture shows the sides
and the foot which that prism would have.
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
from vividnet_ros.perception.segmenting.segmenter import Segmentation
from vividnet_ros.scene.marks import carrier_of, is_only_marks
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.spelling import unpunctuated

# The points around a top face at which its sides are checked: several for each side of a box, and cheap to sample.
_RIM_POINTS = 32
# The minimum depth of a visible side, in working pixels. A thinner side has no room for samples clear of its edges.
_MIN_SIDE_DEPTH = 1.2
# The distance between two 8-bit colours that counts as an edge. Less lets noise pass, and more misses faint sides.
_EDGE_LEVELS = 9.0
# The share of a prism's sides that the picture must confirm. Less lets flat objects pass as tops, and more loses prisms
# whose sides are partly hidden.
_MIN_EVIDENCE = 0.6
# The factor on a blob's merit as a top. A blob fits any outline, so a plain shape that also fits should win.
_BLOB_MERIT = 0.7
# A prism that is inferred from a blob alone must contain this share of the blob's outline, or it explains only a piece.
_MIN_FILL = 0.9
# A shadow is darker than the table, and within this angle of its colour, in radians in BGR space. A wider angle would
# take dark objects for shadows.
_SHADOW_TINT = 0.06


class _Prism(NamedTuple):
    """A hypothesis of an upright object: its score, its top face, and the convex outline of its top and foot."""

    merit: float
    top: Detection
    silhouette: Array


def with_top_faces(segmentation: Segmentation, top_view: TopView, heights: Collection[float]) -> Segmentation:
    """Returns the segmentation with each tall object's detections (its top, sides and shadow) replaced by its top face.

    `heights` are the heights to try, in metres. The one that fits becomes the face's `depth`, in the top view's pixels.
    """
    heights = [height for height in heights if 0 < height < top_view.placement.height]
    if not (heights and segmentation.detections):
        return segmentation
    table = segmentation.regions.table
    tops = [
        top for top in (*faces(top_view, segmentation.regions), *segmentation.detections) if not top.instance.stroke
    ]
    kept = _without_overlaps([prism for height in heights for prism in _prisms(top_view, tops, height, table)])
    rest = [
        found for found in segmentation.detections if not any(_belongs(found, prism, top_view, table) for prism in kept)
    ]
    if blobs := [blob for blob in rest if blob.instance.contour and blob.free.all()]:
        more = _without_overlaps(
            [prism for height in heights for prism in _prisms_in_blobs(top_view, segmentation.regions, blobs, height)]
        )
        kept, rest = (
            kept + more,
            [found for found in rest if not any(_belongs(found, prism, top_view, table) for prism in more)],
        )
    return replace(segmentation, detections=[*(prism.top for prism in kept), *rest])


def _prisms(top_view: TopView, tops: Sequence[Detection], height: float, table: Array) -> Iterator[_Prism]:
    """Yields a prism of this height for each of the tops whose sides the picture confirms."""
    if not tops:
        return
    nadir, share = _footprint_scaling(top_view, height)
    rims = np.array([polygons.resample(geometry.outline(face.instance), _RIM_POINTS) for face in tops])
    feet = nadir + share * (rims - nadir)
    evidence = _side_evidence(top_view, rims, feet, table, tops[0].pixel)
    for index in np.flatnonzero(evidence > _MIN_EVIDENCE).tolist():
        top, corners = tops[index], np.append(rims[index], feet[index])
        item = replace(top.instance, attributes={**top.instance.attributes, "depth": height / top_view.to_scene.scale})
        hull = corners[cv2.convexHull(polygons.as_pairs(corners), returnPoints=False).ravel()]
        merit = evidence[index] * item.p * top.free.mean() * (_BLOB_MERIT if item.contour else 1)
        yield _Prism(merit, replace(top, instance=item), hull)


def _footprint_scaling(top_view: TopView, height: float) -> tuple[complex, float]:
    """Returns the nadir in the top view, and the factor about it that shrinks a top at this height to its footprint."""
    return top_view.to_scene.inverse.point(top_view.placement.pose.origin), 1 - height / top_view.placement.height


def _prisms_in_blobs(
    top_view: TopView, regions: Regions, blobs: Sequence[Detection], height: float
) -> Iterator[_Prism]:
    """Yields prisms whose tops show as no evenly coloured face, because they are black or printed.

    Such a top is taken to be the part of a blob whose footprint also lies in the blob.
    """
    (nadir, share), (down, across) = _footprint_scaling(top_view, height), regions.labels.shape
    solid = np.any([top_view.filled(blob.points, across, down) for blob in blobs], axis=0).view(np.uint8)
    x, y = (np.array([nadir.real / regions.pixel.real, nadir.imag / regions.pixel.imag]) - 0.5) * (1 - share)
    footed = cv2.warpAffine(solid, np.array([[share, 0, x], [0, share, y]]), (across, down), flags=cv2.WARP_INVERSE_MAP)
    tops = patches(top_view, regions, cv2.erode(solid & footed, np.ones((3, 3), np.uint8)).view(bool))
    for prism in _prisms(top_view, [top for top in tops if not top.instance.contour], height, regions.table):
        if any(_inside(prism.silhouette, blob.points, blob.pixel).mean() > _MIN_FILL for blob in blobs):
            yield prism


def _without_overlaps(prisms: Sequence[_Prism]) -> list[_Prism]:
    """Keeps the best of each set of prisms that describe the same object (non-maximum suppression)."""
    kept: list[_Prism] = []
    for prism in sorted(prisms, key=lambda candidate: -candidate.merit):
        if not any(_is_same(prism, other) for other in kept):
            kept.append(prism)
    return kept


def _side_evidence(top_view: TopView, rims: Array, feet: Array, table: Array, pixel: float) -> Array:
    """Returns, for each rim, the share of its visible sides that the picture confirms.

    `rims` and `feet` are (tops, points). A side is confirmed if it has an even colour, unlike the table's, from the rim
    to the foot, and ends in an edge there.
    """
    normals = -1j * polygons.unit(polygons.next_corners(rims) - np.roll(rims, 1, axis=1))
    depths = polygons.dot(feet - rims, normals)
    weights = np.where(depths > _MIN_SIDE_DEPTH * pixel, depths, 0)
    # Sample each side just below the rim, half way down, just above the foot, and just beyond the foot.
    step = 0.6 * pixel * normals
    places = np.stack((rims + step, (rims + feet) / 2, feet - step, feet + step), axis=1)
    upper, middle, lower, beyond = (
        top_view.sample(places.reshape(len(rims), -1)).reshape(*places.shape, 3).swapaxes(0, 1)
    )

    def apart(a: Array, b: Array) -> Array:
        return np.linalg.norm(a - b, axis=-1)

    edge = apart(lower, beyond)
    confirmed = (edge > _EDGE_LEVELS) & (apart(upper, lower) < np.maximum(0.6 * edge, _EDGE_LEVELS))
    confirmed &= apart(middle, table) > 2 * _EDGE_LEVELS
    return (confirmed * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), _RIM_POINTS * pixel / 4)


def _inside(outline: Array, points: Array, margin: float = 0.0) -> Array:
    """Returns which points lie inside the outline, or within `margin` of it."""
    if np.abs(points - outline.mean()).min() > np.abs(outline - outline.mean()).max() + margin:
        return np.zeros(len(points), bool)
    return polygons.signed_distance(outline, points) < margin


def _is_same(prism: _Prism, other: _Prism) -> bool:
    """Returns whether the centre of either prism's top lies within the other's silhouette."""
    pairs = ((prism, other), (other, prism))
    return any(_inside(a.silhouette, np.array([b.top.instance.centre]))[0] for a, b in pairs)


def _belongs(found: Detection, prism: _Prism, top_view: TopView, table: Array) -> bool:
    """Returns whether the detection is the prism, a piece of it, or its shadow."""
    points = found.points[::2]
    inside = _inside(prism.silhouette, points, 1.5 * found.pixel)
    if not inside.any():
        return False
    (colours,) = top_view.sample((points + found.pixel * polygons.unit(points.mean() - points))[None])
    light, lit = np.linalg.norm(colours, axis=1), np.linalg.norm(table)
    shadow = (inside | (light < lit) & (colours @ table > np.cos(_SHADOW_TINT) * light * lit)).mean() > 0.75
    holds = geometry.surface_distance(found.instance, np.array([prism.top.instance.centre]))[0] < 0
    return bool(inside.mean() > 0.5 or shadow or (holds and inside.mean() > 0.2))


def as_footprint(found: Detection, top_view: TopView) -> Detection:
    """Returns a top face that `with_top_faces` found as its footprint, and any other detection as it is."""
    if not (depth := found.instance.attributes.get("depth")):
        return found
    nadir, share = _footprint_scaling(top_view, depth * top_view.to_scene.scale)
    item = found.instance.moved(nadir + share * (found.instance.centre - nadir), scale=share)
    item = replace(item, attributes={**item.attributes, "depth": depth})
    return replace(found, instance=item, points=nadir + share * (found.points - nadir), area=found.area * share**2)


def on_footprints(
    roots: Sequence[Instance], heights: Mapping[str, float], top_view: TopView, drift: complex = 0j
) -> tuple[Instance, ...]:
    """Returns the objects moved and scaled from their top faces to their footprints, with velocities to match.

    An object's height is that of its symbol in `heights`, or else the one that its sides showed. A mark moves with the
    object that it is printed on. `drift` is the nadir's velocity, which makes a top face seem to move. What was read as
    a footprint already stays as it is.
    """
    pose, to_pixels = top_view.placement.pose, top_view.to_scene.inverse
    nadir, camera_height = to_pixels.point(pose.origin), top_view.placement.height * to_pixels.scale

    owners, leaves = {id(leaf): root for root in roots for leaf in root.leaves()}, Observation(tuple(roots)).leaves()

    def on_footprint(root: Instance) -> Instance:
        solid = (
            owners[id(carrier)] if is_only_marks(root) and (carrier := carrier_of(root.leaves()[0], leaves)) else root
        )
        measured = max(leaf.attributes.get("depth", 0.0) for leaf in solid.leaves())
        if measured and top_view.reads_footprints:
            return replace(root, attributes={**root.attributes, "depth": measured})
        spellings = (form(item.symbol) for item in solid.walk() if heights for form in (str, unpunctuated))
        stated = (heights[name] * to_pixels.scale for name in spellings if name in heights)
        depth = next(stated, measured)
        if not (0 < depth < camera_height or any("depth" in leaf.attributes for leaf in root.leaves())):
            return root
        share = 1 - depth / camera_height if depth < camera_height else 1.0

        def slowed(item: Instance) -> Instance:
            velocity, attributes = drift + share * (item.velocity - drift), {**item.attributes, "depth": depth}
            parts = tuple(map(slowed, item.parts))
            return replace(item, vx=velocity.real, vy=velocity.imag, attributes=attributes, parts=parts)

        return slowed(root.moved(nadir + share * (root.centre - nadir), scale=share))

    return tuple(map(on_footprint, roots))
