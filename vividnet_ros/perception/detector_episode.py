"""Holds the state that is carried from one frame to the next, for a camera whose objects another detector finds."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import cv2
import numpy as np

from vividnet_ros.capsules.primitive.plugins import added_id
from vividnet_ros.capsules.semantic.network import CapsuleNetwork
from vividnet_ros.perception.camera.camera_motion import CameraMotion
from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.camera.top_view import empty_scene
from vividnet_ros.perception.depth.surface import SurfaceTracker
from vividnet_ros.perception.looks.working_frames import WorkingFrames, camera_pose
from vividnet_ros.perception.segmenting.detections import DetectionSegmenter, DetectorFrame, Region
from vividnet_ros.perception.tracking.box_tracker import BoxTracker, Sighted
from vividnet_ros.perception.tracking.object_parsing import ObjectParser
from vividnet_ros.scene.model import COLOURS, Instance, Observation
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import DRAWN
from vividnet_ros.scene.planar.similarity import Similarity

# A point belongs to an object if it is this many metres above the surface, which is above a depth camera's noise.
_MIN_HEIGHT = 0.008
# A region is sampled at about this many pixels across, and needs this many raised points for a footprint.
_SAMPLES, _MIN_POINTS = 32, 12
# Raised points that are further from their median than this many times the median distance belong to other things.
_MAX_SPREAD = 2.5
# The `visible` share of a box that the picture's edge cuts, whose true share is unknown.
_CUT_VISIBLE = 0.5


class DetectorEpisode:
    """One camera's tracks of a detector's boxes. `last` is the newest observation."""

    def __init__(self, numbers: Callable[[], int], segmenter: DetectionSegmenter) -> None:
        self.last, self._numbers, self._segmenter = Observation(), numbers, segmenter
        self._frames, self._motion = WorkingFrames(), CameraMotion()
        self._boxes, self._parser = BoxTracker(numbers), ObjectParser(numbers)

    def copy(self) -> "DetectorEpisode":
        """Returns a copy that later frames of this episode leave unchanged."""
        return deepcopy(self, {id(item): item for item in (self._numbers, self._segmenter, self.last)})

    def follow(
        self, picture: Array, rig: Rig, surfaces: SurfaceTracker, network: CapsuleNetwork, stamp_ns: int
    ) -> Observation:
        """Tracks the rig's boxes, and parses them. With depth or a calibration they are put on the surface."""
        regions = self._segmenter.segment(DetectorFrame(picture, rig.boxes or (), rig.roi, rig.mask))
        placement = rig.placement and rig.placement.for_picture(picture)
        if rig.lens:
            surface = surfaces.update(picture, rig)
            placement = Placement(rig.lens, surface.pose, surface.frame_id)
        seen = replace(
            empty_scene(picture, rig.roi, placement, rig.resolution or self.last.resolution), stamp_ns=stamp_ns
        )
        if not (placement or rig.fixed or rig.belt):
            frame = self._frames.next(picture, seen.time)
            taken = frame.filled([frame.from_frame(region.outline) for region in regions])
            seen = replace(seen, camera=camera_pose(self._motion, frame, taken))
        to_episode = Similarity(seen.axes.origin, seen.axes.angle)
        found = [_sighted(region, picture, rig, placement, to_episode) for region in regions]
        leaves, ended = self._boxes.update(list(filter(None, found)), stamp_ns, to_episode.point(np.array(seen.view)))
        self.last = self._parser.completed(seen, list(map(to_episode.inverse.instance, leaves)), ended, network, rig)
        return self.last


def _sighted(
    region: Region, picture: Array, rig: Rig, placement: Placement | None, to_episode: Similarity
) -> Sighted | None:
    """Returns a region as a primitive in the episode's coordinates, or None if it has no place on the surface."""
    (box, outline, cut), middle = region, polygons.centroid(region.outline)
    # A tall object at the edge of a calibrated rectangle leans out of it.
    if placement and placement.size:
        points = placement.surface_points(np.append(outline, middle))
        if polygons.signed_distance(placement.rectangle(), points).min() > 0:
            return None
    pixels = _pixels_in(outline, picture)
    core = pixels[np.abs(pixels - middle) <= np.median(np.abs(pixels - middle))]
    colour = np.median(picture[core.imag.astype(int), core.real.astype(int)], axis=0)[::-1] / 255
    attributes = dict(zip(COLOURS, colour.tolist(), strict=True), stroke=0.0)

    def placed(points: Array) -> Array:
        return to_episode.point(placement.surface_points(points) if placement else points)

    axis, *ways = polygons.unit(placed(middle + np.array([np.exp(1j * box.angle), *cut])) - placed(np.array([middle])))
    outline = placed(outline)
    if placement and rig.depth is not None and (raised := _footprint(pixels, rig.depth, placement)):
        outline, attributes["depth"] = raised
    if not abs(area := polygons.area(outline)) > 0:
        return None
    item = Instance(
        box.name, added_id(box.name, False), p=box.score, visible=_CUT_VISIBLE if cut else 1.0, attributes=attributes
    )
    outline = outline[:: 1 if area > 0 else -1]
    return Sighted(DRAWN.around(item, outline, float(np.angle(axis))), outline, tuple(map(complex, ways)))


def _pixels_in(outline: Array, picture: Array) -> Array:
    """Returns a grid of whole pixels within an outline, or those of its corners if it is too thin for any."""
    x, y = (np.linspace(values.min(), values.max(), _SAMPLES + 2)[1:-1] for values in (outline.real, outline.imag))
    grid = (x + 1j * y[:, None]).ravel()
    grid = inside if len(inside := grid[polygons.signed_distance(outline, grid) < 0]) else outline
    return np.rint(grid.real.clip(0, picture.shape[1] - 1)) + 1j * np.rint(grid.imag.clip(0, len(picture) - 1))


def _footprint(pixels: Array, depth: Array, placement: Placement) -> tuple[Array, float] | None:
    """Returns the convex outline beneath the raised points among these pixels and their height, or None if too few."""
    rays, depths = placement.lens.rays(pixels), depth[pixels.imag.astype(int), pixels.real.astype(int)]
    points = np.column_stack((rays.real, rays.imag, np.ones(len(rays)))) * depths[:, None] @ placement.axes.T
    heights = (points[:, 2] + placement.pose.z) * np.sign(placement.pose.z)
    raised = (depths > 0) & (heights > _MIN_HEIGHT)
    if raised.sum() < _MIN_POINTS:
        return None
    places, heights = placement.pose.origin + points[raised, 0] + 1j * points[raised, 1], heights[raised]
    middle = complex(np.median(places.real), np.median(places.imag))
    own = np.abs(places - middle) <= _MAX_SPREAD * np.median(np.abs(places - middle))
    hull = cv2.convexHull(polygons.as_pairs(places[own] - middle)).reshape(-1, 2) @ np.array([1, 1j])
    return (middle + hull, float(np.quantile(heights[own], 0.95))) if len(hull) > 2 else None
