"""Finds the work surface in a depth camera's first frame, and follows it through the episode."""

from dataclasses import dataclass

import cv2
import numpy as np

from vividnet_ros.errors import VividNetError
from vividnet_ros.perception.camera.rig import Rig
from vividnet_ros.perception.depth.plane_fitting import fit_plane
from vividnet_ros.perception.depth.point_grid import PointGrid, levelled, pose_over
from vividnet_ros.perception.depth.table_outline import bare_cells, table_outline
from vividnet_ros.perception.depth.table_selection import candidates_in, ranked
from vividnet_ros.scene.model import Pose
from vividnet_ros.scene.planar.polygons import Array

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
    """Follows the work surface through one episode."""

    def __init__(self) -> None:
        self._surface: Surface | None = None

    def update(self, picture: Array, rig: Rig) -> Surface:
        """Returns the surface in this frame."""
        if self._surface:
            return self._surface
        if rig.depth is None:
            raise VividNetError("there is no depth yet, so the work surface has not been found")
        grid = PointGrid.of(rig)
        candidates = candidates_in(grid)
        if not (tables := ranked(grid, candidates)):
            raise VividNetError("the depth shows no work surface")
        seed = cv2.resize(tables[0].bare.astype(np.float32), grid.inverse.shape[::-1])
        plane, noise = fit_plane(grid, bare_cells(grid.sides(tables[0].plane, grid.noise), seed))
        plane, noise = fit_plane(grid, bare := bare_cells(grid.sides(plane, noise), seed))
        pose = levelled(rig.placement.pose, plane) if rig.placement else pose_over(plane)
        walls = [item.plane for item in candidates if item.is_wall_beside(tables[0])]
        outline = table_outline(grid, pose, noise, bare, walls)
        frame_id = rig.placement.frame_id if rig.placement else SURFACE_FRAME
        self._surface = Surface(pose, tuple(outline.tolist()), noise, frame_id)
        return self._surface
