"""Renders observations from their primitives' signed distance fields: the capsule network run backwards (4.3.6)."""

import cmath
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.scene.drawing import framing
from vividnet_ros.scene.drawing.solid_masks import SolidMasks
from vividnet_ros.scene.model import METRES, PIXELS, Instance, Observation, Pose, Sighting, frame_view
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.similarity import Similarity, in_picture_pixels, seen_from, to_picture

# The maximum side of a rendered picture in pixels. Larger views are scaled down, to bound the size of a reply.
MAX_SIDE = 1280
# The longer side in pixels at which to draw a scene that is in metres, or that no camera saw: a common camera's width.
_DEFAULT_SIDE = 640
# The grey levels of the background. The dark one is usual, and the light one keeps dark objects visible.
_DARK, _LIGHT = 24, 232


def pixel_window(leaf: Instance, height: int, width: int, margin: float = 1.0) -> tuple[tuple[slice, slice], Array]:
    """Returns the rows and columns of a picture that cover a primitive, and those pixels' centres as complex points."""
    corners = geometry.outline(leaf)

    def span(values: Array, limit: int) -> slice:
        low, high = math.floor(values.min() - margin), math.ceil(values.max() + margin) + 1
        return slice(min(max(low, 0), limit), min(max(high, 0), limit))

    rows, columns = span(corners.imag, height), span(corners.real, width)
    points = np.arange(columns.start, columns.stop) + 1j * np.arange(rows.start, rows.stop)[:, None]
    return (rows, columns), points.astype(np.complex64)


def coverage(distance: Array) -> Array:
    """Returns roughly the share of each pixel that lies inside a surface, from its signed distance in pixels."""
    return np.clip(0.5 - distance, 0, 1).astype(np.float32)


def paint(picture: Array, leaf: Instance) -> None:
    """Draws one primitive, whose lengths are in pixels, onto a BGR picture. Of a solid it draws the footprint."""
    window, points = pixel_window(leaf, picture.shape[0], picture.shape[1])
    if points.size:
        alpha = coverage(geometry.surface_distance(leaf, points))[..., None]
        colour = 255 * np.array(leaf.colour[::-1]).clip(0, 1)
        picture[window] = np.rint(picture[window] * (1 - alpha) + colour * alpha)


def back_to_front(observation: Observation) -> list[Instance]:
    """Returns the primitives in drawing order: by layer, with marks after what they are printed on."""
    return sorted(observation.leaves(), key=lambda leaf: (leaf.layer, leaf.is_mark))


def mask(observation: Observation, instance: Instance) -> Array:
    """Returns a boolean picture of the pixels that show this instance.

    These are its material and the marks on it, without what lies over it. In metres, the picture is the top view of the
    bounding box of the camera's view. For a frame that came with depth, it is the camera's own picture. So it is for a
    remembered scene of solids, but with the lens's distortion removed.
    """
    if observation.picture_masks is not None:
        return observation.picture_masks.of(instance)  # type: ignore[no-any-return]
    if viewpoint := framing.own_viewpoint(observation):
        return SolidMasks(viewpoint, back_to_front(observation)).of(instance)
    if not observation.view:
        raise VividNetError("a scene that no camera saw has no pixels to mask")
    if observation.unit == METRES:
        observation, instance = in_picture_pixels(observation), to_picture(observation).instance(instance)
    width, height = (round(edge + 0.5) for edge in polygons.as_pairs(np.array(observation.view)).max(axis=0).tolist())
    shown = np.zeros((height, width), bool)
    instance_leaves = instance.leaves()
    for leaf in back_to_front(observation):
        if leaf.sighting in (Sighting.MEASURED, Sighting.IMAGINED) and (leaf in instance_leaves or not leaf.is_mark):
            window, points = pixel_window(leaf, height, width)
            if points.size:
                shown[window][geometry.surface_distance(leaf, points) < 0] = leaf in instance_leaves
    return shown


def _viewed(scene: Observation, camera: Pose) -> Observation:
    """Returns the scene as seen from `camera`. A scene in pixels that has no view gets a default one."""
    if scene.unit == METRES:
        # The axes are the surface's, so only the camera's change of pose counts.
        turn = camera.angle - scene.camera.angle
        origin = camera.origin - scene.camera.origin * cmath.rect(1, turn)
        camera = Pose(origin.real, origin.imag, turn)
    scene = seen_from(scene, camera)
    return (
        scene
        if scene.view or scene.unit != PIXELS
        else replace(scene, view=frame_view(_DEFAULT_SIDE, _DEFAULT_SIDE * 3 // 4))
    )


def extents(observations: Sequence[Observation]) -> list[Array]:
    """Returns points that span what to draw of each observation.

    That is its view. Observations that no camera saw share one extent, a little larger than all their objects.
    """
    unviewed = [leaf for observation in observations if not observation.view for leaf in observation.leaves()]
    corners = geometry.corners(unviewed) if unviewed else np.array([0, 1 + 1j])
    middle = complex(corners.real.min() + corners.real.max(), corners.imag.min() + corners.imag.max()) / 2
    surroundings = middle + 1.2 * (corners - middle)
    return [np.array(observation.view) if observation.view else surroundings for observation in observations]


def needs_light_table(leaves: Sequence[Instance]) -> bool:
    """Whether the primitives are so dark on average that they need a light background."""
    return sum(max(leaf.colour) for leaf in leaves) < 0.4 * len(leaves)


def draw(observations: Iterable[Observation], camera: Pose | None = None) -> Iterator[Array]:
    """Yields a BGR picture of each observation. `camera` moves the viewpoint to another pose in the episode.

    A scene of solids is drawn in perspective, and `camera` may then be any pose of an optical frame. A flat scene is
    drawn from above, and only the camera's x, y and angle count.
    """
    scenes = [(observation, framing.has_solids(observation)) for observation in observations]
    spatial = _in_perspective([scene for scene, has_solids in scenes if has_solids], camera)
    flat = _from_above([scene for scene, has_solids in scenes if not has_solids], camera)
    for _, has_solids in scenes:
        yield next(spatial if has_solids else flat)


def _in_perspective(observations: Sequence[Observation], camera: Pose | None) -> Iterator[Array]:
    # This loads OpenCV, which the query and physics nodes otherwise do without.
    from vividnet_ros.scene.drawing.perspective import PerspectiveRenderer, at_most

    renderer = PerspectiveRenderer()
    framed = zip(observations, framing.viewpoints(observations, camera), framing.grids(observations), strict=True)
    for observation, viewpoint, grid in framed:
        yield renderer.picture(at_most(viewpoint, _DEFAULT_SIDE), observation, back_to_front(observation), grid)


def _from_above(observations: Sequence[Observation], camera: Pose | None) -> Iterator[Array]:
    observations = [_viewed(observation, camera) if camera else observation for observation in observations]
    for observation, extent in zip(observations, extents(observations), strict=True):
        upright = Similarity(flipped=observation.y_up)
        observation, extent = upright.scene(observation), upright.point(extent)
        origin = complex(extent.real.min(), extent.imag.min())
        width, height = float(np.ptp(extent.real)), float(np.ptp(extent.imag))
        in_pixels = observation.view and observation.unit == PIXELS
        scale = min(1, MAX_SIDE / max(width, height)) if in_pixels else _DEFAULT_SIDE / max(width, height)
        leaves = back_to_front(observation)
        table = _LIGHT if needs_light_table(leaves) else _DARK
        picture = np.full((max(round(height * scale), 1), max(round(width * scale), 1), 3), table, np.uint8)
        for leaf in leaves:
            paint(picture, leaf.moved((leaf.centre - origin) * scale - (0.5 + 0.5j), scale=scale))
        yield picture
