"""Finds the work surface in a depth camera's first frame, and follows it through the episode."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.lens import Placement
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.depth.key_frame import feature_picture
from vividnet_ros.perception.depth.odometry import Odometry
from vividnet_ros.perception.depth.plane_fitting import MIN_POINTS, fit_plane
from vividnet_ros.perception.depth.plane_following import PlaneFit, follow_plane
from vividnet_ros.perception.depth.point_grid import MIN_NOISE, PointGrid, levelled, plane_of, pose_distance, pose_over
from vividnet_ros.perception.depth.stated_surface import aligned, places_of, stated_table
from vividnet_ros.perception.depth.table_outline import bare_cells, convex_hull, table_outline, updated_outline
from vividnet_ros.perception.depth.table_selection import MIN_ELEVATION, candidates_in, ranked, upright_planes
from vividnet_ros.scene.model import Pose, frame_view
from vividnet_ros.scene.planar.polygons import Array

# The outline is measured again once in this many frames, since a hand may have hidden some of the table.
_OUTLINE_EVERY = 30
# It is also measured again once the camera has moved by this `pose_distance`, but no sooner than after so many frames.
_OUTLINE_REACH, _MIN_OUTLINE_AGE = 0.08, 5
# Without features, the camera is still if the plane has moved by less than this many tolerances, which noise explains.
_UNCHANGED = 0.2
# The stated limits of the camera's distance from the surface, in metres. Outside them the depth is in another unit.
_HEIGHT_LIMITS_M = (0.03, 20.0)
# What an error then advises.
_SCALE_ADVICE = "Check its scale, which is millimetres in 16 bits and metres in floats"
# The name of the surface's frame where no placement gives one.
SURFACE_FRAME = "table"


@dataclass(frozen=True)
class Surface:
    """The work surface as the depth shows it, which is the plane z = 0 of `frame_id`.

    `pose` is that of the camera's optical frame. `outline` is the table's convex outline in metres, with what objects
    hide of it, and runs from +x towards +y. `noise` is the depth's standard deviation at 1 m, in metres. It grows with
    the square of the depth.
    """

    pose: Pose
    outline: tuple[complex, ...]
    noise: float
    frame_id: str


class SurfaceTracker:
    """Follows the work surface through one episode.

    The table's plane gives the camera's height and tilt. Its x, y and heading come from a stated placement, or else
    from the picture's features.
    """

    def __init__(self) -> None:
        self._surface: Surface | None = None
        self._odometry = Odometry()
        # The last stated pose, and how the plane that the depth showed differed from its plane.
        self._stated: Pose | None = None
        self._correction = np.zeros(3)
        # How far the camera's height changed in the last frame.
        self._step = 0.0
        # The pose at which the outline was last measured, and the frames since.
        self._outlined_at, self._outline_age = Pose(), 0

    def update(self, picture: Array, rig: Rig) -> Surface:
        """Returns the surface in this frame. Raises an error if the episode's first depth shows none."""
        grid = None if rig.depth is None else PointGrid.of(rig)
        # A belt's texture would pass for the camera's motion.
        grey = None if rig.placement or rig.fixed or rig.belt else feature_picture(picture)
        if self._surface:
            surface, shows = self._next(self._surface, rig, grid, grey)
            self._step = abs(surface.pose.z - self._surface.pose.z)
        elif grid:
            surface, shows = _first_surface(grid, rig.placement), True
            self._outlined_at = surface.pose
        elif rig.placement:
            return _stated_surface(rig.placement)
        else:
            raise VividNetError("no depth has come yet, and without a calibration it is the depth that shows the table")
        if rig.placement:
            self._stated = rig.placement.pose
            self._correction = plane_of(surface.pose) - plane_of(self._stated)
        if grey is not None:
            self._odometry.settle(grey, surface.pose, grid if shows else None, np.array(surface.outline))
        self._surface = surface
        return surface

    def _next(self, last: Surface, rig: Rig, grid: PointGrid | None, grey: Array | None) -> tuple[Surface, bool]:
        """Returns the surface in a later frame, and whether its depth may show the table."""
        known: Pose | None = last.pose
        if rig.placement and rig.placement.pose != self._stated:
            known = levelled(rig.placement.pose, plane_of(rig.placement.pose) + self._correction)
        elif grey is not None:
            known = self._odometry.follow(grey)
        pose, outline, still = known or last.pose, np.array(last.outline), known == last.pose
        self._outline_age += 1
        if grid is None or (still and self._outline_age < _OUTLINE_EVERY):
            return replace(last, pose=pose), True
        if not (fit := follow_plane(grid, pose, outline, last.noise, self._step)):
            self._outline_age *= not still
            return replace(last, pose=pose), False
        # A camera that seemed still has been knocked, or its depth has drifted, if the plane is off by a tolerance.
        if (fit.change > 1 and not rig.fixed) if still else (known or fit.change > _UNCHANGED):
            pose = _on_plane(pose, fit, grid) if known and not rig.placement else levelled(pose, fit.plane)
        moved = pose_distance(self._outlined_at, pose) > _OUTLINE_REACH
        if self._outline_age >= (_MIN_OUTLINE_AGE if moved else _OUTLINE_EVERY):
            self._outlined_at, self._outline_age = pose, 0
            if not (rig.placement and rig.placement.size):
                outline = updated_outline(grid.halved, pose, last.noise, fit.bare, outline, upright_planes(grid, pose))
        return replace(last, pose=pose, outline=tuple(outline.tolist())), True


def _first_surface(grid: PointGrid, placement: Placement | None) -> Surface:
    """Finds the work surface in one frame."""
    candidates = candidates_in(grid)
    if not (tables := ranked(grid, candidates)):
        raise VividNetError(_why_no_surface(grid, bool(candidates)))
    table = stated_table(placement, tables) if placement else tables[0]
    if not _HEIGHT_LIMITS_M[0] <= table.height <= _HEIGHT_LIMITS_M[1]:
        raise VividNetError(
            f"the depth shows the surface {table.height:.3g} m from the camera, outside the limits of "
            f"{_HEIGHT_LIMITS_M[0]:g} to {_HEIGHT_LIMITS_M[1]:g} m. {_SCALE_ADVICE}"
        )
    plane, noise = fit_plane(grid.halved, table.bare)
    seed = cv2.resize(table.bare.astype(np.float32), grid.inverse.shape[::-1])
    bare = bare_cells(grid.sides(plane, max(noise, grid.noise)), seed)
    if np.count_nonzero(bare) < MIN_POINTS:
        raise VividNetError(_why_no_surface(grid, False))
    plane, noise = fit_plane(grid, bare)
    pose = levelled(placement.pose, plane) if placement else pose_over(plane)
    if placement and placement.size:
        # The rectangle stays where its corners are in the picture.
        corners = placement.rectangle()
        pixels = replace(placement, lens=placement.lens.at_size(grid.lens.width, grid.lens.height)).pixels(corners)
        pose = aligned(pose, grid.lens.rays(pixels), corners)
        return Surface(pose, tuple(corners.tolist()), noise, placement.frame_id)
    outline = table_outline(
        grid, pose, noise, bare, [item.plane for item in candidates if item.is_wall_beside(table.up)]
    )
    return Surface(pose, tuple(outline.tolist()), noise, placement.frame_id if placement else SURFACE_FRAME)


def _why_no_surface(grid: PointGrid, has_planes: bool) -> str:
    if has_planes:
        return (
            "the depth shows no surface that the camera looks down at. Point it at the table, at least "
            f"{np.degrees(MIN_ELEVATION):.0f}° below the horizon"
        )
    typical = 1 / float(np.median(grid.inverse[grid.valid])) if grid.valid.any() else 1.0
    if not _HEIGHT_LIMITS_M[0] <= typical <= _HEIGHT_LIMITS_M[1]:
        return f"the depth shows no flat surface, and is typically {typical:.3g} m. {_SCALE_ADVICE}"
    return (
        f"the depth shows no flat surface, and has readings in {grid.valid.mean():.0%} of the picture that is read. "
        "The table must be in view, within the camera's range, and not of glass or a mirror"
    )


def _stated_surface(placement: Placement) -> Surface:
    """Returns the surface as a placement states it, for the frames before the first depth."""
    border = np.array(frame_view(placement.lens.width, placement.lens.height))
    outline = placement.rectangle() if placement.size else convex_hull(placement.surface_points(border))
    return Surface(placement.pose, tuple(outline.tolist()), MIN_NOISE, placement.frame_id)


def _on_plane(pose: Pose, fit: PlaneFit, grid: PointGrid) -> Pose:
    """Returns the pose with the fitted plane's height and tilt, moved so that the table stays where it was seen."""
    rays = grid.halved.rays[fit.bare][::8, :2] @ np.array([1, 1j])
    return aligned(levelled(pose, fit.plane), rays, places_of(rays, pose))
